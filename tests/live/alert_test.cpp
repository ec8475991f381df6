#include <fstream>

#include <gmock/gmock.h>

#include "tests/support/contention.h"
#include "tests/support/watching.h"

namespace iolens::test {
namespace {

constexpr int kCalmIntervals = 12;  // a baseline takes 8, and an alert 3

/// Counts intervals from its start. They last longer than they should if the daemon lacks a CPU.
class IntervalCounter {
  public:
    explicit IntervalCounter(const Daemon& daemon) : watcher_(daemon.cli("watch --sort host")) {}

    int64_t until(const Json& alert) const {
        watcher_.catch_up();
        return std::ranges::count_if(watcher_.updates(), [&](const Json& update) {
            const Time end = time_of(update["end"]);
            return end > start_ && end <= time_of(alert["fired"]);
        });
    }

  private:
    const Watcher watcher_;
    const Time start_ = wall_time();
};

auto is_prompt() {
    return testing::AllOf(testing::Ge(1), testing::Le(5));
}

void run_for(const Daemon& daemon, int intervals, const std::string& load) {
    Job job(load);
    await_intervals(daemon, intervals);
    ASSERT_TRUE(job.process().running()) << job.err();
}

Json alerts_of(const Daemon& daemon, const std::string& rule,
               const std::string& command = "alerts") {
    Json alerts = Json::array();
    const Json answer = daemon.json(command);
    for (const Json& alert : answer["alerts"])
        if (alert["rule"] == rule) alerts.push_back(alert);
    return alerts;
}

void await_state(const Daemon& daemon, const std::string& rule, const std::string& state) {
    await(rule + " to be " + state, [&] {
        absl::SleepFor(absl::Milliseconds(200));  // asking without pause is a load of its own
        const Json alerts = alerts_of(daemon, rule);
        return !alerts.empty() && alerts[0]["state"] == state;
    });
}

TEST(HostAlerts, ContentionFiresSurvivesARestartAndResolvesAndItsCalmTwinDoesNot) {
    const Contention scene;
    Daemon daemon("--interval 1s");
    const Job follower(daemon.cli("alerts --follow --format json"));
    // Small reads keep the run queues' locks busy, and let CPUs halt, which a hypervisor is slow to
    // undo.
    run_for(daemon, kCalmIntervals, scene.inode_load("two", 120));
    EXPECT_EQ(daemon.json("alerts")["alerts"], Json::array());

    const IntervalCounter intervals(daemon);
    std::optional<Job> load(scene.inode_load("one", 120));
    await_state(daemon, "lock-growth", "firing");
    const Json alert = alerts_of(daemon, "lock-growth")[0];
    EXPECT_THAT(intervals.until(alert), is_prompt());
    EXPECT_EQ(alert["lock"], scene.inode_lock());
    EXPECT_EQ(alert["holder"], "fio");
    EXPECT_EQ(alert["findings"].at(0)["cause"], "inode-lock");
    EXPECT_THAT(alert["holder_stack"], testing::Contains("ext4_file_write_iter"));
    // The readers and the writer wait about as long, so either can come first.
    EXPECT_THAT(alert["stacks"].at(0)["frames"],
                testing::Contains(testing::AnyOf("ext4_file_read_iter", "ext4_file_write_iter")));
    EXPECT_THAT(alert["stacks"].dump(), testing::HasSubstr("ext4_file_read_iter"));
    EXPECT_GT(alert["iops_before"], 1000);
    const Json locks{{"rows", daemon.json("locks")["locks"]}};
    EXPECT_EQ(
        row(locks, {{"lock", scene.inode_lock()}, {"type", "rwsem:R"}})["baseline_per_second"], 0);

    daemon.restart(SIGTERM);
    await_intervals(daemon, 5);
    ASSERT_EQ(alerts_of(daemon, "lock-growth").size(), 1U);
    EXPECT_EQ(alerts_of(daemon, "lock-growth")[0], alert);

    load.reset();
    await_state(daemon, "lock-growth", "resolved");
    await("the follower",
          [&] { return follower.out().find(R"("state":"resolved")") != std::string::npos; });
    EXPECT_EQ(sh(fmt::format("grep -c lock-growth <<'END'\n{}END", follower.out())), "2\n");
    const Json replayed = alerts_of(daemon, "lock-growth", "alerts replay --since 10m");
    ASSERT_EQ(replayed.size(), 1U);
    EXPECT_EQ(replayed[0]["fired"], alert["fired"]);
}

TEST(HostAlerts, ASharedAioContextFiresAndPrivateOnesDoNot) {
    const Contention scene;
    const Daemon daemon("--interval 1s");
    run_for(daemon, kCalmIntervals, kFirstOnCpu + scene.aio_load("private", 120));
    EXPECT_EQ(daemon.json("alerts")["alerts"], Json::array());
    const IntervalCounter intervals(daemon);
    {
        const Job load(kFirstOnCpu + scene.aio_load("shared", 120));
        await_state(daemon, "lock-growth", "firing");
    }
    await_state(daemon, "lock-growth", "resolved");
    const Json alert = alerts_of(daemon, "lock-growth")[0];
    EXPECT_EQ(alert["lock"], "kioctx.completion_lock");
    EXPECT_THAT(intervals.until(alert), is_prompt());
}

/// Servers on the loopback of a network namespace of the test's own, so that their ports are free.
class HostDelivery : public testing::Test {
  protected:
    HostDelivery() { enter_private_network(); }

