// The thread ledger's parts that need no kernel.
#include <fstream>

#include <gmock/gmock.h>

#include "cli/render/threads_text.h"
#include "cli/render/time_chart_text.h"
#include "daemon/engine/wall_rows.h"
#include "daemon/facts/facts.h"
#include "daemon/naming/titles.h"
#include "lib/profile/codec.h"
#include "lib/profile/fold.h"
#include "lib/profile/merge.h"
#include "lib/profile/table_spec.h"
#include "lib/profile/waits.h"
#include "lib/query/wait_reason.h"
#include "tests/support/shell.h"
#include "tests/unit/golden.h"
#include "tests/unit/sample_profile.h"

namespace iolens::test {
namespace {

constexpr uint64_t kSecond = 1'000'000'000;

Profile interval(int number) {
    const Time start = kStart + absl::Seconds(10 * number);
    Profile profile{{{{start, start + absl::Seconds(10)}}, {{"db1", "6.12"}}, absl::Seconds(10)}};
    for (const char* name : {"wall", "wall.stuck"})
        profile.add_table(table_named(name).header).covered = absl::Seconds(10);
    return profile;
}

StackId kernel_stack(Dictionary& dictionary, const std::vector<std::string>& functions) {
    Stack stack;
    for (const std::string& name : functions)
        stack.push_back(
            dictionary.frames.intern({.symbol = dictionary.intern(name), .kernel = true}));
    return dictionary.stacks.intern(stack);
}

void add(Profile& profile, size_t table, Labels labels, const Measure& measure,
         const std::vector<std::string>& stack = {}) {
    labels.emplace_back("host", "db1");
    profile.tables[table]
        .samples[{kernel_stack(profile.dictionary, stack), profile.dictionary.intern(labels)}]
        .merge(measure);
}

/// Two threads work, and from the fourth interval hang in a frozen file system.
std::vector<Profile> incident() {
    std::vector<Profile> steps;
    for (int number = 0; number < 6; ++number) {
        Profile& profile = steps.emplace_back(interval(number));
        for (const auto& [tid, title] :
             {std::pair("41", "postgres: checkpointer"), {"42", "postgres: app db"}}) {
            const auto with = [&](Labels labels) {
                labels.insert(labels.end(),
                              {{"comm", "postgres"}, {"pid", tid}, {"tid", tid}, {"title", title}});
                return labels;
            };
            if (number < 3) {
                add(profile, 0, with({{"state", "running"}, {"wait", "running"}}),
                    {.sum = 2 * kSecond});
                add(profile, 0, with({{"state", "blocked"}, {"wait", "journal"}}),
                    {.sum = 3 * kSecond});
                add(profile, 0, with({{"state", "idle"}, {"wait", "poll"}}), {.sum = 5 * kSecond});
                continue;
            }
            add(profile, 0, with({{"state", "blocked"}, {"wait", "frozen"}}),
                {.sum = 10 * kSecond});
            add(profile, 1,
                with({{"wait", "frozen"},
                      {"syscall", "pwrite64"},
                      {"since", format_rfc3339(kStart + absl::Seconds(30))}}),
                {.sum = 10 * kSecond, .max = kSecond * 10 * (number - 2)},
                {"percpu_rwsem_wait", "vfs_write"});
        }
    }
    return steps;
}

TEST(Threads, AreBlockedFromTheStartOfTheirWaitToWhenItWasLastSeen) {
    Profile all;
    for (const Profile& step : incident()) merge(all, step);
    const auto blocked_at = [&](std::optional<Time> at) {
        return must(make_thread_view({&all, 1}, {}, at)).blocked;
    };
    EXPECT_EQ(blocked_at(kStart + absl::Seconds(29)).size(), 0U);
    EXPECT_EQ(blocked_at(kStart + absl::Seconds(45)).at(0).age, absl::Seconds(15));
    EXPECT_EQ(blocked_at({}).size(), 2U);
    const TimeZone zone("UTC");
    const ThreadView view = must(make_thread_view({&all, 1}, {}, {}));
    EXPECT_EQ(view.threads.at(0).states.at("idle"), 15 * kSecond);
    EXPECT_EQ(view.threads.at(0).busy, 45 * kSecond);
    expect_golden("threads.txt", threads_text(view, 20));
    merge(all, interval(6));
    EXPECT_EQ(blocked_at({}).size(), 0U);
}

TEST(Threads, AProfileWithoutWallIsNoAllClear) {
    Profile old{interval(0).coverage};
    EXPECT_EQ(make_thread_view({&old, 1}, {}, {}).status().code(), Code::kNotFound);
}

TEST(TimeChart, StacksWaitsAndShowsGaps) {
    std::vector<Profile> steps = incident();
    steps.erase(steps.begin() + 1);
    const TimeChart chart = must(make_time_chart(steps, ReportSpec::flat("wall", {}, {"wait"})));
    EXPECT_EQ(chart.columns.at(0).values,
              (Amounts{{"journal", 6 * kSecond}, {"running", 4 * kSecond}}));
    const TimeZone zone("UTC");
    expect_golden("timeline.txt", time_chart_text(chart));
}

TEST(TimeKey, KeepsIntervalsApartAndInOrder) {
    Profile all;
    for (Profile& step : incident()) add_time_key(step), merge(all, step);
    const Report report = must(make_report(all, ReportSpec::flat("wall", {}, {"time", "comm"})));
    ASSERT_EQ(report.rows.size(), 6U);
    EXPECT_EQ(report.rows[0].keys[0], format_rfc3339(kStart));
    EXPECT_EQ(report.rows[0].self.sum, 10 * kSecond);
    EXPECT_EQ(report.rows[5].self.sum, 20 * kSecond);
}

TEST(Waits, PartsJoinTheirOwnEndAndTheMeanIsOfWhatHasEnded) {
    Profile profile = interval(0);
    add(profile, 0, {{"tid", "1"}, {"began", "a"}, {"holder", "dd"}}, {.sum = 700, .unended = 700},
        {"sleep"});
    add(profile, 0, {{"tid", "1"}, {"began", "a"}, {"waker", "dd"}},
        {.count = 1, .sum = 300, .unended = -700}, {"sleep", "main"});
    add(profile, 0, {{"tid", "1"}, {"began", "b"}}, {.sum = 5000, .unended = 5000}, {"sleep"});
    profile = must(unpack(pack(profile)));
    join_waits(profile);
    const Report report =
        must(make_report(profile, ReportSpec::flat("wall", {}, {"waker", "holder"})));
    ASSERT_EQ(report.rows.size(), 2U);
    EXPECT_EQ(report.rows[1].keys, (std::vector<std::string>{"dd", "dd"}));
    EXPECT_EQ(report.rows[1].self.sum, 1000U);
    EXPECT_EQ(report.total.sum, 6000U);
    EXPECT_EQ(report.total.mean(), 1000);
}

TEST(Waits, EachHolderKeepsItsOwnPart) {
    Profile profile = interval(0);
    add(profile, 0, {{"tid", "1"}, {"began", "a"}, {"holder", "dd"}}, {.sum = 700, .unended = 700},
        {"sleep"});
    add(profile, 0, {{"tid", "1"}, {"began", "a"}, {"holder", "cp"}, {"waker", "cp"}},
        {.count = 1, .sum = 300, .unended = -700}, {"sleep", "main"});
    join_waits(profile);
    profile = must(unpack(pack(profile)));
    const Report report =
        must(make_report(profile, ReportSpec::flat("wall", {}, {"waker", "holder"})));
    ASSERT_EQ(report.rows.size(), 2U);
    EXPECT_EQ(report.rows[0].keys, (std::vector<std::string>{"cp", "dd"}));
    EXPECT_EQ(report.rows[0].self.sum, 700U);
    EXPECT_EQ(report.rows[1].self.sum, 300U);
    EXPECT_EQ(report.total.mean(), 1000);
}

TEST(Waits, AnEndWithoutAHolderTakesTheOneThatWasWaitedForLongest) {
    Profile profile = interval(0);
    for (const int time : {1, 2, 3, 900, 4, 5, 6})
        add(profile, 0, {{"tid", "1"}, {"began", "a"}, {"holder", std::to_string(time)}},
            {.sum = static_cast<uint64_t>(time), .unended = time}, {"sleep"});
    add(profile, 0, {{"tid", "1"}, {"began", "a"}}, {.count = 1, .sum = 50, .unended = -921},
        {"sleep", "main"});
    join_waits(profile);
    const Report report = must(make_report(profile, ReportSpec::flat("wall", {}, {"holder"})));
    EXPECT_EQ(report.rows[0].keys[0], "900");
    EXPECT_EQ(report.rows[0].self.sum, 950U);
}

TEST(Waits, ThreadsFoldBeforeStacksAndIdleOnesFirst) {
    Profile profile = interval(0);
    for (int tid = 0; tid < 100; ++tid)
        add(profile, 0, {{"tid", std::to_string(tid)}, {"state", tid ? "idle" : "running"}},
            {.sum = tid ? 10 * kSecond : kSecond}, {"work"});
    fold_rare_rows(profile, 10);
    const Report report =
        must(make_report(profile, ReportSpec::flat("wall", {}, {"tid", "state", "symbol"})));
    EXPECT_EQ(report.total.sum, 991 * kSecond);
    EXPECT_EQ(report.rows.front().keys, (std::vector<std::string>{"[other]", "idle", "work"}));
    EXPECT_EQ(report.rows.back().keys[0], "0");
}

TEST(Waits, EachThreadsUnsampledSleepIsSharedOutExactly) {
    Harvest harvest;
    const auto row = [&](uint32_t tid, abi::wall_part part, uint64_t time,
                         const std::string& comm = "fio") {
        Origin& origin =
            harvest.origins.emplace_back(Origin{{.id = harvest.origins.size() + 1, .tid = tid}});
        comm.copy(origin.task.comm, comm.size());
        if (part != abi::PART_REST) origin.kernel = {time};
        harvest.samples.push_back({.series = {part, 0, abi::BLOCKED, abi::WALL},
                                   .measure = {.count = 1, .sum = time},
                                   .origin = origin.task.id});
    };
    row(1, abi::PART_REST, 1001), row(1, abi::PART_CLUE, 100), row(1, abi::PART_CLUE, 300),
        row(1, abi::PART_ENDED, 50);
    row(2, abi::PART_REST, 70);
    row(3, abi::PART_REST, 9, "dd");
    row(4, abi::PART_CLUE, 1'000'000, "cp");
    // NOLINTNEXTLINE(bugprone-random-generator-seed): tests are seeded
    SleepSharing sharing{std::minstd_rand(1)};
    share_out_sleep(harvest, sharing);
    std::multiset<std::tuple<uint32_t, uint64_t, bool>> found;
    for (const abi::sample_row& sample : harvest.samples) {
        const Origin& origin = *std::ranges::find(harvest.origins, sample.origin,
                                                  [](const Origin& one) { return one.task.id; });
        found.emplace(origin.task.tid, sample.measure.sum, !origin.kernel.empty());
    }
    EXPECT_EQ(found,
              (decltype(found){
                  {1, 50, true}, {1, 250, true}, {1, 751, true}, {2, 70, true}, {3, 9, false}}));
    EXPECT_EQ(harvest.meters.at(abi::BLOCKED).measure.sum, 1130U);

    // A short drain can end before the thread's next sample.
    constexpr uint64_t kOriginOfTheLastClue = 7;
    for (const bool remembered : {true, true, true, false}) {
        harvest = {};
        row(4, abi::PART_REST, 50, "cp");
        share_out_sleep(harvest, sharing);
        ASSERT_EQ(harvest.samples.size(), 1U);
        EXPECT_EQ(harvest.samples[0].measure.sum, 50U);
        EXPECT_EQ(harvest.samples[0].origin == kOriginOfTheLastClue, remembered);
    }
}

TEST(Waits, OnlyAFileSystemsLockIsAFreeze) {
    Dictionary dictionary;
    const auto reason = [&](const std::vector<std::string>& stack, bool awaits = false) {
        return wait_reason(dictionary, {.stack = kernel_stack(dictionary, stack),
                                        .awaits_lock = awaits,
                                        .awaits_percpu_reading = awaits});
    };
    EXPECT_EQ(reason({"percpu_rwsem_wait", "__percpu_down_read", "vfs_write"}), "frozen");
    EXPECT_EQ(reason({"mnt_want_write", "chmod_common"}, true), "frozen");
    EXPECT_EQ(reason({"percpu_rwsem_wait", "cgroup_can_fork", "copy_process"}), "kernel-lock");
    EXPECT_EQ(reason({"folio_wait_bit", "filemap_get_pages", "fuse_file_read_iter"}), "fuse");
    EXPECT_EQ(reason({"a_new_function"}), "other");
    EXPECT_EQ(reason({}), "unsampled");
}

TEST(Where, AStarIsAnyTextAndAllElseIsItself) {
    for (const auto& [pattern, text, matches] :
         std::vector<std::tuple<std::string, std::string, bool>>{{"*.sst", "000012.sst", true},
                                                                 {"*.sst", "a.sst.tmp", false},
                                                                 {"a*b*b", "ab", false},
                                                                 {"a*b*b", "abb", true},
                                                                 {"ab*b", "ab", false},
                                                                 {"*", "", true},
                                                                 {"f(char*)", "f(char*)", true},
                                                                 {"[a]?", "[a]?", true},
                                                                 {"[a]?", "ax", false}})
        EXPECT_EQ((Condition{"symbol", pattern}.matches(text)), matches) << pattern << ' ' << text;
}

TEST(Titles, EndBeforeWhatCouldBeASecret) {
    for (const auto& [argument, title] : std::vector<std::pair<std::string, std::string>>{
             {"postgres: checkpointer ", "postgres: checkpointer"},
             {"postgres: 15/main: walwriter", "postgres: 15/main: walwriter"},
             {"postgres: app db 10.0.0.7(5432) SELECT", "postgres: app db"},
             {"postgres: app db web1(5432) idle", "postgres: app db"},
             {"postgres: app db ::1(5432) idle", "postgres: app db"},
             {"postgres: app db [local] idle", "postgres: app db"},
             {"mysql --password hunter2", "mysql"},
             {"worker token=hunter2", "worker"},
             {"redis-server *:6379", "redis-server"},
             {"sync https://a:b@c", "sync"},
             {"sshd: root@pts/0", "sshd:"},
             {"-bash", "-bash"},
             {"caf\xe9 -x", "caf\xe9"},
             {"/usr/bin/python3.11", "/usr/bin/python3.11"}})
        EXPECT_EQ(clean_title(argument), title);
}

TEST(Titles, AreBoundedForEachCommand) {
    Titles titles;
    Names seen;
    for (uint32_t pid = 1; pid < 200; ++pid) {
        abi::origin task{.pid = pid, .has_title = 1, .comm = "worker"};
        fmt::format_to(task.title, "job {}", pid);
        seen.insert(titles.of(task));
    }
    EXPECT_EQ(seen.size(), Titles::kMostPerCommand + 1);
    EXPECT_TRUE(seen.contains(kOther));
}

TEST(Facts, AreOfACgroupAndItsAncestorsInEitherVersion) {
    const TempDir root;
    for (const auto& [path, text] : std::map<std::string, std::string>{
             {"proc/7/cgroup", "3:cpu,cpuacct:/old\n0::/slice/db\n"},
             {"proc/stat", "cpu  1 2 3 4 5 6 7 300 0 0\n"},
             {"proc/pressure/io", "some avg10=0.00 total=12\nfull avg10=0.00 total=11\n"},
             {"proc/1/mountinfo",
              "36 35 8:1 / /my\\040data rw,noatime - ext4 /dev/sda1 rw\n1 2 0:3 / /proc rw - proc "
              "proc rw\n"},
             {"sys/block/sda/size", "8\n"},
             {"sys/block/sda/queue/scheduler", "none [bfq]\n"},
             {"sys/fs/cgroup/cpu/old/cpu.cfs_quota_us", "5000\n"},
             {"sys/fs/cgroup/slice/memory.max", "4096\n"},
             {"sys/fs/cgroup/slice/db/cpu.max", "max 100000\n"},
             {"sys/fs/cgroup/slice/db/cpu.stat", "usage_usec 1\nnr_throttled 4\n"}}) {
        std::filesystem::create_directories(std::filesystem::path(root / path).parent_path());
        std::ofstream(root / path) << text;
    }
    const Facts facts = read_facts({"7"}, root.path());
    EXPECT_EQ(facts.settings,
              (std::map<Fact, std::string>{
                  {{.name = "cgroup.cpu", .pid = "7"}, "/old"},
                  {{"cpu.cfs_quota_us", "/old"}, "5000"},
                  {{"memory.max", "/slice"}, "4096"},
                  {{.name = "queue.scheduler", .device = "sda"}, "bfq"},
                  {{.name = "mount.type", .mount = "/my data"}, "ext4"},
                  {{.name = "mount.source", .mount = "/my data"}, "/dev/sda1"},
                  {{.name = "mount.options", .mount = "/my data"}, "rw,noatime,rw"}}));
    EXPECT_EQ(facts.counters, (std::map<Fact, uint64_t>{{{"cpu.stat.nr_throttled", "/slice/db"}, 4},
                                                        {{"steal_usec"}, 3'000'000},
                                                        {{"io.pressure.some_usec"}, 12},
                                                        {{"io.pressure.full_usec"}, 11}}));
}

}  // namespace
}  // namespace iolens::test
