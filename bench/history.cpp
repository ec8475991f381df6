// Queries over a busy host's history, 100 watchers, and the bytes that a day's history writes.
#include <sys/wait.h>

#include <algorithm>
#include <cmath>
#include <iostream>
#include <list>
#include <random>

#include "bench/judge.h"
#include "daemon/store/store.h"
#include "lib/base/file.h"
#include "lib/profile/table_spec.h"
#include "tests/support/disks.h"
#include "tests/support/watching.h"

namespace iolens::test {
namespace {

/// Each interval has 5,000 distinct stacks of 15 to 30 frames: 4,000 that are always there, and
/// 1,000 out of 16,000 rarer ones. Half are CPU samples, and half are block requests with
/// histograms.
class BusyHost {
  public:
    Profile interval(Span span) {
        Profile profile{{{span}, {{"busy", "6.12.0"}}, span.length()}};
        Dictionary& dictionary = profile.dictionary;
        profile.add_table({"cpu", "cpu", "ns", {"comm", "pid", "host"}, {}, span.length()});
        profile.add_table({"block",
                           "block",
                           "ns",
                           {"comm", "pid", "host", "device", "op"},
                           {"host", "device", "op"},
                           span.length()});
        std::vector<FrameId> frames(kFunctions);
        const auto frame = [&](uint32_t function) {
            if (frames[function] == FrameId{})
                frames[function] = dictionary.frames.intern(
                    {.module = dictionary.intern(fmt::format("/usr/lib/lib{}.so", function % 9)),
                     .offset = uint64_t{function} * 64,
                     .symbol =
                         dictionary.intern(fmt::format("storage::Engine::step_{}", function))});
            return frames[function];
        };

        std::set<uint32_t> stacks;
        for (uint32_t id = 0; id < 4000; ++id) stacks.insert(id);
        // A longer interval has as many as the 10-second intervals that it stands for would have.
        const double rare =
            16'000 * (1 - std::pow(15.0 / 16, absl::ToDoubleSeconds(span.length()) / 10));
        while (stacks.size() < 4000 + static_cast<size_t>(std::lround(rare)))
            stacks.insert(4000 + random_() % 16'000);
        for (const uint32_t id : stacks) {
            Stack stack;
            for (const uint32_t function : path(id)) stack.push_back(frame(function));
            Labels labels{{"host", "busy"}};
            const bool block = id % 2 == 1;
            if (block)
                labels.insert(labels.end(), {{"device", fmt::format("nvme{}n1", id / 2 % 8)},
                                             {"op", id % 3 ? "read" : "write"}});
            const Measure measure = observe(id, block);
            if (block)
                profile.tables[1].totals[{.labels = dictionary.intern(labels)}].merge(measure);
            labels.insert(labels.end(), {{"comm", fmt::format("worker-{}", id / 16 % 4)},
                                         {"pid", std::to_string(1000 + id / 16 % 4)}});
            profile.tables[block]
                .samples[{dictionary.stacks.intern(std::move(stack)), dictionary.intern(labels)}] =
                measure;
        }
        return profile;
    }

  private:
    static constexpr uint32_t kFunctions = 6000;

    /// Leaf first, through a call graph in which each function has three callees.
    static std::vector<uint32_t> path(uint32_t id) {
        std::vector<uint32_t> functions = {0};
        for (uint32_t depth = 1, turns = id; depth < 15 + id % 16; ++depth) {
            functions.push_back((functions.back() * 31 + 1 + turns % 3 * 977) % kFunctions);
            if (depth > 4) turns /= 3;
        }
        std::ranges::reverse(functions);
        return functions;
    }

    Measure observe(uint32_t id, bool timed) {
        Measure measure;
        for (uint32_t i = 1 + 300 / (id + 20) + random_() % 2; i > 0; --i) {
            const auto value =
                timed ? static_cast<uint64_t>(std::lognormal_distribution(12.0, 0.7)(random_))
                      : 20'408'163;
            measure.merge(
                {.count = 1, .sum = value, .max = value, .samples = 1, .bytes = timed ? 4096U : 0});
            if (timed) measure.histogram.add(Histogram::index_of(value), 1);
        }
        return measure;
    }

    std::mt19937 random_{1};  // NOLINT(bugprone-random-generator-seed)
};

/// Through the real store. Time that is only ever read from coarser tiers is written in longer
/// intervals, which saves hours and leaves the profiles that the queries read as large.
void generate(const std::string& directory) {
    Store store = must(Store::open(directory, 1 << 30));
    BusyHost host;
    const Time now = wall_time();
    uint64_t position = 0;
    Time start = absl::UnixEpoch() +
                 absl::Floor(now - absl::Hours(30 * 24) - absl::UnixEpoch(), absl::Hours(24));
    while (true) {
        const Duration age = now - start;
        const Duration length =
            age > absl::Hours(30 * 24) ? absl::Hours(1)
            : age > absl::Hours(48) && (start - absl::UnixEpoch()) % absl::Hours(24) == Duration()
                ? absl::Hours(24)
            : age > absl::Minutes(125) ? absl::Hours(1)
            : age > absl::Minutes(62)  ? absl::Minutes(1)
                                       : absl::Seconds(10);
        if (length > age) return;
        ++position;
        Status status =
            store.append(host.interval({start, start + length}), position, {1, position});
        status.Update(store.tidy());
        if (!status.ok()) throw std::runtime_error(message(status));
        start += length;
    }
}

/// Forty backends that wait in twenty ways each, and in its last minutes a backup that fills the
/// disk.
void add_threads(Profile& profile, bool flooded) {
    const Duration length = profile.coverage.resolution;
    const auto add = [&](TableName name, const std::string& function, Labels labels, double share,
                         double each_ns, uint64_t bytes) {
        TableHeader header = table_named(name).header;
        header.covered = profile.find(name) ? Duration() : length;
        Dictionary& dictionary = profile.dictionary;
        labels.insert(labels.end(), {{"host", "busy"}, {"kind", "user"}, {"mount", "/srv"}});
        const double sum = share * absl::ToDoubleNanoseconds(length);
        const auto count = static_cast<uint64_t>(sum / each_ns);
        const StackId stack = dictionary.stacks.intern(
            {dictionary.frames.intern({.symbol = dictionary.intern(function)})});
        profile.add_table(header).samples[{stack, dictionary.intern(labels)}].merge(
            {count, static_cast<uint64_t>(sum), static_cast<uint64_t>(each_ns), 1, count * bytes});
    };
    for (int backend = 0; backend < 40; ++backend)
        for (int way = 0; way < 20; ++way) {
            const std::string pid = std::to_string(2000 + backend);
            add("wall"_table, fmt::format("step_{}", way),
                {{"comm", "db"},
                 {"pid", pid},
                 {"tid", pid},
                 {"state", way % 2 ? "blocked" : "running"},
                 {"wait", way % 2 ? "journal" : "running"},
                 {"syscall", "fdatasync"},
                 {"device", "sda"},
                 {"file", fmt::format("/srv/{}", way)}},
                0.05, flooded ? 500e6 : 1e6, 0);
        }
    if (flooded)
        add("block"_table, "copy",
            {{"comm", "backup"}, {"pid", "9"}, {"device", "sda"}, {"op", "write"}}, 64, 500e6,
            1 << 20);
}

bool explaining() {
    const TempDir directory;
    {
        Store store = must(Store::open(directory.path(), 1 << 30));
        BusyHost host;
        const Time now = wall_time();
        uint64_t position = 0;
        for (Time start =
                 absl::UnixEpoch() +
                 absl::Floor(now - absl::Minutes(125) - absl::UnixEpoch(), absl::Minutes(1));
             start < now - absl::Minutes(1); start += absl::Minutes(1)) {
            Profile interval = host.interval({start, start + absl::Minutes(1)});
            add_threads(interval, now - start < absl::Minutes(10));
            ++position;
            Status status = store.append(std::move(interval), position, {1, position});
            status.Update(store.tidy());
            if (!status.ok()) throw std::runtime_error(message(status));
        }
    }
    const Daemon daemon("--events uring --host-name busy --data-dir " + directory.path());
    const std::string explain = "explain --since 62m --until 2m";
    if (daemon.json(explain)["findings"].at(0)["culprit"] != "backup (9)")
        throw std::runtime_error("the backup was not found");
    return judge("explain of an hour", median_seconds(daemon.cli(explain)), 1, "s");
}

bool queries() {
    const TempDir directory;
    generate(directory.path());

    const Daemon daemon("--events uring --data-dir " + directory.path());
    bool met = true;
    for (const auto& [range, target] : {std::pair("1h", 0.5), std::pair("30d", 2.0)}) {
        for (const char* report : {"-e cpu", "-e block", "-e block --sort device,op"}) {
            const std::string arguments = fmt::format("report {} --since {}", report, range);
            met &= judge(arguments, median_seconds(daemon.cli(arguments)), target, "s");
        }
    }
    return met;
}

const std::string kReferenceLoad =
    "--thread=0 --ioengine=libaio --iodepth=32 --numjobs=2 --time_based --runtime=900";

bool watchers() {
    constexpr size_t kWatchers = 100;
    constexpr size_t kUpdates = 15;
    const LoopDisk disk("1G");
    const Daemon daemon("--interval 1s");
    std::list<Job> jobs;
    while (jobs.size() < kWatchers - 1)
        jobs.emplace_back(daemon.cli("watch -e block --format json"));
    const Watcher last(daemon.cli("watch -e block"));
    const auto lines = [](const Job& job) {
        return static_cast<size_t>(std::ranges::count(job.out(), '\n'));
    };
    await("every watcher", [&] {
        return std::ranges::all_of(jobs, [&](const Job& job) { return lines(job) > 0; });
    });

    const Job load(disk.fio(kReferenceLoad));
    std::vector<size_t> before;
    for (const Job& job : jobs) before.push_back(lines(job));
    absl::SleepFor(absl::Seconds(kUpdates));
    size_t behind = last.gaps();
    auto count = before.begin();
    for (const Job& job : jobs)
        behind += lines(job) + 1 < *count++ + kUpdates || !job.err().empty();
    return judge("of 100 watchers, more than 1 s behind under load", static_cast<double>(behind), 0,
                 "");
}

/// From one checkpoint to the next, once the log has its full size and is being written over, as it
/// is after the first half hour. Short intervals get it there.
bool writes() {
    constexpr Duration kMeasured = absl::Minutes(3);
    const LoopDisk disk("1G");
    LoopDisk data("2G");
    const Filesystem filesystem(data);
    const TempDir directory;
    const std::string config = directory / "config";
    sh(disk.fio("--rw=write --bs=1m"));
    const Job load(disk.fio(kReferenceLoad));

    sh("echo 'interval = 0.1' >" + config);
    Daemon daemon("--config " + config + " --data-dir " + filesystem.path());
    Process& process = daemon.job().process();
    sh("echo 'interval = 10' >" + config);
    await("a checkpoint",
          [&] { return std::filesystem::file_size(filesystem / "history.db") > 100'000; });
    process.signal(SIGHUP);
    await("the reload",
          [&] { return daemon.job().err().find("is reloaded") != std::string::npos; });
    const auto own_bytes = [&] {
        return std::stod(
            sh(fmt::format("awk '/^write_bytes/ {{ print $2 }}' /proc/{}/io", process.pid())));
    };
    sh("sync -f " + filesystem.path());
    data.stats();
    const double own_before = own_bytes();

    absl::SleepFor(kMeasured);
    process.signal(SIGTERM);
    siginfo_t ended;
    waitid(P_PID, process.pid(), &ended, WEXITED | WNOWAIT);
    sh("sync -f " + filesystem.path());
    const double per_day = absl::FDivDuration(absl::Hours(24), kMeasured) / 1e6;
    const bool own =
        judge("written per day by the daemon", (own_bytes() - own_before) * per_day, 200, "MB");
    return judge("and at the device, with ext4's journal", data.stats().write_bytes * per_day, 200,
                 "MB") &&
           own;
}

}  // namespace
}  // namespace iolens::test

int main(int argc, char** argv) {
    using namespace iolens::test;
    return run_parts(argc, argv,
                     {{"queries", queries},
                      {"explain", explaining},
                      {"watchers", watchers},
                      {"writes", writes}});
}
