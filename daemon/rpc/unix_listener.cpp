#include "daemon/rpc/unix_listener.h"

#include <fcntl.h>
#include <grp.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <filesystem>

#include <spdlog/spdlog.h>

#include "lib/base/address.h"

namespace iolens {

namespace fs = std::filesystem;

StatusOr<std::unique_ptr<UnixListener>> UnixListener::bind(const std::string& path) {
    ASSIGN_OR_RETURN(const sockaddr_un address, unix_socket_address(path));
    std::error_code ignored;
    fs::create_directories(fs::path(path).parent_path(), ignored);
    if (fs::exists(path, ignored) && !fs::is_socket(path, ignored))
        return error(Code::kAlreadyExists, "cannot listen on {}: it exists and is not a socket",
                     path);

    // The lock, which a crash releases, tells a live socket from a stale one.
    UniqueFd lock(
        open((path + ".lock").c_str(), O_RDONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600));
    if (!lock) return errno_error("cannot listen on {}", path);
    if (flock(lock.get(), LOCK_EX | LOCK_NB) != 0)
        return error(Code::kAlreadyExists,
                     "another iolensd is listening on {}: stop it, or choose another --listen",
                     path);
    unlink(path.c_str());

    auto listener = std::make_unique<UnixListener>();
    listener->path_ = path;
    listener->lock_ = std::move(lock);
    listener->socket_ = UniqueFd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const group* readers = getgrnam("iolens");
    if (::bind(listener->socket_.get(), reinterpret_cast<const sockaddr*>(&address),
               sizeof address) != 0 ||
        chmod(path.c_str(), 0660) != 0)
        return errno_error("cannot listen on {}", path);
    if (readers && chown(path.c_str(), -1, readers->gr_gid) != 0)
        spdlog::warn("{}", message(errno_error("the group iolens cannot use {}: giving it to them "
                                               "takes CAP_CHOWN, or being one of them",
                                               path)));
    return listener;
}

void UnixListener::start(std::function<void(UniqueFd)> accepted) {
    listen(socket_.get(), SOMAXCONN);
    thread_ = std::thread([this, accepted = std::move(accepted)] {
        while (true) {
            UniqueFd client(accept4(socket_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
            if (client)
                accepted(std::move(client));
            else if (errno == EINVAL)  // shut down
                return;
            else  // out of descriptors
                std::this_thread::sleep_for(std::chrono::milliseconds(100));
        }
    });
}

UnixListener::~UnixListener() {
    shutdown(socket_.get(), SHUT_RDWR);
    if (thread_.joinable()) thread_.join();
    unlink(path_.c_str());
    unlink((path_ + ".lock").c_str());
}

}  // namespace iolens
