#include "lib/http/url.h"

#include <re2/re2.h>

namespace iolens {

StatusOr<Url> Url::parse(const std::string& text) {
    static const RE2 form(
        R"((https?://)(?:([^:@/\s]+):([^@/\s]*)@)?((?:[\w.-]+|\[[\da-fA-F:]+\])(?::(\d{1,5}))?)(/[[:graph:]]*)?)");
    Url url;
    std::string host, port;
    if (!RE2::FullMatch(text, form, &url.origin, &url.user, &url.password, &host, &port,
                        &url.path) ||
        std::stoi("0" + port) > 65535)
        return error(Code::kInvalidArgument, "it is not a URL such as http://HOST:PORT/PATH");
    url.origin += host;
    return url;
}

}  // namespace iolens
