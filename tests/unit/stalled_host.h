// A made-up host whose threads account for all their time, and the stalls that several tests share.
#pragma once

#include <gmock/gmock.h>

#include "lib/base/time.h"
#include "lib/diagnose/diagnose.h"
#include "tests/support/shell.h"
#include "tests/unit/sample_profile.h"
#include "tests/unit/scenes.h"

namespace iolens::test {

inline const std::map<std::string, std::string> kPids = {
    {"db", "10"},        {"flusher", "10"},     {"backup", "20"},     {"server", "30"},
    {"jbd2/sda-8", "5"}, {"kworker/u8:1", "6"}, {"kworker/u8:2", "7"}};

inline Labels of(const std::string& thread, Labels labels = {}) {
    const std::string& pid = kPids.at(thread);
    labels.insert(labels.end(), {{"comm", thread},
                                 {"pid", pid},
                                 {"tid", thread == "flusher" ? "11" : pid},
                                 {"kind", pid.size() == 1 ? "kernel" : "user"},
                                 {"cgroup", pid == "10" ? "/db" : "/"}});
    return labels;
}

/// Threads are idle for all the time that they do nothing else.
class StalledHost : public MadeUp {
  public:
    using MadeUp::MadeUp;

    StalledHost& spends(const std::string& thread, const std::string& state,
                        const std::string& wait, double per_second, double each_ms,
                        Labels labels = {}, const std::string& stack = "main") {
        labels.insert(labels.end(), {{"state", state}, {"wait", wait}});
        add("wall", stack, of(thread, labels), per_second, each_ms * 1e6);
        busy_[thread] += per_second * each_ms;
        return *this;
    }
    StalledHost& works(const std::string& thread, double ms) {
        return spends(thread, "running", "running", 1, ms);
    }
    StalledHost& waits(const std::string& thread, const std::string& wait, double per_second,
                       double each_ms, Labels labels = {}) {
        return spends(thread, "blocked", wait, per_second, each_ms, std::move(labels));
    }
    StalledHost& hangs(const std::string& thread, const std::string& wait, Labels labels) {
        waits(thread, wait, 0.1, 10'000, labels);
        labels.insert(labels.end(),
                      {{"wait", wait}, {"since", format_rfc3339(profile.coverage.extent().start)}});
        add("wall.stuck", "main", of(thread, labels), 0.1, 10e9);
        return *this;
    }
    StalledHost& sends(const std::string& thread, const std::string& op, double per_second,
                       double each_ms, double bytes, Labels labels = {}) {
        labels.insert(labels.end(), {{"device", "sda"}, {"op", op}, {"mount", "/srv"}});
        add("block", "main", of(thread, labels), per_second, each_ms * 1e6, bytes);
        return *this;
    }
    StalledHost& has(const std::string& fact, const std::string& value, Labels labels) {
        labels.insert(labels.end(), {{"fact", fact}, {"value", value}});
        add("fact.setting", "", labels, 1, 1e9);
        return *this;
    }
    Profile done() {
        for (const auto& [thread, ms] : std::map(busy_))
            if (ms < 1000)
                spends(thread, "idle", "poll", 1, 1000 - ms, {{"syscall", "epoll_wait"}});
        return std::move(profile);
    }

  private:
    std::map<std::string, double> busy_;
};

inline Diagnosis explain(const Profile& now, const std::optional<Profile>& before = std::nullopt) {
    return must(
        diagnose({&now, 1}, {before ? &*before : nullptr, before ? 1U : 0U}, {{"pid", "10"}}));
}

inline auto is(const std::string& cause, const std::string& culprit = "") {
    return testing::AllOf(testing::Field("cause", &Finding::cause, cause),
                          testing::Field("culprit", &Finding::culprit, culprit));
}

inline Profile lone_reader(double per_second, double each_ms, double bytes = 4096) {
    return StalledHost()
        .works("db", per_second / 100)
        .waits("db", "direct-io", per_second, each_ms, {{"syscall", "pread64"}, {"mount", "/srv"}})
        .sends("db", "read", per_second, each_ms, bytes)
        .done();
}

inline const Labels kWal = {{"syscall", "fdatasync"}, {"file", "/srv/wal"}, {"mount", "/srv"}};

/// It commits through the journal's thread, which waits for the disk.
inline StalledHost committing(double per_second, double each_ms, Time start = kStart) {
    Labels woken = kWal;
    woken.insert(woken.end(), {{"waker", "jbd2/sda-8"}, {"waker_tid", "5"}});
    StalledHost host(start);
    host.works("db", per_second / 10)
        .waits("db", "journal", per_second, each_ms, woken)
        .waits("jbd2/sda-8", "journal", per_second, each_ms, {{"device", "sda"}})
        .sends("jbd2/sda-8", "write", per_second, each_ms, 8192, {{"file", "[journal]"}});
    return host;
}

inline StalledHost flooded(Time start = kStart) {
    StalledHost host = committing(8, 100, start);
    host.waits("backup", "wbt", 80, 10, {{"syscall", "fsync"}, {"mount", "/srv"}})
        .sends("kworker/u8:1", "write", 80, 100, 1 << 20,
               {{"file", "/srv/dump"}, {"dirtier", "backup"}, {"dirtier_pid", "20"}});
    return host;
}

/// Its reads take 900 ms a second, beside a process that keeps a CPU busy.
struct ThroughAWorker {
    double each_ms = 4;
    double starved_ms = 850;
    Labels woken = {{"waker", "db"}, {"waker_tid", "10"}};
    std::string device = "loop0";
    std::string level;
    Time start = kStart;

    StalledHost host() const {
        const double per_second = 900 / each_ms;
        StalledHost host(start);
        host.add("block", "main", of("db", {{"device", device}, {"level", level}, {"op", "read"}}),
                 per_second, each_ms * 1e6, 4096);
        host.works("db", per_second / 100)
            .waits("db", "direct-io", per_second, each_ms, {{"device", device}})
            .works("backup", 1000)
            .spends("kworker/u8:1", "runnable", "cpu", 1, starved_ms)
            .spends("kworker/u8:1", "idle", "work", 1, 1000 - starved_ms, woken);
        return host;
    }
    Profile calm() const { return ThroughAWorker{0.1, 10, woken, device, level}.host().done(); }
};

}  // namespace iolens::test
