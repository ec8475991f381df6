#pragma once

#include <httplib.h>

#include <list>

namespace iolens {

/// httplib's server, with bounds that its own lacks: it would queue any number of connections, and
/// let each keep a thread for as long as bytes trickle in. A connection carries one request.
class HttpListener : public httplib::Server {
  public:
    /// One more takes the place of the oldest that is waiting for its client.
    static constexpr size_t kMostConnections = 64;

    HttpListener();
    ~HttpListener() override;

    bool bind(const std::string& host, int port);

  private:
    class Connection;

    bool process_and_close_socket(socket_t socket) override;

    std::list<Connection> connections_;  // oldest first; for the thread that accepts
};

}  // namespace iolens
