#include "daemon/rpc/server.h"

#include <grpc/grpc_security.h>
#include <grpc/support/log.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/server_posix.h>
#include <spdlog/spdlog.h>

#include "daemon/rpc/service.h"
#include "daemon/rpc/unix_listener.h"
#include "lib/base/owned.h"

namespace iolens {
namespace {

constexpr std::chrono::seconds kShutdownGrace{1};

/// Gives each new connection of one port the certificates in use. gRPC's own watcher of files
/// takes whatever is in them, and aborts on an empty one.
class ReloadingCredentials : public grpc::ServerCredentials {
  public:
    explicit ReloadingCredentials(const Certificates& certificates) : certificates_(certificates) {}

    void SetAuthMetadataProcessor(const std::shared_ptr<grpc::AuthMetadataProcessor>&) override {}

  private:
    static grpc_ssl_certificate_config_reload_status fetch(
        void* self, grpc_ssl_server_certificate_config** config) {
        auto& credentials = *static_cast<ReloadingCredentials*>(self);
        const auto contents = credentials.certificates_.state().in_use;
        if (credentials.given_.exchange(contents) == contents)
            return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_UNCHANGED;
        const grpc_ssl_pem_key_cert_pair pair{contents->key.c_str(), contents->cert.c_str()};
        *config = grpc_ssl_server_certificate_config_create(contents->ca.c_str(), &pair, 1);
        return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_NEW;
    }

    int AddPortToServer(const std::string& address, grpc_server* server) override {
        const Owned<grpc_server_credentials, grpc_server_credentials_release> credentials(
            grpc_ssl_server_credentials_create_with_options(
                grpc_ssl_server_credentials_create_options_using_config_fetcher(
                    GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY, fetch, this)));
        return grpc_server_add_http2_port(server, address.c_str(), credentials.get());
    }

    const Certificates& certificates_;
    std::atomic<std::shared_ptr<const TlsContents>> given_;
};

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
        for (const std::string& address : listen_.addresses) {
            if (unix_socket_path(address)) continue;
            credentials_.push_back(
                listen_.insecure ? grpc::InsecureServerCredentials()
                                 : std::make_shared<ReloadingCredentials>(*backend.certificates));
            builder.AddListeningPort(ports.emplace_back(address), credentials_.back());
        }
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
    std::vector<std::shared_ptr<grpc::ServerCredentials>> credentials_;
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
