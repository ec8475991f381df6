#include "lib/fleet/clickhouse.h"

#include <httplib.h>

#include <charconv>

#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>

#include "lib/base/compress.h"
#include "lib/base/file.h"
#include "lib/fleet/row_binary.h"
#include "lib/http/client.h"

namespace iolens {
namespace {

constexpr size_t kLargestAnswer = 1 << 30;
constexpr size_t kLargestCredentials = 4096;

Status refusal(const std::string& origin, int http_status, const std::string& body) {
    const std::string reason = body.substr(0, std::min<size_t>(body.find('\n'), 300));
    if (!reason.starts_with("Code: "))
        return error(Code::kUnavailable,
                     "{} answers with HTTP status {}, and not as ClickHouse does", origin,
                     http_status);
    int code = 0;
    std::from_chars(reason.data() + reason.find(' ') + 1, reason.data() + reason.size(), code);
    // The numbers are those of ClickHouse's ErrorCodes.cpp.
    switch (code) {
        case 192:  // UNKNOWN_USER
        case 193:  // WRONG_PASSWORD
        case 194:  // REQUIRED_PASSWORD
        case 516:  // AUTHENTICATION_FAILED
            return error(Code::kUnauthenticated,
                         "{} refuses the user or password: see --fleet-credentials", origin);
        case 16:  // NO_SUCH_COLUMN_IN_TABLE
        case 60:  // UNKNOWN_TABLE
        case 81:  // UNKNOWN_DATABASE
            return error(Code::kFailedPrecondition,
                         "{} lacks the schema: apply schema.sql to its database iolens ({})",
                         origin, reason);
        default:
            return error(Code::kUnavailable, "{} fails: {}", origin, reason);
    }
}

}  // namespace

StatusOr<std::string> parse_fleet_url(const std::string& text) {
    ASSIGN_OR_RETURN(const Url url, Url::parse(text));
    if (!url.user.empty() || url.path.find("password=") != std::string::npos)
        return error(Code::kInvalidArgument,
                     "a password in a URL shows in ps and in logs: put USER:PASSWORD in a file, "
                     "for --fleet-credentials");
    return text;
}

StatusOr<std::pair<std::string, std::string>> read_credentials(const std::string& path) {
    ASSIGN_OR_RETURN(const std::string text, read_file(path, kLargestCredentials));
    const std::string line(absl::StripAsciiWhitespace(absl::StripPrefix(text, "\xef\xbb\xbf")));
    const size_t colon = line.find(':');
    if (colon == 0 || colon == std::string::npos || std::ranges::any_of(line, absl::ascii_iscntrl))
        return error(Code::kInvalidArgument, "{} must hold one line, USER:PASSWORD, in UTF-8",
                     path);
    return std::pair(line.substr(0, colon), line.substr(colon + 1));
}

std::string sql_text(std::string_view text) {
    std::string literal = "'";
    for (const unsigned char byte : text) literal += fmt::format("\\x{:02x}", byte);
    return literal + "'";
}

StatusOr<ClickHouse> ClickHouse::create(const FleetAddress& address, Duration patience) {
    ASSIGN_OR_RETURN(Url url, Url::parse(address.url));
    if (!address.credentials.empty()) {
        ASSIGN_OR_RETURN(std::tie(url.user, url.password), read_credentials(address.credentials));
    }
    ClickHouse server;
    server.client_ = make_client(url, patience);
    if (!address.ca.empty()) {
        RETURN_IF_ERROR(read_file(address.ca).status());
        server.client_->set_ca_cert_path(address.ca);
    }
    server.origin_ = url.origin;
    server.path_ = url.path.empty() ? "/" : url.path;
    server.path_ += server.path_.find('?') == std::string::npos ? '?' : '&';
    return server;
}

StatusOr<std::string> ClickHouse::post(const std::string& parameters, std::string body,
                                       bool gzipped) const {
    std::string answer;
    httplib::Request request;
    request.method = "POST";
    request.path = path_ + parameters;
    request.body = std::move(body);
    request.set_header("Content-Type", "application/octet-stream");
    if (gzipped) request.set_header("Content-Encoding", "gzip");
    request.content_receiver = [&](const char* bytes, size_t size, uint64_t, uint64_t) {
        return answer.append(bytes, size).size() <= kLargestAnswer;
    };
    const httplib::Result result = client_->send(request);
    if (answer.size() > kLargestAnswer)
        return error(Code::kResourceExhausted,
                     "the answer of {} is over 1 GiB: narrow it with -e, --where or --since",
                     origin_);
    if (!result) return failure_of(origin_, result.error());
    if (result->status != 200) return refusal(origin_, result->status, answer);
    // Or a web server that takes anything would seem to be storing it.
    if (result->has_header("X-ClickHouse-Server-Display-Name")) return answer;
    return refusal(origin_, result->status, "");
}

Status ClickHouse::select(const std::string& sql,
                          const std::function<void(RowReader&)>& take) const {
    // Without the wait, an error could come as text in the middle of the rows.
    ASSIGN_OR_RETURN(const std::string answer,
                     post("wait_end_of_query=1", sql + " FORMAT RowBinary", false));
    RowReader reader(answer);
    while (reader.more()) take(reader);
    if (reader.whole()) return {};
    return error(Code::kDataLoss,
                 "the answer of {} is cut short, or its tables are not those of schema.sql",
                 origin_);
}

Status ClickHouse::insert(const std::string& into, std::string_view rows) const {
    if (rows.empty()) return {};
    const std::string statement = fmt::format("INSERT INTO {} FORMAT RowBinary", into);
    return post("insert_distributed_sync=1&query=" + httplib::detail::encode_query_param(statement),
                gzip(rows), true)
        .status();
}

void ClickHouse::cancel() const {
    client_->stop();
}

}  // namespace iolens
