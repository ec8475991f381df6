#pragma once

#include "tests/support/shell.h"

namespace iolens::test {

/// Real ClickHouse servers with deploy/'s schema, in a network namespace that the test moves into.
/// Several are the shards of one cluster. With $IOLENS_CHDB, one is that library: see
/// scripts/matrix.
class FleetStore {
  public:
    explicit FleetStore(int shards, bool with_schema = true);

    static std::string url(int shard = 0) {
        return fmt::format("http://127.0.0.1:{}", 8120 + shard);
    }
    static std::string tls_url() { return "https://localhost:8440"; }
    std::string credentials() const { return directory_ / "credentials"; }
    std::string ca() const { return directory_ / "ca.pem"; }
    /// For either program.
    std::string flags(const std::string& url = FleetStore::url()) const;

    void apply_schema() const;
    /// Flags of clickhouse-client.
    static std::string client_flags(int shard);
    static std::string sql(const std::string& query, int shard = 0);

    void start(int shard);
    void signal(int shard, int number) { servers_[shard]->process().signal(number); }
    void kill(int shard);

  private:
    TempDir directory_;
    std::vector<std::unique_ptr<Job>> servers_;
};

}  // namespace iolens::test
