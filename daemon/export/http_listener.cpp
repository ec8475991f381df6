#include "daemon/export/http_listener.h"

#include <poll.h>

#include "lib/base/time.h"
#include "lib/base/unique_fd.h"

namespace iolens {
namespace {

constexpr size_t kLargestRequest = 16 << 10;
constexpr Duration kTimeToAsk = absl::Seconds(5);
constexpr Duration kTimeToRead = absl::Seconds(30);

/// So that the thread that accepts gets each socket.
struct RunAtOnce : httplib::TaskQueue {
    void enqueue(std::function<void()> task) override { task(); }
    void shutdown() override {}
};

}  // namespace

class HttpListener::Connection : public httplib::Stream {
  public:
    Connection(HttpListener& listener, int socket)
        : socket_(socket), thread_([this, &listener] { serve(listener); }) {}
    ~Connection() override { hang_up(); }

    bool done() const { return done_; }
    bool waits_for_client() const { return waits_for_client_; }

    bool is_readable() const override { return !unread_.empty(); }
    bool is_writable() const override {
        pollfd closed{socket_.get(), POLLRDHUP};
        return poll(&closed, 1, 0) == 0;
    }

    ssize_t read(char* into, size_t size) override {
        size = unread_.copy(into, size);
        unread_.remove_prefix(size);
        return static_cast<ssize_t>(size);
    }

    ssize_t write(const char* from, size_t size) override {
        for (std::string_view left(from, size); !left.empty();) {
            const ssize_t sent =
                send(socket_.get(), left.data(), left.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
            if (sent >= 0)
                left.remove_prefix(sent);
            else if (errno != EAGAIN || !wait_for(POLLOUT))
                return -1;
        }
        return static_cast<ssize_t>(size);
    }

    void get_remote_ip_and_port(std::string&, int&) const override {}
    void get_local_ip_and_port(std::string&, int&) const override {}
    socket_t socket() const override { return socket_.get(); }

  private:
    void serve(HttpListener& listener) {
        if (receive_request()) {
            waits_for_client_ = false;
            patience_ = kTimeToRead;
            bool closed = false;
            listener.process_request(*this, true, closed, nullptr);
        }
        hang_up();
        done_ = true;
    }

    bool receive_request() {
        size_t size = 0;
        while (unread_.find("\r\n\r\n") == std::string_view::npos) {
            if (!wait_for(POLLIN)) return false;
            const ssize_t more =
                recv(socket_.get(), request_.data() + size, request_.size() - size, MSG_DONTWAIT);
            if (more <= 0) return false;
            unread_ = {request_.data(), size += more};
        }
        return true;
    }

    /// All the waits for a request, or for its answer to be read, share one allowance of time.
    bool wait_for(int16_t events) {
        const bool before = waits_for_client_.exchange(true);
        const Duration start = monotonic_time();
        pollfd ready{socket_.get(), events};
        const bool is_ready =
            patience_ > Duration() &&
            poll(&ready, 1, static_cast<int>(absl::ToInt64Milliseconds(patience_))) > 0;
        patience_ -= monotonic_time() - start;
        waits_for_client_ = before;
        return is_ready;
    }

    void hang_up() const { ::shutdown(socket_.get(), SHUT_RDWR); }

    const UniqueFd socket_;
    std::array<char, kLargestRequest> request_{};
    std::string_view unread_;
    Duration patience_ = kTimeToAsk;
    std::atomic<bool> waits_for_client_ = true;
    std::atomic<bool> done_ = false;
    std::jthread thread_;
};

HttpListener::HttpListener() {
    new_task_queue = [] { return new RunAtOnce; };
    set_payload_max_length(0);
    // The default is SO_REUSEPORT, with which a second daemon would get half of the scrapes.
    set_socket_options([](int socket) {
        const int on = 1;
        setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    });
}

HttpListener::~HttpListener() = default;

bool HttpListener::bind(const std::string& host, int port) {
    // httplib's backlog is 5, past which a client's next try comes a second later.
    return bind_to_port(host, port) && ::listen(svr_sock_, SOMAXCONN) == 0;
}

bool HttpListener::process_and_close_socket(socket_t socket) {
    connections_.remove_if(std::mem_fn(&Connection::done));
    if (connections_.size() >= kMostConnections) {
        const auto idle = std::ranges::find_if(connections_, &Connection::waits_for_client);
        if (idle == connections_.end()) return close(socket) == 0;
        connections_.erase(idle);
    }
    connections_.emplace_back(*this, socket);
    return true;
}

}  // namespace iolens
