#include "cli/source/daemon_client.h"

#include <atomic>
#include <thread>

#include <grpcpp/create_channel.h>

#include "iolens/v1/service.grpc.pb.h"
#include "lib/base/address.h"
#include "lib/base/unique_fd.h"
#include "lib/profile/codec.h"
#include "lib/profile/merge.h"

namespace iolens {
namespace {

constexpr std::chrono::seconds kStatusPatience{10};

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

/// Nothing if the stream ends before a whole profile.
StatusOr<std::optional<Profile>> read_profile(PartReader& reader) {
    std::optional<Profile> profile;
    for (v1::ProfilePart message; reader.Read(&message);) {
        StatusOr<Profile> part = decode(message.profile());
        RETURN_IF_ERROR(in_context("cannot read the daemon's answer", part.status()));
        if (profile)
            merge(*profile, *part);
        else
            profile = *std::move(part);
        if (message.last()) return profile;
    }
    return std::nullopt;
}

Status explain(const grpc::Status& status, const std::string& address) {
    const auto code = static_cast<Code>(status.error_code());
    if (code == Code::kDeadlineExceeded)
        return error(code, "iolensd at {} does not answer: is it stopped?", address);
    if (code != Code::kUnavailable && code != Code::kCancelled)
        return {code, status.error_message()};
    if (const auto path = unix_socket_path(address)) {
        RETURN_IF_ERROR(probe_socket(*path));
        return explain({grpc::DEADLINE_EXCEEDED, ""}, address);
    }
    return error(Code::kUnavailable, "cannot reach iolensd at {}: {}", address,
                 status.error_message());
}

/// Reads profiles until the stream ends or `take` fails.
template <typename Stream>
Status read_all(grpc::ClientContext& context, Stream& stream, const std::string& address,
                const std::function<Status(Profile)>& take) {
    const auto read = [&]() -> Status {
        while (true) {
            ASSIGN_OR_RETURN(std::optional<Profile> profile, read_profile(stream));
            if (!profile) return {};
            RETURN_IF_ERROR(take(*std::move(profile)));
        }
    };
    const Status status = read();
    if (!status.ok()) context.TryCancel();
    const grpc::Status ending = stream.Finish();
    return status.ok() ? explain(ending, address) : status;
}

class StreamedRecording : public Recording {
  public:
    Status start(v1::Profiler::Stub& stub, const v1::RecordRequest& request,
                 const std::string& address) {
        stream_ = stub.Record(&context_);
        stream_->Write(request);
        ASSIGN_OR_RETURN(const std::optional<Profile> ready, read_profile(*stream_));
        if (!ready) return explain(stream_->Finish(), address);
        reader_ = std::jthread([this, address] {
            result_ = read_all(context_, *stream_, address, [&](const Profile& slice) {
                merge(profile_, slice);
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
        const Duration deadline = monotonic_time() + absl::FromChrono(kStatusPatience);
        while (active_ && monotonic_time() < deadline) absl::SleepFor(absl::Milliseconds(5));
        context_.TryCancel();
        reader_.join();
        profile = std::move(profile_);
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

Status probe_socket(const std::string& path) {
    ASSIGN_OR_RETURN(const sockaddr_un address, unix_socket_address(path));
    const UniqueFd fd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (connect(fd.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0)
        return {};
    if (errno == EACCES)
        return error(Code::kPermissionDenied,
                     "no permission to use {}: run as root, or join the group iolens", path);
    return error(Code::kUnavailable,
                 "no iolensd is listening on {}: start one, or name another with --host", path);
}

struct DaemonClient::Connection {
    std::string address;
    std::unique_ptr<v1::Profiler::Stub> stub;
};

DaemonClient::DaemonClient(std::string address) {
    const auto path = unix_socket_path(address);
    grpc::ChannelArguments arguments;
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    const auto channel = grpc::CreateCustomChannel(path ? "unix:" + *path : address,
                                                   grpc::InsecureChannelCredentials(), arguments);
    connection_ = std::make_unique<Connection>(
        Connection{std::move(address), v1::Profiler::NewStub(channel)});
}

DaemonClient::~DaemonClient() = default;

Status DaemonClient::status(v1::DaemonStatus& status) {
    grpc::ClientContext context;
    context.set_deadline(std::chrono::system_clock::now() + kStatusPatience);
    return explain(connection_->stub->GetStatus(&context, {}, &status), connection_->address);
}

StatusOr<Profile> DaemonClient::query(const Selection& selection, TimeRange range) {
    Profile result;
    RETURN_IF_ERROR(query_steps(selection, range, 1, [&](Profile profile) {
        result = std::move(profile);
        return Status();
    }));
    return result;
}

Status DaemonClient::query_steps(const Selection& selection, TimeRange range, uint32_t steps,
                                 const std::function<Status(Profile)>& take) {
    v1::QueryRequest request;
    to_message(selection, *request.mutable_selection());
    request.set_since_ns(range.since);
    request.set_until_ns(range.until);
    request.set_steps(steps);
    grpc::ClientContext context;
    return read_all(context, *connection_->stub->Query(&context, request), connection_->address,
                    take);
}

Status DaemonClient::watch(const Selection& selection, const std::function<Status(Profile)>& take) {
    v1::WatchRequest request;
    to_message(selection, *request.mutable_selection());
    grpc::ClientContext context;
    return read_all(context, *connection_->stub->Watch(&context, request), connection_->address,
                    take);
}

StatusOr<std::unique_ptr<Recording>> DaemonClient::record(const Selection& selection,
                                                          uint32_t process_tree) {
    v1::RecordRequest request;
    to_message(selection, *request.mutable_selection());
    request.set_process_tree(process_tree);
    v1::DaemonStatus alive;  // the stream itself can have no deadline
    RETURN_IF_ERROR(status(alive));
    auto recording = std::make_unique<StreamedRecording>();
    RETURN_IF_ERROR(recording->start(*connection_->stub, request, connection_->address));
    return recording;
}

}  // namespace iolens
