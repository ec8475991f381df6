#include "daemon/export/url.h"

#include <httplib.h>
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

Status post_json(const Url& url, const std::string& body) {
    constexpr std::chrono::seconds kPatience{5};
    httplib::Client client(url.origin);
    client.set_connection_timeout(kPatience);
    client.set_read_timeout(kPatience);
    client.set_write_timeout(kPatience);
    client.set_url_encode(false);
    if (!url.user.empty()) client.set_basic_auth(url.user, url.password);

    // Only the status is read: the rest could be of any size.
    int status = 0;
    httplib::Request request;
    request.method = "POST";
    request.path = url.path.empty() ? "/" : url.path;
    request.body = body;
    request.set_header("Content-Type", "application/json");
    request.response_handler = [&](const httplib::Response& response) {
        status = response.status;
        return false;
    };
    const httplib::Result result = client.send(request);
    if (result) status = result->status;
    if (status / 100 == 2) return {};
    if (status)
        return error(Code::kUnavailable, "{} answers with HTTP status {}", url.origin, status);
    return error(Code::kUnavailable, "{} {}", url.origin,
                 result.error() == httplib::Error::SSLServerVerification
                     ? "has a certificate that this machine does not trust"
                 : result.error() == httplib::Error::Read ? "does not answer"
                                                          : "cannot be reached");
}

}  // namespace iolens
