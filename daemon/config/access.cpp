#include "daemon/config/access.h"

#include <grp.h>
#include <pwd.h>

#include <algorithm>

namespace iolens {

Caller socket_caller(int fd) {
    ucred peer{};
    socklen_t size = sizeof peer;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return {};
    std::vector<gid_t> groups(1024);
    size = groups.size() * sizeof(gid_t);
    groups.resize(getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, groups.data(), &size) == 0
                      ? size / sizeof(gid_t)
                      : 0);
    groups.push_back(peer.gid);

    Caller caller;
    std::vector<char> buffer(64 << 10);
    passwd user{};
    if (passwd* found = nullptr;
        getpwuid_r(peer.uid, &user, buffer.data(), buffer.size(), &found) == 0 && found)
        caller.push_back(fmt::format("user:{}", user.pw_name));
    else if (peer.uid == 0)  // in a container that has no /etc/passwd
        caller.emplace_back("user:root");
    caller.push_back(fmt::format("user:{}", peer.uid));
    for (const gid_t id : groups) {
        group entry{};
        if (group* found = nullptr;
            getgrgid_r(id, &entry, buffer.data(), buffer.size(), &found) == 0 && found)
            caller.push_back(fmt::format("group:{}", entry.gr_name));
        caller.push_back(fmt::format("group:{}", id));
    }
    return caller;
}

Status check_access(const AccessOptions& access, const Caller& caller, Right right) {
    const auto lists_caller = [&](const std::vector<std::string>& names) {
        return std::ranges::any_of(names, [&](const std::string& name) {
            return name == "*" || std::ranges::count(caller, name) > 0;
        });
    };
    if (lists_caller(access.probers) || (right == Right::kRead && lists_caller(access.readers)))
        return {};
    return error(Code::kPermissionDenied, "{} may not {}: that needs a place in the daemon's --{}",
                 caller.empty() ? "a client without a certificate" : caller.front(),
                 right == Right::kRead ? "read profiles" : "attach probes, or record one command",
                 right == Right::kRead ? "readers" : "probers");
}

}  // namespace iolens
