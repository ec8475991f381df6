#include "daemon/rpc/server.h"

#include <grpc/support/log.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/security/tls_certificate_provider.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/server_posix.h>
#include <spdlog/spdlog.h>

#include "daemon/rpc/service.h"
#include "daemon/rpc/unix_listener.h"

namespace iolens {
namespace {

constexpr std::chrono::seconds kShutdownGrace{1};
constexpr unsigned kCertificateCheckSeconds = 2;

std::shared_ptr<grpc::ServerCredentials> credentials(const ListenOptions& listen) {
    if (listen.insecure) return grpc::InsecureServerCredentials();
    namespace tls = grpc::experimental;
    tls::TlsServerCredentialsOptions options(std::make_shared<tls::FileWatcherCertificateProvider>(
        listen.tls.key, listen.tls.cert, listen.tls.ca, kCertificateCheckSeconds));
    options.watch_root_certs();
    options.watch_identity_key_cert_pairs();
    options.set_cert_request_type(GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
    return tls::TlsServerCredentials(options);
}

void set_limits(grpc::ServerBuilder& builder) {
    builder.SetMaxReceiveMessageSize(limit::kRequestBytes);
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, 10'000);
    // Clients ping to notice a cut link, and we do to end the calls, and probes, of those that
    // died.
    builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 1000);
    builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 30'000);
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 30'000);
    grpc::ResourceQuota quota;
    quota.SetMaxThreads(limit::kCalls + 64);
    builder.SetResourceQuota(quota);
}

class GrpcServer : public Server {
  public:
    explicit GrpcServer(ListenOptions listen) : listen_(std::move(listen)) {}

    Status bind_sockets() {
        for (const std::string& address : listen_.addresses) {
            const auto path = unix_socket_path(address);
            if (!path) continue;
            ASSIGN_OR_RETURN(auto listener, UnixListener::bind(*path));
            listeners_.push_back(std::move(listener));
        }
        return {};
    }

    Status start(Backend& backend) override {
        // Anyone who can reach the port can make gRPC complain.
        gpr_set_log_function(
            [](gpr_log_func_args* line) { spdlog::debug("gRPC: {}", line->message); });
        service_ = std::make_unique<Service>(backend);
        grpc::EnableDefaultHealthCheckService(true);
        grpc::ServerBuilder builder;
        builder.RegisterService(service_.get());
        set_limits(builder);
        std::vector<std::string> ports;
        for (const std::string& address : listen_.addresses)
            if (!unix_socket_path(address))
                builder.AddListeningPort(ports.emplace_back(address), credentials(listen_));
        server_ = builder.BuildAndStart();
        if (!server_)
            return error(
                Code::kUnavailable,
                "cannot listen on {}: the port is in use, or the address is not this machine's",
                fmt::join(ports, " and "));
        server_->GetHealthCheckService()->SetServingStatus(v1::Profiler::service_full_name(), true);
        for (const auto& listener : listeners_)
            listener->start([this](UniqueFd client) {
                grpc::AddInsecureChannelFromFd(server_.get(), client.release());
            });
        return {};
    }

    void stop() override {
        listeners_.clear();
        if (server_) server_->Shutdown(std::chrono::system_clock::now() + kShutdownGrace);
        server_.reset();
    }

  private:
    const ListenOptions listen_;
    std::vector<std::unique_ptr<UnixListener>> listeners_;
    std::unique_ptr<Service> service_;
    std::unique_ptr<grpc::Server> server_;
};

}  // namespace

StatusOr<std::unique_ptr<Server>> Server::bind(const ListenOptions& listen) {
    auto server = std::make_unique<GrpcServer>(listen);
    RETURN_IF_ERROR(server->bind_sockets());
    return server;
}

}  // namespace iolens
