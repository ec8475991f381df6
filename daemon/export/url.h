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

/// Fails, in a few seconds at most, unless the answer is 2xx. Messages name the origin alone: a
/// webhook's path is often its secret.
Status post_json(const Url& url, const std::string& body);

}  // namespace iolens
