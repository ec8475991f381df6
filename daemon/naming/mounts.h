#pragma once

#include <filesystem>
#include <map>

#include "lib/base/time.h"

namespace iolens {

struct Mount {
    std::string device;  // MAJOR:MINOR
    std::string root;    // within the file system
    std::string point;
    std::string type;
    std::string source;
    std::string options;
};

/// From a process's mountinfo, which never waits for a file system.
std::vector<Mount> read_mounts(const std::filesystem::path& mountinfo);

}  // namespace iolens