    std::string write(const std::string& name, const std::string& text) const {
        std::ofstream(directory / name) << text;
        return directory / name;
    }

    /// Null until it answers.
    static Json get(const std::string& url) {
        const Outcome answer = attempt("sleep 0.1; curl -sfg --noproxy '*' '" + url + "'");
        return answer.code == 0 ? Json::parse(answer.out) : Json();
    }

    std::string config(const std::string& keys) const {
        return "--events block,lock --interval 500ms --config " +
               write("iolensd.toml", fmt::format(R"({}
            [[rule]]
            name = "busy"
            event = "block"
            where = ["device={}"]
            by = ["comm"]
            statistic = "count"
            above = 20
            for = 1)",
                                                 keys, disk.name()));
    }

    /// Its name must stay text all the way.
    Job start_load() const {
        sh(fmt::format("ln -s \"$(command -v fio)\" '{}/a\"b\\'$(printf '\\377')",
                       directory.path()));
        return Job(directory / "a*" +
                   disk.fio("--rate_iops=200 --time_based --runtime=120").substr(3));
    }

    TempDir directory;
    LoopDisk disk;
};

TEST_F(HostDelivery, AlertmanagerGetsTheAlertAndPrometheusTheMetrics) {
    const Daemon daemon(config("alertmanager = 'http://127.0.0.1:9093'\nhttp = '127.0.0.1:7401'"));
    sh(disk.fio("--number_ios=5"));
    await("the reads in the metrics", [&] {
        return sh("curl -sf --noproxy '*' 127.0.0.1:7401/metrics")
                   .find(fmt::format(
                       "iolens_block_latency_seconds_count{{device=\"{}\",op=\"read\"}} 5\n",
                       disk.name())) != std::string::npos;
    });

    // It starts late, so the alert gets there by a retry.
    Job load = start_load();
    await("the failure in status",
          [&] { return sh(daemon.cli("status")).find("cannot be reached") != std::string::npos; });
    const Job alertmanager(fmt::format(
        "prometheus-alertmanager --web.listen-address=127.0.0.1:9093 --cluster.listen-address= "
        "--storage.path={} --config.file={}",
        directory / "alerts",
        write("alertmanager.yml", "route: {receiver: none}\nreceivers: [{name: none}]")));
    const Job prometheus(fmt::format(
        "prometheus --web.listen-address=127.0.0.1:9090 --storage.tsdb.path={} --config.file={}",
        directory / "data",
        write("prometheus.yml",
              "scrape_configs: [{job_name: iolens, scrape_interval: 1s, static_configs: [{targets: "
              "['127.0.0.1:7401']}]}]")));

    const std::string active = "127.0.0.1:9093/api/v2/alerts?filter=alertname=busy";
    await("the alert", [&] { return get(active).size() == 1; });
    EXPECT_EQ(get(active)[0]["labels"]["comm"], "a\"b\\\ufffd");
    await("a scrape", [&] {
        return get("127.0.0.1:9090/api/v1/query?query=iolens_alerts_firing{rule=\"busy\"}==1")
                   ["data"]["result"]
                       .size() == 1;
    });
    const Outcome checked =
        attempt("curl -sf --noproxy '*' 127.0.0.1:7401/metrics | promtool check metrics");
    EXPECT_EQ(checked.code, 0) << checked.err;

    load.process().signal(SIGTERM);
    await("it to resolve", [&] { return get(active) == Json::array(); });
    EXPECT_EQ(daemon.json("status")["warnings"], Json::array());
}

TEST_F(HostDelivery, AWebhookThatHangsAndFailsGetsEverythingInTheEndAndDelaysNothing) {
    const Job hook("python3 " SOURCE_DIR "/tests/workloads/webhook.py 8080");
    await("the webhook", [&] { return !hook.err().empty(); });
    const Daemon daemon(config("webhook = 'http://127.0.0.1:8080/hook?key=1'"));
    {
        const Job load = start_load();
        await("the request", [&] { return hook.err().find("hanging") != std::string::npos; });
        await_state(daemon, "busy", "firing");
    }
    await_state(daemon, "busy", "resolved");
    EXPECT_THAT(hook.err(), testing::Not(testing::HasSubstr("given up")))
        << "intervals end, and rules are judged, while the request hangs";
    await("both", [&] { return hook.out().find("busy resolved") != std::string::npos; });
    EXPECT_THAT(hook.err(), testing::HasSubstr("given up"));
    EXPECT_EQ(sh(fmt::format("grep busy <<'END'\n{}END", hook.out())),
              "/hook?key=1 busy firing\n/hook?key=1 busy resolved\n");
}

}  // namespace
}  // namespace iolens::test
