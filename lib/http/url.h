#pragma once

#include "lib/base/status.h"

namespace iolens {

struct Url {
    std::string origin;  // http://HOST:PORT
    std::string user;
    std::string password;
    std::string path;  // with any query; empty or starting with '/'

    static StatusOr<Url> parse(const std::string& text);
    bool operator==(const Url&) const = default;
};

}  // namespace iolens
