#include "cli/source/connection.h"

#include <absl/strings/match.h>
#include <grpc/support/log.h>
#include <grpcpp/create_channel.h>

#include "lib/base/file.h"

namespace iolens {
namespace {

constexpr int kPatienceMs = 5000;

std::shared_ptr<grpc::Channel> open_channel(const std::string& address,
                                            const ClientOptions& options) {
    gpr_set_log_function([](gpr_log_func_args*) {});  // failures get one line, from explain()
    grpc::ChannelArguments arguments;
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    // Despite its name, this is how long one attempt to connect may take.
    arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, kPatienceMs);
    arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 250);
    arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 2000);
    // A cut link or a frozen daemon says nothing, so ask.
    arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, kPatienceMs);
    arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kPatienceMs);
    arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);

    const auto path = unix_socket_path(address);
    const auto pem = [](const std::string& file) { return read_file(file).value_or(""); };
    const auto credentials = path || options.insecure
                                 ? grpc::InsecureChannelCredentials()
                                 : grpc::SslCredentials({pem(options.tls.ca), pem(options.tls.key),
                                                         pem(options.tls.cert)});
    return grpc::CreateCustomChannel(path ? "unix:" + *path : "dns:///" + address, credentials,
                                     arguments);
}

/// gRPC has only text for these.
std::string cause_of(const std::string& text, bool tls) {
    const auto says = [&](const char* words) { return absl::StrContains(text, words); };
    if (says("Connection refused"))
        return "nothing listens there; is iolensd running with that --listen?";
    if (says("DNS resolution")) return "that name does not resolve";
    if (says("unreachable") || says("No route")) return "there is no route to it";
    if (says("peer certificate")) return "its certificate is for another name";
    if (says("Ssl handshake"))
        return "TLS failed: its certificate is not from --tls-ca or has expired, or it runs with "
               "--insecure";

    if (says("keepalive") || says("imeout") || says("imed out") || says("SETTINGS"))
        return "it does not answer";
    if (says("failed to connect"))
        return tls ? "it hung up: is --tls-cert from the authority that it trusts, and still valid?"
                   : "it hung up: it may want TLS, so leave out --insecure";
    return text;
}

}  // namespace

Status probe_socket(const std::string& path) {
    ASSIGN_OR_RETURN(const sockaddr_un address, unix_socket_address(path));
    const UniqueFd fd(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    if (connect(fd.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 ||
        errno == EAGAIN)
        return {};
    if (errno == EACCES)
        return error(Code::kPermissionDenied,
                     "no permission to use {}: run as root, or join the group iolens", path);
    return error(Code::kUnavailable,
                 "no iolensd is listening on {}: start one, or name another with --host", path);
}

DaemonClient::Connection::Connection(std::string address, ClientOptions options)
    : address(std::move(address)),
      options(std::move(options)),
      stub(v1::Profiler::NewStub(open_channel(this->address, this->options))) {}

Status DaemonClient::Connection::explain(const grpc::Status& status) const {
    const auto code = static_cast<Code>(status.error_code());
    if (code != Code::kUnavailable && code != Code::kCancelled && code != Code::kDeadlineExceeded &&
        code != Code::kUnknown)
        return {code, status.error_message()};
    const auto path = unix_socket_path(address);
    if (path) RETURN_IF_ERROR(probe_socket(*path));
    if (path || code == Code::kDeadlineExceeded)
        return error(Code::kUnavailable, "iolensd at {} does not answer: is it stopped?", address);
    return error(Code::kUnavailable, "cannot reach iolensd at {}: {}", address,
                 cause_of(status.error_message(), !options.insecure));
}

}  // namespace iolens
