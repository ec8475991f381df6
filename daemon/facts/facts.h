// The limits and counters that findings and advice rest on, from /proc and /sys alone.
#pragma once

#include <filesystem>

#include "lib/profile/profile.h"

namespace iolens {

struct Fact {
    std::string name;
    std::string cgroup;
    std::string pid;
    std::string device;
    std::string mount;

    auto operator<=>(const Fact&) const = default;
};

struct Facts {
    std::map<Fact, uint64_t> counters;  // since they began
    std::map<Fact, std::string> settings;
};

/// Of the host, its disks and mounts, and these processes' cgroups with their ancestors. It opens
/// nothing on any other file system, but can wait for the kernel's locks.
Facts read_facts(const std::vector<std::string>& pids, const std::filesystem::path& root = "/");

}  // namespace iolens
