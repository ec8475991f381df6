#include <numbers>
#include <random>

#include <gmock/gmock.h>

#include "cli/render/alerts_text.h"
#include "daemon/alert/replay.h"
#include "daemon/config/config_file.h"
#include "daemon/export/metrics.h"
#include "daemon/naming/lock_names.h"
#include "lib/profile/table_spec.h"
#include "tests/support/shell.h"
#include "tests/unit/scenes.h"

namespace iolens::test {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

const Time kFirstMidnight = absl::FromUnixSeconds(1'800'057'600);

/// Milliseconds waited per second, by lock. A lock's class is its first word.
using Waits = std::map<std::string, double>;

Profile lock_profile(Span span, const Waits& waits) {
    Profile profile{{{span}, {{"db1", "6.1.0"}}, span.length()}};
    TableHeader header = table_named("lock").header;
    header.covered = span.length();
    Table& table = profile.add_table(header);
    for (const auto& [lock, rate] : waits) {
        const Labels labels{
            {"lock", lock}, {"class", lock.substr(0, lock.find(' '))}, {"type", "mutex"}};
        table.samples[{.labels = profile.dictionary.intern(labels)}] = {
            .count = 1,
            .sum = static_cast<uint64_t>(rate * 1e6 * absl::ToDoubleSeconds(span.length()))};
    }
    return profile;
}

class LockGrowth : public testing::Test {
  protected:
    /// Returns the alerts that fired or resolved.
    std::vector<Alert> run(int intervals, const Waits& waits) {
        std::vector<Alert> changes;
        for (; intervals > 0; --intervals, now += absl::Seconds(10)) {
            last = lock_profile({now, now + absl::Seconds(10)}, waits);
            std::ranges::move(watcher.observe(last), std::back_inserter(changes));
        }
        return changes;
    }

    Time now = kFirstMidnight;
    Profile last;
    RuleWatcher watcher{built_in_rules().front(), [this](const Rule& rule, Alert& alert) {
                            add_evidence(rule, alert, [this](Span, const Selection& selection) {
                                Profile selected;
                                merge_selected(selected, last, selection);
                                return selected;
                            });
                        }};
};

TEST_F(LockGrowth, AStepFiresIsNotLearnedAndResolvesWithHysteresis) {
    EXPECT_THAT(run(10, {{"a", 100}}), IsEmpty());
    const Time step = now;
    const std::vector<Alert> fired = run(3, {{"a", 500}});
    ASSERT_THAT(fired, SizeIs(1));
    EXPECT_EQ(span_of(fired[0]).start, step);
    EXPECT_EQ(fired[0].summary(), "Waiting for a grew from 100 ms/s to 500 ms/s");
    EXPECT_THAT(run(1000, {{"a", 500}}), IsEmpty());
    EXPECT_THAT(run(10, {{"a", 250}}), IsEmpty()) << "under the threshold, but not far";
    EXPECT_THAT(run(2, {{"a", 100}}), IsEmpty());
    EXPECT_FALSE(is_firing(run(1, {{"a", 100}}).at(0)));
}

TEST_F(LockGrowth, UnderTheHookCapWaitsThatOutlastATurnCountTowardsIt) {
    const auto interval = [&](int covered_seconds, const Waits& waits) {
        last = lock_profile({now, now + absl::Seconds(10)}, waits);
        now += absl::Seconds(10);
        last.tables[0].capped = absl::Seconds(10);
        last.tables[0].covered = absl::Seconds(covered_seconds);
        return watcher.observe(last);
    };
    run(10, {{"a", 100}});
    EXPECT_THAT(interval(40, {{"a", 2000}}), IsEmpty());
    EXPECT_THAT(interval(0, {{"a", 2000}}), IsEmpty());
    EXPECT_THAT(interval(0, {}), IsEmpty()) << "rest is not calm";
    EXPECT_EQ(interval(40, {{"a", 2000}}).at(0).after(), 500e6);
}

TEST_F(LockGrowth, ASpikeATrivialLockAndAHighStartDoNotFire) {
    EXPECT_THAT(run(20, {{"busy", 900}, {"tiny", 2}}), IsEmpty());
    EXPECT_THAT(run(2, {{"busy", 90'000}, {"tiny", 2}}), IsEmpty());
    EXPECT_THAT(run(20, {{"busy", 900}, {"tiny", 20}}), IsEmpty());
}

TEST_F(LockGrowth, ANewLockOnAThousandFilesIsOneAlert) {
    run(10, {});
    Waits waits{{"i_rwsem sda:1 /it's; hot", 2}};
    for (int inode = 2; inode <= 1000; ++inode) waits[fmt::format("i_rwsem sda:{}", inode)] = 1;
    const std::vector<Alert> fired = run(10, waits);
    ASSERT_THAT(fired, SizeIs(1));
    EXPECT_EQ(fired[0].lock(), "i_rwsem sda:1 /it's; hot");
    EXPECT_EQ(fired[0].locks(), 1000U);
}

TEST_F(LockGrowth, ALongForDoesNotLearnWhatItWaitsOn) {
    Rule patient = watcher.rule();
    patient.intervals = 30;
    watcher = RuleWatcher(patient, [](const Rule&, Alert&) {});
    run(10, {});
    EXPECT_THAT(run(30, {{"a", 900}}), SizeIs(1));
}

TEST_F(LockGrowth, OneWaitOfThreeIntervalsFiresAndResolvesOnceTheEventIsOff) {
    run(10, {});
    last = lock_profile({now, now + absl::Seconds(10)}, {{"a", 3500}});
    last.tables[0].samples.begin()->second.max = 35'000'000'000;
    EXPECT_THAT(watcher.observe(last), SizeIs(1));
    last.tables.clear();
    watcher.observe(last);
    watcher.observe(last);
    EXPECT_FALSE(is_firing(watcher.observe(last).at(0)));
}

TEST_F(LockGrowth, ANameStaysTextInTheCommand) {
    run(10, {});
    EXPECT_THAT(run(3, {{"a'$(b);", 900}}).at(0).command(),
                HasSubstr("--where 'class=a'\\''$(b);' "));
}

/// 24 locks with daily and weekly cycles, noise and spikes. Twenty of them get worse, once each.
class Month {
  public:
    static constexpr int kPlanted = 20;

    explicit Month(uint32_t seed) : random_(seed) {
        for (int i = 0; i < 24; ++i)
            locks_.push_back({.level = i % 10 == 4 ? 0 : uniform(15, 200),
                              .swing = uniform(0.2, 0.6),
                              .phase = uniform(0, 1),
                              .from = i < kPlanted ? uniform(4, i % 2 ? 21 : 28) : 99,
                              .factor = uniform(6, 15),
                              .creeps = i % 2 == 1});
    }

    Profile profile(Span span) {
        const double day =
            absl::FDivDuration(span.start + span.length() / 2 - kFirstMidnight, absl::Hours(24));
        Waits waits;
        for (size_t i = 0; i < locks_.size(); ++i) {
            const Lock& lock = locks_[i];
            double rate =
                lock.level * (1 + lock.swing * std::sin(2 * std::numbers::pi * (day + lock.phase)));
            if (static_cast<int>(day) % 7 >= 5) rate *= 0.7;
            if (day >= lock.from && day < lock.from + lock.days())
                rate = lock.creeps ? rate * std::pow(lock.factor, (day - lock.from) / lock.days())
                       : lock.level > 0 ? rate * lock.factor
                                        : 150;
            if (uniform(0, 1) < 0.002) rate *= 20;
            waits[std::to_string(i)] = rate * std::lognormal_distribution(0.0, 0.25)(random_);
        }
        return lock_profile(span, waits);
    }

    bool planted(const Alert& alert) const {
        const Lock& lock = locks_[std::stoi(alert.labels(0).value())];
        const double day = absl::FDivDuration(
            absl::FromUnixNanos(alert.fired_ns()) - kFirstMidnight, absl::Hours(24));
        return day >= lock.from && day <= lock.from + lock.days() + 0.05;
    }

  private:
    struct Lock {
        double level, swing, phase, from, factor;
        bool creeps;
        double days() const { return creeps ? 7 : 0.3; }
    };

    double uniform(double least, double most) {
        return std::uniform_real_distribution(least, most)(random_);
    }

    std::mt19937 random_;
    std::vector<Lock> locks_;
};

TEST(Replay, FindsStepsAndCreepsInAMonthOfHistory) {
    const TempDir directory;
    Month month(std::getenv("MONTH_SEED") ? std::stoi(std::getenv("MONTH_SEED")) : 1);
    const Span whole{kFirstMidnight, kFirstMidnight + absl::Hours(30 * 24)};
    {
        Store store = must(Store::open(directory.path(), 1 << 30));
        uint64_t position = 0;
        for (Time start = whole.start; start < whole.end; ++position) {
            // Older ten-minute profiles would have expired.
            const Duration length =
                whole.end - start > absl::Hours(7 * 24) ? absl::Hours(1) : absl::Minutes(10);
            ASSERT_EQ(store.append(month.profile({start, start + length}), position + 1,
                                   {1, position + 1}),
                      Status());
            ASSERT_EQ(store.tidy(), Status());
            start += length;
        }
    }
    const auto timeline = std::make_shared<Timeline>();
    const auto history = must(History::open({directory.path()}, timeline, [](Profile&) {}));
    std::set<std::string> found;
    int wrong = 0;
    const std::vector<Alert> alerts = must(
        replay({built_in_rules().front()}, {*timeline, history.get()}, whole, [] { return true; }));
    for (const Alert& alert : alerts) {
        if (month.planted(alert))
            found.insert(alert.labels(0).value());
        else
            ++wrong;
    }
    fmt::print("found {} of {} with {} alerts, {} of them false\n", found.size(), Month::kPlanted,
               alerts.size(), wrong);
    EXPECT_GE(found.size(), Month::kPlanted - 1);
    EXPECT_LE(wrong, 1);
}

TEST(Rules, ABuiltInOneCanBeChangedAndANewOneIsRead) {
    const std::vector<Rule> rules =
        must(parse_rules("[[rule]]\nname = 'lock-growth'\nabove = '1s/s'\n"
                         "[[rule]]\nname = 'wal'\nevent = 'block'\nwhere = 'op=write'\nby = "
                         "['device']\nstatistic = 'p99'\nabove = '2ms'\nfor = 6\n",
                         "f"));
    EXPECT_EQ(rules.at(0).above, 1e9);
    EXPECT_EQ(rules.at(0).growth, 3);
    EXPECT_EQ(rules.at(1).above, 2e6);
    EXPECT_EQ(rules.at(1).intervals, 6U);
}

TEST(Rules, AMistakeNamesItsLine) {
    const std::pair<const char*, const char*> mistakes[] = {
        {"abve = '1ms'", "f:4: a rule has no key 'abve'; the nearest is 'above'"},
        {"above = 5", "f:4: above: '5' is not a time per second"},
        {"by = ['lock']\ngrowth = 2", "f:4: by: 'lock' is not a key of block"},
        {"where = ['device']\ngrowth = 2", "f:4: where: 'device' is not LABEL=VALUE"},
        {"statistic = 'p95'\ngrowth = 2", "f:4: statistic: 'p95' is not one of total,"},
        {"statistic = 'count'\nabove = '5ms'", "f:5: above: '5ms' is not a number"},
        {"growth = 0.5", "f:4: growth: '0.5' is not a number from 1.1"},
        {"for = 3", "f:1: a needs above, growth or both"},
        {"growth = 2\n[[rule]]\nname = 'a'\nevent = 'lock'\ngrowth = 2",
         "f:5: there is already a rule called a"}};
    for (const auto& [lines, complaint] : mistakes)
        EXPECT_THAT(
            message(parse_rules(std::string("[[rule]]\nname = 'a'\nevent = 'block'\n") + lines, "f")
                        .status()),
            HasSubstr(complaint));
}

TEST(Metrics, LabelSetsAreBoundedAndNoTimeIsLost) {
    Waits waits;
    for (size_t i = 0; i < Metrics::kMostSeries + 7; ++i) waits[fmt::format("\"{}\xff", i)] = 1000;
    Metrics metrics;
    metrics.add(lock_profile({kFirstMidnight, kFirstMidnight + absl::Seconds(1)}, waits));
    EXPECT_THAT(
        metrics.text({}),
        HasSubstr("iolens_lock_class_wait_seconds_total{class=\"[other]\",type=\"[other]\"} 7\n"));
    EXPECT_THAT(metrics.text({}), HasSubstr("{class=\"\\\"1\ufffd\",type=\"mutex\"} 1\n"));
}

TEST(LockNames, AreBoundedAndMakeRoomAgain) {
    InstanceNames names;
    for (size_t i = 0; i < InstanceNames::kMost; ++i)
        names.name("i_rwsem", std::to_string(i), absl::Seconds(1));
    EXPECT_EQ(names.name("i_rwsem", "new", absl::Seconds(2)), "i_rwsem [other]");
    EXPECT_EQ(names.name("i_rwsem", "7", absl::Seconds(2)), "i_rwsem 7");
    EXPECT_EQ(names.name("i_rwsem", "new", absl::Minutes(2)), "i_rwsem new");
}

TEST(LockNames, AFileIsPlacedOnItsDmName) {
    const TempDir root;
    sh("cd " + root.path() + "; mkdir -p sys/block/dm-3/dm; echo vg-data >sys/block/dm-3/dm/name");
    EXPECT_EQ(LockPlaces(root.path()).describe({.disk = "dm-3"}, 12, "/pg/wal", {}),
              "vg-data:12 /pg/wal");
}

TEST(Metrics, DevicesThatAreGoneMakeRoomAndAreForgotten) {
    Metrics metrics;
    Time now = kFirstMidnight;
    const auto pass = [&](Duration length, const Waits& waits) {
        metrics.add(lock_profile({now, now + length}, waits));
        now += length;
        return metrics.text({});
    };
    Waits gone{{"steady", 1}};
    while (gone.size() < Metrics::kMostSeries) gone[std::to_string(gone.size())] = 1;
    pass(absl::Seconds(10), gone);
    const std::string later = pass(absl::Minutes(2), {{"new", 1000}, {"steady", 1}});
    EXPECT_THAT(later, HasSubstr("{class=\"new\",type=\"mutex\"} 120\n"));
    EXPECT_THAT(later, HasSubstr("waits_total{class=\"steady\",type=\"mutex\"} 2\n"));
    EXPECT_THAT(later, testing::Not(HasSubstr("[other]")));
    EXPECT_THAT(pass(absl::Hours(25), {}), testing::Not(HasSubstr("class=")));
}

TEST(Evidence, SaysWhetherTheDevicesOwnLoadGrewInRequestsOrInBytes) {
    const auto evidence = [](double iops, uint64_t bytes, double iops_elsewhere) {
        Alert alert;
        v1::Label& label = *alert.add_labels();
        label.set_name("device");
        label.set_value("sda");
        alert.set_since_ns(absl::ToUnixNanos(kFirstMidnight));
        add_evidence(built_in_rules().at(1), alert, [&](Span span, const Selection&) {
            const bool then = span.start >= kFirstMidnight;
            MadeUp host;
            host.add("block", "", {{"device", "sda"}, {"op", "write"}}, then ? iops : 100, 1e6);
            host.profile.tables[1].totals.begin()->second.bytes = then ? 10 * bytes : 10 << 20;
            host.add("block", "", {{"device", "sdb"}, {"op", "read"}},
                     then ? iops_elsewhere : 50'000, 1e5);
            return std::move(host.profile);
        });
        EXPECT_EQ(alert.iops_before(), 50'100);
        EXPECT_EQ(alert.iops_after(), iops + iops_elsewhere);
        return alert_text(alert);
    };
    EXPECT_THAT(evidence(2000, 1 << 20, 50'000), HasSubstr("grew too"));
    EXPECT_THAT(evidence(100, 80 << 20, 50'000), HasSubstr("grew too"));
    EXPECT_THAT(evidence(100, 1 << 20, 200'000), HasSubstr("did not grow"));
}

}  // namespace
}  // namespace iolens::test
