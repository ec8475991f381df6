#include "tests/support/clickhouse.h"

#include <fstream>

#include "lib/base/text.h"

namespace iolens::test {
namespace {

constexpr const char* kConfig = R"(<yandex>
  <logger><level>error</level><console>1</console></logger>
  <listen_host>127.0.0.1</listen_host>
  <http_port>812{1}</http_port><https_port>844{1}</https_port><tcp_port>900{1}</tcp_port>
  <openSSL><server>
    <certificateFile>{0}/localhost.pem</certificateFile><privateKeyFile>{0}/localhost.key</privateKeyFile>
    <verificationMode>none</verificationMode>
  </server></openSSL>
  <path>{0}/{1}/</path><timezone>Asia/Kolkata</timezone><mark_cache_size>100000000</mark_cache_size>
  <max_partition_size_to_drop>2000</max_partition_size_to_drop>
  <remote_servers><iolens>{2}</iolens></remote_servers>
  <profiles><default/></profiles><quotas><default/></quotas>
  <users>
    <default><password/><profile>default</profile><quota>default</quota><networks><ip>127.0.0.1</ip></networks></default>
    <iolens><password>s3:cret</password><profile>default</profile><quota>default</quota><networks><ip>127.0.0.1</ip></networks></iolens>
  </users>
</yandex>)";

}  // namespace

FleetStore::FleetStore(int shards, bool with_schema) : servers_(shards) {
    enter_private_network();
    sh(fmt::format("{}/scripts/make-certs {} localhost", SOURCE_DIR, directory_.path()));
    std::ofstream(credentials()) << "iolens:s3:cret\n";
    std::string cluster;
    for (int shard = 0; shard < shards; ++shard)
        cluster += fmt::format(
            "<shard><replica><host>127.0.0.1</host><port>900{}</port></replica></shard>", shard);
    for (int shard = 0; shard < shards; ++shard) {
        std::ofstream(directory_ / fmt::format("{}.xml", shard))
            << fmt::format(kConfig, directory_.path(), shard, cluster);
        start(shard);
    }
    if (with_schema) apply_schema();
}

std::string FleetStore::flags(const std::string& url) const {
    return fmt::format(" --fleet {} --fleet-credentials {}{} ", url, credentials(),
                       url.starts_with("https") ? " --fleet-ca " + ca() : "");
}

void FleetStore::apply_schema() const {
    const bool sharded = servers_.size() > 1;
    for (int shard = 0; shard < std::ssize(servers_); ++shard) {
        const auto apply = [&](const std::string& database, const char* file) {
            sql("CREATE DATABASE " + database, shard);
            sh(fmt::format(
                "clickhouse-client {} --database {} --multiquery <{}/deploy/clickhouse/{}",
                client_flags(shard), database, SOURCE_DIR, file));
        };
        apply(sharded ? "iolens_shard" : "iolens", "schema.sql");
        if (sharded) apply("iolens", "distributed.sql");
    }
}

std::string FleetStore::client_flags(int shard) {
    return fmt::format("--host 127.0.0.1 --port 900{}", shard);
}

std::string FleetStore::sql(const std::string& query, int shard) {
    return sh(fmt::format("clickhouse-client {} --query {} </dev/null", client_flags(shard),
                          shell_word(query)));
}

void FleetStore::start(int shard) {
    auto& server = servers_[shard];
    const char* engine = std::getenv("IOLENS_CHDB");  // NOLINT(concurrency-mt-unsafe)
    server = std::make_unique<Job>(
        engine
            ? fmt::format("/usr/bin/python3 {0}/tests/workloads/chdb/server.py {1} {2}/0 8120 8440 "
                          "{2}/localhost.pem {2}/localhost.key",
                          SOURCE_DIR, engine, directory_.path())
            : fmt::format("/usr/sbin/clickhouse-server --config-file={}/{}.xml", directory_.path(),
                          shard));
    await("ClickHouse", [&] {
        if (!server->process().running())
            throw std::runtime_error("ClickHouse ended: " + server->err());
        return attempt(fmt::format("sleep 0.1; clickhouse-client {} --query 'SELECT 1' </dev/null",
                                   client_flags(shard)))
                   .code == 0;
    });
}

void FleetStore::kill(int shard) {
    signal(shard, SIGKILL);
    servers_[shard]->wait();
}

}  // namespace iolens::test
