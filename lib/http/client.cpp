#include "lib/http/client.h"

#include <httplib.h>

namespace iolens {
namespace {

constexpr Duration kShortPatience = absl::Seconds(5);

}  // namespace

std::shared_ptr<httplib::Client> make_client(const Url& url, Duration patience) {
    auto client = std::make_shared<httplib::Client>(url.origin);
    client->set_connection_timeout(absl::ToChronoSeconds(kShortPatience));
    client->set_read_timeout(absl::ToChronoSeconds(patience));
    client->set_write_timeout(absl::ToChronoSeconds(patience));
    client->set_url_encode(false);
    if (!url.user.empty()) client->set_basic_auth(url.user, url.password);
    return client;
}

Status failure_of(const std::string& origin, httplib::Error cause) {
    const auto says = [&](const char* what) {
        return error(Code::kUnavailable, "{} {}", origin, what);
    };
    switch (cause) {
        case httplib::Error::SSLServerVerification:
            return says("has a certificate that this machine does not trust");
        case httplib::Error::SSLLoadingCerts:
            return says("cannot be checked: the authority's file has no certificate");
        case httplib::Error::SSLConnection:
            return says("does not speak TLS");
        case httplib::Error::Read:
        case httplib::Error::Write:
            return says("does not answer");
        default:
            return says("cannot be reached");
    }
}

Status post_json(const Url& url, const std::string& body) {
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
    const httplib::Result result = make_client(url, kShortPatience)->send(request);
    if (result) status = result->status;
    if (status / 100 == 2) return {};
    if (status)
        return error(Code::kUnavailable, "{} answers with HTTP status {}", url.origin, status);
    return failure_of(url.origin, result.error());
}

}  // namespace iolens
