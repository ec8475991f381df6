#include "daemon/rpc/server.h"

#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/server_posix.h>

#include "daemon/rpc/service.h"
#include "daemon/rpc/unix_listener.h"
#include "lib/base/address.h"

namespace iolens {
namespace {

constexpr int kMaxRequestBytes = 64 << 10;
constexpr std::chrono::seconds kShutdownGrace{1};

class GrpcServer : public Server {
  public:
    Status listen(const std::string& address) {
        const auto path = unix_socket_path(address);
        if (!path)
            return error(Code::kInvalidArgument, "--listen takes unix:PATH, not '{}'", address);
        ASSIGN_OR_RETURN(auto listener, UnixListener::bind(*path));
        listeners_.push_back(std::move(listener));
        return {};
    }

    Status start(Backend& backend) override {
        service_ = std::make_unique<Service>(backend);
        grpc::EnableDefaultHealthCheckService(true);
        grpc::ServerBuilder builder;
        builder.RegisterService(service_.get());
        builder.SetMaxReceiveMessageSize(kMaxRequestBytes);
        server_ = builder.BuildAndStart();
        if (!server_) return error(Code::kInternal, "cannot start the gRPC server");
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
    std::vector<std::unique_ptr<UnixListener>> listeners_;
    std::unique_ptr<Service> service_;
    std::unique_ptr<grpc::Server> server_;
};

}  // namespace

StatusOr<std::unique_ptr<Server>> Server::bind(const std::vector<std::string>& addresses) {
    auto server = std::make_unique<GrpcServer>();
    for (const std::string& address : addresses) RETURN_IF_ERROR(server->listen(address));
    return server;
}

}  // namespace iolens
