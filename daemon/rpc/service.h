#pragma once

#include "daemon/rpc/backend.h"
#include "iolens/v1/service.grpc.pb.h"

namespace iolens {

class Service final : public v1::Profiler::Service {
  public:
    explicit Service(Backend& backend) : backend_(backend) {}

    using PartWriter = grpc::ServerWriter<v1::ProfilePart>;
    using RecordStream = grpc::ServerReaderWriter<v1::ProfilePart, v1::RecordRequest>;

    grpc::Status GetStatus(grpc::ServerContext* context, const v1::StatusRequest* request,
                           v1::DaemonStatus* status) override;
    grpc::Status Query(grpc::ServerContext* context, const v1::QueryRequest* request,
                       PartWriter* writer) override;
    grpc::Status Watch(grpc::ServerContext* context, const v1::WatchRequest* request,
                       PartWriter* writer) override;
    grpc::Status Record(grpc::ServerContext* context, RecordStream* stream) override;

  private:
    using Sink = grpc::internal::WriterInterface<v1::ProfilePart>;

    Status query(const v1::QueryRequest& request, Sink& sink);
    Status watch(grpc::ServerContext& context, const v1::WatchRequest& request, Sink& sink);
    Status record(grpc::ServerContext& context, RecordStream& stream);

    /// Sends the pieces after `position` until `done`, given the last one sent, says to stop.
    Status follow(Timeline::Grain grain, uint64_t position, const Selection& selection, Sink& sink,
                  const std::function<bool(uint64_t)>& done);

    /// Fails on an event that is not running, and says why it is not.
    Status check_running(const Selection& selection);
    Status send(Profile& profile, Sink& sink);
    Status send(const Piece& piece, const Selection& selection, Sink& sink);

    Backend& backend_;
};

}  // namespace iolens
