#pragma once

#include <functional>
#include <memory>

#include "lib/base/time.h"

namespace httplib {
class Client;
}

namespace iolens {

class RowReader;

struct FleetAddress {
    std::string url;          // empty for no fleet
    std::string credentials;  // a file with USER:PASSWORD
    std::string ca;           // a file; by default this machine's authorities
    bool operator==(const FleetAddress&) const = default;
};

StatusOr<std::string> parse_fleet_url(const std::string& text);

/// "USER:PASSWORD" on a line of its own.
StatusOr<std::pair<std::string, std::string>> read_credentials(const std::string& path);

/// A string literal in which no byte of the text is itself.
std::string sql_text(std::string_view text);

/// ClickHouse's HTTP interface. Every failure names the server and the cause.
class ClickHouse {
  public:
    /// Reads the credentials, and sends nothing. `patience` is for each read and write.
    static StatusOr<ClickHouse> create(const FleetAddress& address, Duration patience);

    /// Calls `take` for each row of the answer, which must read all its columns.
    Status select(const std::string& sql, const std::function<void(RowReader&)>& take) const;

    /// `into` is a table and its columns. Once this returns, each shard has its rows.
    Status insert(const std::string& into, std::string_view rows) const;

    /// Makes a call in progress fail. For any thread.
    void cancel() const;

  private:
    StatusOr<std::string> post(const std::string& parameters, std::string body, bool gzipped) const;

    std::shared_ptr<httplib::Client> client_;
    std::string origin_;
    std::string path_;
};

}  // namespace iolens
