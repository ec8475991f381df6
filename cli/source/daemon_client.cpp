#include <atomic>
#include <thread>

#include <absl/cleanup/cleanup.h>

#include "cli/source/connection.h"
#include "lib/base/pid_namespace.h"
#include "lib/profile/codec.h"
#include "lib/profile/merge.h"
#include "lib/profile/slowest.h"
#include "lib/profile/waits.h"

namespace iolens {
namespace {

constexpr std::chrono::seconds kPatience{10};

using Connection = DaemonClient::Connection;
using PartReader = grpc::internal::ReaderInterface<v1::ProfilePart>;

void to_message(const Selection& selection, v1::Selection& out) {
    for (const std::string& event : selection.events) out.add_events(event);
    for (const std::string& key : selection.keys) out.add_keys(key);
    for (const Condition& condition : selection.where) {
        v1::Condition& where = *out.add_where();
        where.set_label(condition.label);
        where.set_value(condition.value);
    }
}

/// Nothing if the stream ends before a whole profile. `cursor` gets a whole one's.
StatusOr<std::optional<Profile>> read_profile(const Connection& connection, PartReader& reader,
                                              std::string* cursor = nullptr) {
    Decoder decoder;
    google::protobuf::Arena arena;
    auto& message = *google::protobuf::Arena::CreateMessage<v1::ProfilePart>(&arena);
    while (reader.Read(&message)) {
        RETURN_IF_ERROR(
            in_context("cannot read the daemon's answer", decoder.add_part(message.profile())));
        for (const std::string& warning : message.warnings())
            connection.options.note(connection.address + ": " + warning);
        if (!message.last()) continue;
        if (cursor) *cursor = message.cursor();
        decoder.profile.note_covered_by_host();
        return std::move(decoder.profile);
    }
    return std::nullopt;
}

/// Reads profiles until the stream ends or `take` fails.
template <typename Stream>
Status read_all(const Connection& connection, grpc::ClientContext& context, Stream& stream,
                const TakeProfile& take, std::string* cursor = nullptr) {
    const auto read = [&]() -> Status {
        while (true) {
            ASSIGN_OR_RETURN(std::optional<Profile> profile,
                             read_profile(connection, stream, cursor));
            if (!profile) return {};
            RETURN_IF_ERROR(take(*std::move(profile)));
        }
    };
    const Status status = read();
    if (!status.ok()) context.TryCancel();
    const grpc::Status ending = stream.Finish();
    return status.ok() ? connection.explain(ending) : status;
}

class StreamedRecording : public Recording {
  public:
    Status start(const std::shared_ptr<Connection>& connection, const v1::RecordRequest& request) {
        stream_ = connection->stub->Record(&context_);
        stream_->Write(request);
        ASSIGN_OR_RETURN(const std::optional<Profile> ready, read_profile(*connection, *stream_));
        if (!ready) return connection->explain(stream_->Finish());
        reader_ = std::jthread([this, connection] {
            result_ = read_all(*connection, context_, *stream_, [&](const Profile& slice) {
                merge(profile_, slice);
                keep_slowest(profile_);
                return Status();
            });
            active_ = false;
        });
        return {};
    }

    ~StreamedRecording() override { context_.TryCancel(); }

    bool active() const override { return active_; }

    Status finish(Profile& profile) override {
        if (active_) stream_->WritesDone();
        const Duration deadline = monotonic_time() + absl::FromChrono(kPatience);
        while (active_ && monotonic_time() < deadline) absl::SleepFor(absl::Milliseconds(5));
        context_.TryCancel();
        reader_.join();
        // Its drains have become one profile.
        if (!profile_.coverage.spans.empty())
            profile_.coverage.resolution = profile_.coverage.extent().length();
        join_waits(profile_);
        merge(profile, profile_);
        return result_;
    }

  private:
    grpc::ClientContext context_;
    std::unique_ptr<grpc::ClientReaderWriter<v1::RecordRequest, v1::ProfilePart>> stream_;
    std::atomic<bool> active_ = true;
    Profile profile_;
    Status result_;
    std::jthread reader_;
};

}  // namespace

StatusOr<DaemonClient> DaemonClient::create(const std::string& address,
                                            const ClientOptions& options) {
    RETURN_IF_ERROR(check_address(address));
    if (!unix_socket_path(address))
        RETURN_IF_ERROR(in_context("asking " + address, check_tls(options.tls, options.insecure)));
    DaemonClient client;
    client.connection_ = std::make_shared<Connection>(address, options);
    return client;
}

const std::string& DaemonClient::address() const {
    return connection_->address;
}

Status DaemonClient::status(v1::DaemonStatus& status) const {
    grpc::ClientContext context;
    context.set_deadline(std::chrono::system_clock::now() + kPatience);
    return connection_->explain(connection_->stub->GetStatus(&context, {}, &status));
}

Status DaemonClient::query(const Selection& selection, TimeRange range, uint32_t steps,
                           const TakeProfile& take) const {
    v1::QueryRequest request;
    to_message(selection, *request.mutable_selection());
    request.set_since_ns(range.since);
    request.set_until_ns(range.until);
    request.set_steps(steps);
    grpc::ClientContext context;
    return read_all(*connection_, context, *connection_->stub->Query(&context, request), take);
}

Status DaemonClient::watch(const WatchSpec& spec, std::string& cursor,
                           const std::function<void()>& connected, const TakeProfile& take) const {
    v1::WatchRequest request;
    to_message(spec.selection, *request.mutable_selection());
    request.set_period_ns(absl::ToInt64Nanoseconds(spec.period.value_or(Duration())));
    request.set_resume_after(cursor);

    grpc::ClientContext context;
    const auto set_watching = [&](grpc::ClientContext* call) {
        const std::scoped_lock lock(connection_->mutex);
        connection_->watching = call;
        if (call && connection_->cancelled) call->TryCancel();
    };
    set_watching(&context);
    const absl::Cleanup done = [&] { set_watching(nullptr); };

    const auto stream = connection_->stub->Watch(&context, request);
    stream->WaitForInitialMetadata();
    const auto& metadata = context.GetServerInitialMetadata();
    if (const auto start = metadata.find("iolens-cursor"); start != metadata.end()) {
        cursor.assign(start->second.data(), start->second.size());
        connected();
    }
    return read_all(*connection_, context, *stream, take, &cursor);
}

void DaemonClient::cancel() const {
    const std::scoped_lock lock(connection_->mutex);
    connection_->cancelled = true;
    if (connection_->watching) connection_->watching->TryCancel();
}

StatusOr<std::unique_ptr<Recording>> DaemonClient::record(const Selection& selection,
                                                          uint32_t process_tree) const {
    v1::RecordRequest request;
    to_message(selection, *request.mutable_selection());
    request.set_process_tree(process_tree);
    request.set_pid_namespace(own_pid_namespace());
    auto recording = std::make_unique<StreamedRecording>();
    RETURN_IF_ERROR(recording->start(connection_, request));
    return recording;
}

}  // namespace iolens
