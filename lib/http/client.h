#pragma once

#include "lib/base/time.h"
#include "lib/http/url.h"

namespace httplib {
class Client;
enum class Error;
}  // namespace httplib

namespace iolens {

/// For a URL's origin, with its user. `patience` is for each read and write.
std::shared_ptr<httplib::Client> make_client(const Url& url, Duration patience);

/// Why no answer came.
Status failure_of(const std::string& origin, httplib::Error cause);

/// Fails, in a few seconds at most, unless the answer is 2xx. Messages name the origin alone: a
/// webhook's path is often its secret.
Status post_json(const Url& url, const std::string& body);

}  // namespace iolens
