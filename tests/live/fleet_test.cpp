#include <fstream>
#include <list>

#include <gmock/gmock.h>

#include "daemon/store/store.h"
#include "lib/base/text.h"
#include "lib/fleet/shipment.h"
#include "lib/profile/table_spec.h"
#include "tests/support/clickhouse.h"
#include "tests/support/disks.h"
#include "tests/support/generated_host.h"
#include "tests/support/watching.h"

namespace iolens::test {
namespace {

using testing::HasSubstr;

Time minute_before(Duration age) {
    return absl::UnixEpoch() + absl::Floor(wall_time() - age - absl::UnixEpoch(), absl::Minutes(1));
}

void write_history(const std::string& directory, GeneratedHost host, Span span,
                   Duration interval = absl::Minutes(1)) {
    Store store = must(Store::open(directory, 1 << 30));
    for (Time start = span.start; start < span.end; start += interval) {
        const uint64_t position = store.tiers().last_number() + 1;
        ASSERT_EQ(store.append(host.interval({start, start + interval}), position, {1, position}),
                  Status());
        ASSERT_EQ(store.tidy(), Status());
    }
}

std::string range_of(Span span) {
    return fmt::format(" --since {} --until {} ", format_rfc3339(span.inside().start),
                       format_rfc3339(span.inside().end));
}

Json shipping(const Daemon& daemon) {
    absl::SleepFor(absl::Milliseconds(100));  // asking without pause is a load of its own
    return daemon.json("status")["fleet"];
}

void await_shipped(const Daemon& daemon, Time end) {
    await("a shipment", [&] {
        return shipping(daemon)["shipped_until"] >=
               Json(format_rfc3339(end - absl::Milliseconds(1)));
    });
}

void await_problem(const Daemon& daemon, const std::string& cause) {
    await(cause, [&] {
        return shipping(daemon)["problem"].get<std::string>().find(cause) != std::string::npos;
    });
}

Json ask(const std::string& arguments) {
    return Json::parse(sh("iolens " + arguments + " --format json"));
}

/// Rows of equal weight may come in any order.
void expect_same_report(const std::string& arguments, const std::string& fleet,
                        const std::string& daemons) {
    Json ours = ask("report " + arguments + fleet), theirs = ask("report " + arguments + daemons);
    ASSERT_FALSE(theirs["rows"].empty()) << arguments;
    for (Json* report : {&ours, &theirs}) {
        std::sort((*report)["rows"].begin(), (*report)["rows"].end());
        report->erase("resolution_ns");
    }
    EXPECT_EQ(Json::diff(theirs, ours).dump().substr(0, 1000), "[]") << arguments;
}

TEST(HostFleet, TwoShardsEqualTheDaemonsOwnReportsThoughKilledInMidInsert) {
    FleetStore store(2);
    const Span past{minute_before(absl::Hours(3)), minute_before(absl::Hours(3)) + absl::Hours(1)};
    std::list<TempDir> histories;
    std::list<Daemon> daemons;
    std::string hosts;
    // Each shard gets at least one of these, and a name stays text.
    const std::vector<std::string> names = {"db1", "db2", "db3",
                                            "x'); DROP TABLE iolens.stacks; -- \\"};
    for (size_t i = 0; i < names.size(); ++i)
        write_history(histories.emplace_back().path(),
                      GeneratedHost({names[i], i ? "6.1.0" : "6.12.0"}, i, 20), past);

    // It keeps an insert open after its rows are written.
    for (const int shard : {0, 1})
        FleetStore::sql(
            "CREATE MATERIALIZED VIEW iolens_shard.slow ENGINE = Null AS SELECT sleep(3) AS slept "
            "FROM iolens_shard.measures",
            shard);
    store.kill(0);
    for (const TempDir& history : histories) {
        const size_t i = daemons.size();
        hosts +=
            " --host " + daemons
                             .emplace_back(fmt::format(
                                 "--events uring --data-dir {} --host-name {} --labels rack=r{} {}",
                                 history.path(), shell_word(names[i]), i % 2,
                                 store.flags(i % 2 ? FleetStore::url(1) : FleetStore::tls_url())))
                             .address();
    }
    await_problem(daemons.front(), "cannot be reached");
    store.start(0);

    const auto batches = [](const char* table) {
        return std::stoi(
            FleetStore::sql(fmt::format("SELECT uniqExact(batch) FROM iolens.{}", table)));
    };
    await("an insert of measures", [&] { return batches("measures") > 0; });
    for (const int shard : {0, 1}) store.kill(shard);
    for (const int shard : {0, 1}) {
        store.start(shard);
        FleetStore::sql("DROP TABLE iolens_shard.slow", shard);
    }
    for (const Daemon& daemon : daemons) await_shipped(daemon, past.end);
    for (const int shard : {0, 1})
        EXPECT_NE(FleetStore::sql("SELECT count() FROM iolens_shard.shipments", shard), "0\n");

    EXPECT_GT(batches("measures"), batches("shipments")) << "an insert was cut short";

    const std::string fleet = store.flags() + range_of(past);
    const auto expect_same = [&] {
        for (const std::string& arguments : std::vector<std::string>{
                 "", "-e block --sort device,op", "-e block --sort host,comm,symbol",
                 "-e lock --sort lock,type",
                 "-e offcpu --where syscall=pread64 --where symbol=offcpu_step_0_1 --sort pid"})
            expect_same_report(arguments, fleet, hosts + range_of(past));
    };
    expect_same();
    EXPECT_EQ(ask("locks" + fleet)["locks"].size(),
              ask("locks" + hosts + range_of(past))["locks"].size());
    expect_same_report("-e block --sort op --where " + shell_word("host=" + names[3]), fleet,
                       " --host " + daemons.back().address() + range_of(past));

    // A retry after a commit whose answer was lost: all of a host's minutes are there twice.
    for (const char* table : {"measures", "shipments"})
        for (const int shard : {0, 1}) {
            std::string columns = FleetStore::sql(
                fmt::format("SELECT arrayStringConcat(groupArray(if(name = 'batch', 'bitXor(batch, "
                            "1)', concat('`', name, '`'))), ',') "
                            "FROM system.columns WHERE database = 'iolens_shard' AND table = '{}'",
                            table));
            FleetStore::sql(fmt::format("INSERT INTO iolens_shard.{0} SELECT {1} FROM "
                                        "iolens_shard.{0} WHERE host = 'db1'",
                                        table, columns),
                            shard);
        }
    expect_same();
}

TEST(HostFleet, AHangAndItsMeanAreTheSameAsTheDaemonHasThem) {
    const FleetStore store(1);
    const Time start = minute_before(absl::Hours(3));
    const Span past{start, start + absl::Minutes(3)};
    const TempDir history;
    {
        Store stored = must(Store::open(history.path(), 1 << 30));
        constexpr int64_t kMinute = 60'000'000'000;
        for (uint64_t minute = 0; minute < 3; ++minute) {
            const Time from = start + absl::Minutes(minute);
            Profile profile{
                {{{from, from + absl::Minutes(1)}}, {{"db1", "6.12"}}, absl::Minutes(1)}};
            const auto add = [&](const char* table, const char* comm, const Measure& measure) {
                Table& rows = profile.add_table(table_named(table).header);
                rows.covered = absl::Minutes(1);
                rows.samples[{.labels =
                                  profile.dictionary.intern({{"host", "db1"},
                                                             {"comm", comm},
                                                             {"tid", comm},
                                                             {"state", "blocked"},
                                                             {"wait", "nfs"},
                                                             {"since", format_rfc3339(start)}})}] =
                    measure;
            };
            for (const char* comm : {"a_%", "abc"})
                add("wall", comm, {.sum = kMinute, .samples = 1});
            add("wall.stuck", "abc", {.sum = kMinute, .max = (minute + 1) * kMinute, .samples = 1});
            // It ends in the second minute, which the range below starts with.
            add("offcpu", "abc",
                {.count = minute == 1,
                 .sum = minute < 2 ? uint64_t{kMinute} : 0,
                 .samples = 1,
                 .unended = minute == 0   ? kMinute
                            : minute == 1 ? -kMinute
                                          : 0});
            ASSERT_EQ(stored.append(std::move(profile), minute + 1, {1, minute + 1}), Status());
            ASSERT_EQ(stored.tidy(), Status());
        }
    }
    const Daemon daemon(fmt::format("--events uring --host-name db1 --data-dir {} {}",
                                    history.path(), store.flags()));
    await_shipped(daemon, past.end);
    const std::string fleet = store.flags() + range_of(past),
                      own = " --host " + daemon.address() + range_of(past);
    expect_same_report("-e wall --sort time,comm,wait", fleet, own);
    EXPECT_EQ(row(ask("report -e wall --sort comm --where 'comm=a_*'" + fleet))["comm"], "a_%");
    EXPECT_EQ(ask("timeline" + fleet)["columns"], ask("timeline" + own)["columns"]);
    EXPECT_NEAR(ask("threads" + fleet)["blocked"].at(0)["age"].get<double>(), 180e9, 1e9);
    EXPECT_THAT(sh("iolens diff -e offcpu --sort comm --baseline-where comm=abc" + store.flags() +
                   range_of({start + absl::Minutes(1), past.end})),
                HasSubstr("120 s"));
}

TEST(HostFleet, LabelsAndKernelsAreKeysOfEveryCommandAndOldDaysExpire) {
    const FleetStore store(1);
    const Span past{minute_before(absl::Hours(3)),
                    minute_before(absl::Hours(3)) + absl::Minutes(10)};
    const std::string fleet = store.flags() + range_of(past);
    const std::vector<std::pair<Host, std::string>> hosts = {
        {{"a", "6.1.0"}, "--labels rack=r1"},
        {{"b", "6.1.0"}, ""},
        {{"c", "6.12.0"}, "--labels rack=r1,role=db"}};
    for (const auto& [host, labels] : hosts) {
        const TempDir history;
        const Time old = past.start - absl::Hours(24 * 20);
        write_history(history.path(), GeneratedHost(host, 1, 1), {old, old + absl::Minutes(1)});
        write_history(history.path(), GeneratedHost(host, 1, 1), past);
        // Under a new name, it sends nothing again.
        for (const std::string& name : {host.name, host.name + ".example"})
            await_shipped(Daemon(fmt::format("--events uring --data-dir {} --host-name {} {} {}",
                                             history.path(), name, labels, store.flags())),
                          past.end);
    }

    EXPECT_EQ(FleetStore::sql("SELECT count() - uniqExact(host, start_ns) FROM iolens.shipments"),
              "0\n");

    const Json racks = ask("report -e block --sort rack" + fleet);
    EXPECT_TRUE(racks["exact"]);
    EXPECT_EQ(row(racks, {{"rack", "r1"}})["count"],
              2 * row(racks, {{"rack", ""}})["count"].get<int>());
    EXPECT_EQ(ask("report -e cpu --sort kernel --where rack=r1" + fleet)["hosts"],
              Json({"a", "c"}));
    // Two hosts against one, each with the same load.
    for (const char* method : {"per-second", "per-io"}) {
        const Json diff = ask(fmt::format(
            "diff -e lock --sort class --where kernel=6.12.0 --baseline-where kernel=6.1.0 -c {}{}",
            method, fleet));
        EXPECT_EQ(diff["baseline"]["total"], 2 * diff["compared"]["total"].get<int64_t>());
        EXPECT_EQ(diff["baseline"]["seconds"], 2 * diff["compared"]["seconds"].get<double>());
        EXPECT_EQ(diff["baseline"]["ios"], 2 * diff["compared"]["ios"].get<double>());
    }
    EXPECT_EQ(ask("status" + store.flags())["hosts"].at(0)["kernel"], "6.1.0");
    EXPECT_EQ(ask("explain" + fleet)["now"]["devices"].size(), 12U);
    EXPECT_EQ(ask("latency --heatmap" + fleet)["columns"].size(), 10U);
    EXPECT_THAT(sh("iolens latency" + fleet), HasSubstr("nvme3n1"));
    EXPECT_THAT(sh("iolens locks lock_1" + fleet), HasSubstr("lock_step_0_1"));
    EXPECT_THAT(sh("iolens export -e cpu --format html" + fleet), HasSubstr("cpu_step_0_1"));
    EXPECT_THAT(attempt("iolens report --where rak=r1" + fleet).err,
                HasSubstr("no host with rak=r1"));

    EXPECT_EQ(attempt("IOLENS_FLEET_CREDENTIALS=/absent iolens latency" + fleet).code, 0);

    const std::string month = "report -e block --sort rack --since 30d" + store.flags();
    EXPECT_GT(ask(month)["count"], racks["count"]);
    sh(SOURCE_DIR "/deploy/clickhouse/expire 8 --database iolens " + FleetStore::client_flags(0));
    EXPECT_EQ(ask(month)["count"], racks["count"]);
    // That day is above the server's max_partition_size_to_drop.
    await("the measures to go", [] {
        return FleetStore::sql(
                   "SELECT count() FROM iolens.measures WHERE minute < now() - 86400") == "0\n";
    });
}

TEST(HostFleet, AHostsRatesAreOfItsOwnTimeAndAMinuteIsOneMinute) {
    const FleetStore store(1);
    const ClickHouse server =
        must(ClickHouse::create({FleetStore::url(), store.credentials()}, absl::Minutes(1)));
    const Time start = minute_before(absl::Hours(1));
    Shipment shipment;
    for (const auto& [host, minutes] : {std::pair("old", 3), std::pair("new", 1)})
        for (int minute = 0; minute < minutes; ++minute) {
            const Time from = start + absl::Minutes(minute) + absl::Milliseconds(30);
            shipment.add(
                GeneratedHost({host, "6.1.0"}, 1, 1).interval({from, from + absl::Minutes(1)}), {});
        }
    ASSERT_EQ(shipment.send(server), Status());

    const std::string flags = " --since 2h --where device=nvme0n1 --where op=write" + store.flags();
    for (const Json& devices :
         {ask("latency" + flags)["devices"], ask("explain" + flags)["now"]["devices"]})
        EXPECT_DOUBLE_EQ(devices.at(0)["depth"].get<double>(),
                         devices.at(1)["depth"].get<double>());
    EXPECT_EQ(
        ask(fmt::format("report --since {} --until {}{}", format_rfc3339(start + absl::Minutes(1)),
                        format_rfc3339(start + absl::Minutes(2)), store.flags()))["covered_ns"],
        60e9);
}

TEST(HostFleet, LabelsWithoutColumnsSelectRowsAndAStaticOneOfTheSameNameSelectsHosts) {
    const FleetStore store(1);
    const ClickHouse server =
        must(ClickHouse::create({FleetStore::url(), store.credentials()}, absl::Minutes(1)));
    const Time start = minute_before(absl::Hours(1));
    const auto ship = [&](const std::string& host, const std::vector<std::string>& labels) {
        Profile profile{{{{start, start + absl::Minutes(1)}}, {{host, "6.1.0"}}, absl::Minutes(1)}};
        const auto row = [&](const Labels& of_row) {
            return RowKey{.labels = profile.dictionary.intern(of_row)};
        };
        Table& block = profile.add_table(
            {"block", "block", "ns", {"op", "kind", "by"}, {"op"}, absl::Minutes(1)});
        block.totals[row({{"op", "read"}})] = {.count = 100, .sum = 100};
        block.samples[row({{"op", "read"}, {"kind", "user"}, {"by", "wbt"}})] = {.count = 70,
                                                                                 .sum = 70};
        block.samples[row({{"op", "read"}, {"kind", "kernel"}})] = {.count = 31, .sum = 31};
        Table& cpu = profile.add_table({.name = "cpu",
                                        .event = "cpu",
                                        .unit = "cycles",
                                        .covered = absl::Minutes(1),
                                        .timed = absl::Minutes(1)});
        cpu.samples[{}] = {.count = 1, .sum = 90'000'000'000, .time = 30'000'000'000};
        Shipment shipment;
        shipment.add(profile, must(parse_static_labels(labels)));
        ASSERT_EQ(shipment.send(server), Status());
    };
    const std::string fleet = " --since 2h" + store.flags();
    ship("plain", {});
    EXPECT_EQ(row(ask("report -e block --sort kind" + fleet), {{"kind", "kernel"}})["count"], 31);
    EXPECT_EQ(ask("report -e block --sort op --where by=wbt" + fleet)["count"], 70);
    EXPECT_EQ(ask("explain" + fleet)["now"]["time"]["CPU"], 500e6);

    ship("labelled", {"kind=db", "namespace=shop", "pod=db-0"});
    for (const char* condition : {"namespace=shop", "pod=db-0"})
        EXPECT_EQ(ask("report -e block --sort op" + fleet + " --where " + condition)["hosts"],
                  Json({"labelled"}));
    const Json chosen = ask("report -e block --sort kind --where kind=db" + fleet);
    EXPECT_EQ(chosen["hosts"], Json({"labelled"}));
    EXPECT_EQ(chosen["count"], 100);
    EXPECT_TRUE(chosen["exact"]);
    EXPECT_EQ(ask("explain --where kind=db" + fleet)["hosts"], Json({"labelled"}));
    EXPECT_EQ(ask("report -e block --sort op --where kind=user" + fleet)["count"], 70);
}

TEST(HostFleet, EachFaultShowsInStatusAndDelaysNoIntervalAndRealIoArrivesAfterIt) {
    FleetStore store(1, false);
    const LoopDisk disk;
    std::ofstream(store.credentials()) << "iolens:wrong\n";
    Daemon daemon("--interval 1s" + store.flags());
    sh(disk.fio("--number_ios=500"));
    const Time done = wall_time();
    await_problem(daemon, "refuses the user or password");
    std::ofstream(store.credentials()) << "\xef\xbb\xbfiolens:s3:cret\r\n";
    await_problem(daemon, "lacks the schema");
    store.apply_schema();

    store.signal(0, SIGSTOP);
    daemon.restart(SIGTERM);
    const Watcher watcher(daemon.cli("watch -e block --sort op"));
    await_problem(daemon, "has not answered for");
    EXPECT_THAT(sh(daemon.cli("status")), HasSubstr("NOT being shipped"));
    EXPECT_GE(watcher.updates().size(), 3U);
    EXPECT_EQ(watcher.gaps(), 0);
    store.signal(0, SIGCONT);

    await_shipped(daemon, done);
    for (const char* keys : {"device,op", "comm,symbol"})
        EXPECT_EQ(
            ask(fmt::format("report -e block --sort {}{}{}", keys, disk.where(),
                            store.flags()))["rows"]
                .size(),
            daemon.report(fmt::format("-e block --sort {}{}", keys, disk.where()))["rows"].size());
    EXPECT_EQ(ask("report -e block --sort op" + disk.where() + store.flags())["count"], 500);
}

}  // namespace
}  // namespace iolens::test
