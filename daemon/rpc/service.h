#pragma once

#include <semaphore>

#include "daemon/config/access.h"
#include "daemon/rpc/backend.h"
#include "iolens/v1/service.grpc.pb.h"
#include "lib/base/allowance.h"

namespace iolens {

/// The limits that docs/api.md states.
namespace limit {
inline constexpr int kRequestBytes = 64 << 10;
inline constexpr size_t kCalls = 256;
inline constexpr size_t kSelectionItems = 256;
inline constexpr size_t kValueBytes = 4096;
inline constexpr uint32_t kSteps = 1000;
inline constexpr size_t kRowsPerQuery = 500'000;
inline constexpr size_t kStacksPerUpdate = 50'000;
inline constexpr ptrdiff_t kMerges = 2;
inline constexpr std::chrono::seconds kQueryTime{60};
}  // namespace limit

class Service final : public v1::Profiler::Service {
  public:
    explicit Service(Backend& backend)
        : backend_(backend), archive_(backend.timeline, backend.history) {}

    using Context = grpc::ServerContext;
    using PartWriter = grpc::ServerWriter<v1::ProfilePart>;
    using AlertWriter = grpc::ServerWriter<Alert>;
    using RecordStream = grpc::ServerReaderWriter<v1::ProfilePart, v1::RecordRequest>;

    grpc::Status GetStatus(Context* context, const v1::StatusRequest* request,
                           v1::DaemonStatus* status) override;
    grpc::Status Query(Context* context, const v1::QueryRequest* request,
                       PartWriter* writer) override;
    grpc::Status Watch(Context* context, const v1::WatchRequest* request,
                       PartWriter* writer) override;
    grpc::Status Record(Context* context, RecordStream* stream) override;
    grpc::Status ListAlerts(Context* context, const v1::ListAlertsRequest* request,
                            AlertWriter* writer) override;
    grpc::Status ReplayAlerts(Context* context, const v1::ReplayRequest* request,
                              AlertWriter* writer) override;
    grpc::Status GetLockBaselines(Context* context, const v1::LockBaselinesRequest* request,
                                  v1::LockBaselines* answer) override;

  private:
    using Sink = grpc::internal::WriterInterface<v1::ProfilePart>;

    struct Subscription {
        Selection selection;
        Cursor cursor;
        std::optional<Duration> period;  // none for intervals, and zero for every drain
    };

    /// A request's times. Without a start, it is `length` long.
    static StatusOr<Span> resolve_span(int64_t since_ns, int64_t until_ns, Duration length);

    /// Runs a call, if its client may read and there is room for it.
    grpc::Status admit(const Context& context, const std::function<Status()>& call);
    Status check_right(const Context& context, Right right) const;

    Status query(const v1::QueryRequest& request, Sink& sink);
    Status watch(Context& context, const v1::WatchRequest& request, PartWriter& writer);
    Status record(Context& context, RecordStream& stream);

    /// Sends what follows the cursor until `done`, given how far it has got, says to stop.
    Status follow(Subscription subscription, Sink& sink, const std::function<bool(Cursor)>& done);

    /// Fails on an event that is not running, and says why it is not.
    Status check_running(const Selection& selection);

    /// `last_part` has the fields that go with the profile's end.
    Status send(Profile& profile, Sink& sink, v1::ProfilePart last_part = {});

    Backend& backend_;
    const Archive archive_;
    Allowance calls_{limit::kCalls};
    Allowance replays_{1};
    std::counting_semaphore<> merges_{limit::kMerges};
};

}  // namespace iolens
