#pragma once

#include <mutex>

#include "cli/source/daemon_client.h"
#include "iolens/v1/service.grpc.pb.h"

namespace iolens {

struct DaemonClient::Connection {
    Connection(std::string address, ClientOptions options);

    /// A call's ending, in words that name the cause and the cure.
    Status explain(const grpc::Status& status) const;

    const std::string address;
    const ClientOptions options;
    const std::unique_ptr<v1::Profiler::Stub> stub;

    std::mutex mutex;
    grpc::ClientContext* watching = nullptr;
    bool cancelled = false;
};

}  // namespace iolens
