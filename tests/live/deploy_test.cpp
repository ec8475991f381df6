// What deploy/ holds for other programs, and the pprof that they scrape.
#include <re2/re2.h>

#include <fstream>

#include <gmock/gmock.h>

#include "lib/base/file.h"
#include "tests/support/contention.h"
#include "tests/support/daemon.h"

namespace iolens::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

const std::string kDeploy = SOURCE_DIR "/deploy/";
const std::string kCurl = "curl -s --noproxy '*' 127.0.0.1:7401";

TEST(HostDeploy, RulesAndDashboardAreValidAndNameOnlyMetricsThatExist) {
    enter_private_network();
    const TempDir directory;
    const std::string rules = must(read_file(kDeploy + "prometheus-rules.yml"));
    std::string panels = must(read_file(kDeploy + "grafana-dashboard.json"));
    RE2::GlobalReplace(&panels, R"(\$__rate_interval)", "1m");
    Json queries = Json::array();
    for (const Json dashboard = Json::parse(panels); const Json& panel : dashboard["panels"])
        queries.push_back({{"record", fmt::format("panel{}", queries.size())},
                           {"expr", panel["targets"][0]["expr"]}});
    std::ofstream(directory / "panels.yml")
        << Json{{"groups", {{{"name", "panels"}, {"rules", queries}}}}};
    EXPECT_THAT(
        sh("promtool check rules " + kDeploy + "prometheus-rules.yml " + directory / "panels.yml"),
        HasSubstr("10 rules found"));

    const Contention scene;
    sh(SOURCE_DIR "/scripts/make-certs " + directory.path() + " host");
    const Daemon daemon(
        fmt::format("--interval 200ms --http 127.0.0.1:7401 --fleet http://127.0.0.1:8123 "
                    "--hook-cap 100% --listen 127.0.0.1:7400 --tls-ca {0}/ca.pem --tls-cert "
                    "{0}/host.pem --tls-key {0}/host.key",
                    directory.path()));
    sh(scene.inode_load("one", 2));
    const std::string metrics = sh(kCurl + "/metrics"), both = rules + panels;
    int named = 0;
    re2::StringPiece rest(both);
    for (std::string name; RE2::FindAndConsume(&rest, R"([^:\w]((?:iolens|process)_\w+))", &name);
         ++named)
        EXPECT_TRUE(RE2::PartialMatch(metrics, "\n" + name + "[ {]")) << name;
    EXPECT_GT(named, 15);
}

TEST(HostDeploy, EveryKeyOfTheDefaultConfigIsValid) {
    const TempDir directory;
    sh(fmt::format(
        "{0}/scripts/make-certs {1} host; cd {1}; echo a:b >clickhouse; sed -E 's/^#([a-z])/\\1/; "
        "s,/etc/iolens,{1},' {2}iolensd.toml >{1}/all.toml",
        SOURCE_DIR, directory.path(), kDeploy));
    EXPECT_THAT(must(read_file(directory / "all.toml")), HasSubstr("\nfleet = "));
    for (const std::string& file : {kDeploy + "iolensd.toml", directory / "all.toml"})
        EXPECT_THAT(attempt("iolensd --check-config " + file).err, HasSubstr("is valid"));
}

TEST(HostPprof, GoToolPprofScrapesTheNextSecondsOfAnEventOnlyWhereItIsTurnedOn) {
    enter_private_network();
    const auto code = [](const std::string& path) {
        return sh(kCurl + path + " -o /dev/null -w '%{http_code}'");
    };
    {
        const Daemon daemon("--events cpu --http 127.0.0.1:7401");
        EXPECT_EQ(code("/debug/pprof/cpu?seconds=1"), "404");
    }
    const TempDir directory;
    const LoopDisk disk;
    const Daemon daemon("--events cpu,block --http 127.0.0.1:7401 --pprof");
    const Job load(disk.fio("--rate_iops=200 --time_based --runtime=120"));
    await("the load",
          [&] { return daemon.report("-e block --sort op" + disk.where())["count"] > 0; });
    const auto top = [&](const std::string& flags, const std::string& path) {
        return sh(
            fmt::format("PPROF_TMPDIR={} go tool pprof -symbolize=none -top -nodefraction=0 {} "
                        "http://127.0.0.1:7401/debug/pprof/{}",
                        directory.path(), flags, path));
    };
    const std::string reads =
        top("-sample_index=samples -tagfocus=device=" + disk.name(), "block?seconds=3");
    int count = 0;
    ASSERT_TRUE(RE2::PartialMatch(reads, R"((\d+) +[\d.]+% +blkdev_read_iter)", &count)) << reads;
    double seconds = 0;
    ASSERT_TRUE(RE2::PartialMatch(reads, R"(Duration: ([\d.]+)s)", &seconds)) << reads;
    EXPECT_GE(seconds, 3);
    EXPECT_NEAR(count / seconds, 200, 40);
    EXPECT_THAT(top("", "profile?seconds=1"), HasSubstr("Type: cpu"));

    const auto raw = [&](const std::string& query) {
        return sh(
            fmt::format("PPROF_TMPDIR={} go tool pprof -symbolize=none -raw "
                        "'http://127.0.0.1:7401/debug/pprof/block?seconds=1{}'",
                        directory.path(), query));
    };
    EXPECT_THAT(raw(""), AllOf(HasSubstr("PeriodType: block nanoseconds"), HasSubstr(" pid:["),
                               Not(HasSubstr("tid:[")), Not(HasSubstr("title:["))));
    EXPECT_THAT(raw("&labels=comm,tid"), AllOf(HasSubstr("tid:["), Not(HasSubstr("pid:["))));
    EXPECT_THAT(sh(kCurl + "/debug/pprof/cpu?labels=come"), HasSubstr("did you mean comm"));
    EXPECT_EQ(code("/debug/pprof/cpu?max_samples=0"), "400");

    EXPECT_THAT(sh(kCurl + "/debug/pprof/"), HasSubstr("/debug/pprof/block?"));
    attempt("for i in $(seq 16); do " + kCurl + "/debug/pprof/cpu?seconds=300 -m 1 & done; wait");
    await("abandoned scrapes to end", [&] { return code("/debug/pprof/cpu?seconds=1") == "200"; });
    EXPECT_EQ(code("/debug/pprof/lock"), "404");
    EXPECT_EQ(code("/debug/pprof/cpu?seconds=301"), "400");
}

}  // namespace
}  // namespace iolens::test
