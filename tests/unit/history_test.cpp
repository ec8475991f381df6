#include <fstream>

#include <gmock/gmock.h>

#include "daemon/store/archive.h"
#include "lib/base/file.h"
#include "lib/profile/fold.h"
#include "lib/profile/merge.h"
#include "lib/query/report.h"
#include "tests/support/shell.h"
#include "tests/unit/sample_profile.h"

namespace iolens::test {
namespace {

using Grain = Timeline::Grain;
using testing::HasSubstr;

constexpr int64_t kMidnight = 1'800'057'600;
constexpr int64_t kHour = 3600;
const Span kAllTime{absl::UnixEpoch(), absl::FromUnixSeconds(4'000'000'000)};

Span seconds(int64_t start, int64_t end) {
    return {absl::FromUnixSeconds(kMidnight + start), absl::FromUnixSeconds(kMidnight + end)};
}

/// One request in each second of it.
Profile interval(int64_t start, int64_t length = 10) {
    Profile profile = empty_block_profile();
    profile.coverage.spans = {seconds(start, start + length)};
    profile.coverage.resolution = profile.tables[0].covered = absl::Seconds(length);
    add_total(profile, "sda", 1000);
    profile.tables[0].totals.begin()->second.count = length;
    add_sample(profile, "main;k:submit", 1000);
    return profile;
}

uint64_t requests(const Profile& profile) {
    uint64_t count = 0;
    for (const Table& table : profile.tables)
        for (const auto& [key, measure] : table.totals) count += measure.count;
    return count;
}

void append(Store& store, Profile profile) {
    const auto number = static_cast<uint64_t>(store.tiers().last_number() + 1);
    ASSERT_EQ(store.append(std::move(profile), number, {1, number}), Status());
    ASSERT_EQ(store.tidy(), Status());
}

Profile read(Store& store, Span span) {
    Profile result;
    const Excerpt excerpt =
        must(store.read(store.tiers().plan(span, absl::InfiniteDuration()).entries));
    EXPECT_EQ(must(excerpt.decode({}, [&](Span) -> Profile& { return result; })).size(), 0U);
    return result;
}

class Stored : public testing::Test {
  protected:
    Store open(int64_t limit = 1 << 30) const { return must(Store::open(directory.path(), limit)); }

    /// A daemon's worth of parts.
    struct Run {
        std::shared_ptr<Timeline> timeline;
        std::unique_ptr<History> history;
        Archive archive{*timeline, history.get()};

        void add(const Profile& slice, bool ends_interval = true) const {
            timeline->add(slice, ends_interval);
            history->catch_up();
            await("the backlog to be written", [&] { return history->state().backlog == 0; });
        }
        Profile all() const {
            return std::move(must(archive.query(kAllTime, {}, 1, SIZE_MAX)).steps.at(0));
        }
    };

    Run start(size_t memory = 1 << 20) const {
        auto timeline = std::make_shared<Timeline>(memory);
        return {timeline, must(History::open({directory.path()}, timeline, [](Profile&) {}))};
    }

    TempDir directory;
    std::string file = directory / Store::kFileName;
};

TEST_F(Stored, RollUpsEqualTheMergeOfTheirIntervalsAcrossReopening) {
    std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
    Profile expected;
    for (int64_t start = 0; start < 2 * kHour;) {
        Store store = open();
        for (int i = 0; i < 50; ++i, start += 30) {
            Profile profile = random_profile(random, 5);
            profile.coverage.spans = {seconds(start, start + 30)};
            merge(expected, profile);
            append(store, std::move(profile));
        }
    }
    Store store = open();
    EXPECT_EQ(store.tiers().plan(kAllTime, absl::InfiniteDuration()).entries.size(), 2U + 5U)
        << "hours and minutes";
    expected.coverage.resolution = absl::Hours(1);
    EXPECT_EQ(contents(read(store, kAllTime)), contents(expected));
    EXPECT_EQ(read(store, seconds(90, kHour + 150)).coverage.spans,
              std::vector{seconds(90, kHour + 150)});
}

TEST_F(Stored, OldDetailExpiresAndItsTotalsStay) {
    Store store = open();
    for (int64_t start = 0; start < 200 * kHour; start += 1200)
        append(store, interval(start, 1200));
    EXPECT_EQ(store.tiers()[0].size(), 6U * 3);
    EXPECT_EQ(store.tiers()[1].size(), 48U * 3);
    EXPECT_EQ(store.tiers()[2].size(), 7U * 24 * 3);
    EXPECT_EQ(requests(read(store, kAllTime)), 200U * kHour);

    const Profile old = read(store, seconds(kHour + 10, kHour + 20));
    EXPECT_EQ(old.coverage.extent(), seconds(kHour, 2 * kHour));
    EXPECT_EQ(old.coverage.resolution, absl::Hours(1));
}

TEST_F(Stored, ClockStepsNeitherLoseNorDoubleAnInterval) {
    Store store = open();
    uint64_t written = 0;
    for (const int64_t start : {kHour, kHour + 30, int64_t{0}, kHour * 24 * 3650, kHour,
                                -400 * (24 * kHour), kHour + 5}) {
        for (int64_t i = 0; i < 20; ++i, written += 10) append(store, interval(start + 10 * i));
        ASSERT_EQ(requests(read(store, kAllTime)), written);
    }
    EXPECT_EQ(requests(read(store, seconds(0, 100))), 100U);
}

TEST_F(Stored, AStackIsStoredOnceAndNotPerInterval) {
    Store store = open();
    for (int64_t start = 0; start < 50; start += 10) append(store, interval(start));
    const Excerpt excerpt = must(store.read(store.tiers().plan(kAllTime, {}).entries));
    EXPECT_EQ(excerpt.profiles.size(), 5U);
    EXPECT_EQ(excerpt.dictionaries.size(), 1U);
    EXPECT_EQ(excerpt.dictionaries.begin()->second.size(), 1U);
}

TEST_F(Stored, TheSizeLimitIsNeverPassedAndCostsDetailFirst) {
    std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
    const auto size = [&] { return std::stoll(sh("cat " + directory / "* | wc -c")); };
    int64_t end = 0;
    for (const int64_t limit : {2 * HistoryOptions::kLeastLimit, HistoryOptions::kLeastLimit}) {
        Store store = open(limit);
        ASSERT_LE(size(), limit);
        for (int i = 0; i < 60; ++i, end += 30) {
            Profile profile = interval(end, 30);
            std::string noise(200'000 + random() % 200'000, '\0');
            for (char& byte : noise) byte = static_cast<char>(random());
            add_sample(profile, "main", 1, {{"comm", noise}});
            append(store, std::move(profile));
            ASSERT_LE(size(), limit) << "after interval " << i;
        }
        EXPECT_GT(size(), limit / 2);
        EXPECT_LT(store.tiers()[0].size(), 60U);
        EXPECT_EQ(read(store, kAllTime).coverage.extent().end, seconds(0, end).end);
    }
}

TEST_F(Stored, ADamagedStoreIsSetAside) {
    start().add(interval(0));
    sh("dd if=/dev/urandom bs=512 count=8 conv=notrunc of=" + file);
    const std::string damaged = must(read_file(file));

    const Run run = start();
    run.add(interval(10));
    EXPECT_EQ(must(read_file(run.history->state().set_aside)), damaged);
    EXPECT_EQ(run.history->state().durable_until, seconds(0, 20).end);
}

TEST_F(Stored, ADamagedProfileIsAGapAndAWarning) {
    for (const int64_t begin : {0, 10, 20}) start().add(interval(begin));
    {
        Database database = must(Database::open(file));
        database.checkpoint_on_close(true);
        ASSERT_EQ(database.run("UPDATE profiles SET data = x'00' WHERE first = 2"), Status());
    }
    const Archive::Answer answer = must(start().archive.query(kAllTime, {}, 1, SIZE_MAX));
    EXPECT_EQ(answer.steps.at(0).coverage.gaps(), std::vector{seconds(10, 20)});
    EXPECT_THAT(answer.warnings, testing::ElementsAre(HasSubstr("damaged")));
}

/// As the daemon has them: each ends a moment after its boundary.
Profile late_interval(int64_t start, int64_t length = 10) {
    Profile profile = interval(start, length);
    for (const auto edge : {&Span::start, &Span::end})
        profile.coverage.spans[0].*edge += absl::Microseconds(3417);
    return profile;
}

TEST_F(Stored, RoundTimesTakeNoExtraProfileInAnyTier) {
    {
        Store store = open();
        ASSERT_EQ(store.put_alert({7, seconds(101, 119), "evidence"}), Status());
        for (int64_t start = 0; start < 300; start += 10) append(store, late_interval(start));
        for (int64_t start = kHour; start < 9 * kHour; start += 600)
            append(store, late_interval(start, 600));
    }
    const Run run = start();
    for (const int64_t start : {0, 10, 20}) run.add(late_interval(10 * kHour + start));
    const auto requests_in = [&](Span span) {
        return requests(must(run.archive.query(span, {}, 1, SIZE_MAX)).steps.at(0));
    };
    const Span recent = seconds(10 * kHour + 10, 10 * kHour + 20);
    EXPECT_EQ(requests_in(recent), 10U);
    EXPECT_EQ(run.timeline->intervals(recent).size(), 1U);
    EXPECT_EQ(requests_in({recent.start + absl::Milliseconds(3), recent.end}), 10U)
        << "as JSON prints it";
    EXPECT_EQ(requests_in({recent.start - absl::Seconds(1), recent.end}), 20U);
    EXPECT_EQ(requests_in(seconds(180, 240)), 60U) << "a minute";
    EXPECT_EQ(requests_in(seconds(100, 120)), 20U) << "an alert's intervals";
    EXPECT_EQ(requests_in(seconds(2 * kHour, 3 * kHour)), 3600U);
}

class Damaged : public Stored {
  protected:
    /// Two minutes and their intervals.
    Damaged() {
        Store store = open();
        for (int64_t start = 0; start < 120; start += 10) append(store, interval(start));
    }

    void flip_a_bit_in_the_dictionary_of(int tier) const {
        Database database = must(Database::open(file));
        database.checkpoint_on_close(true);
        const int64_t chunk = must(database.integer(
            fmt::format("SELECT min(dictionary) << 20 FROM profiles WHERE tier = {}", tier)));
        std::string data;
        ASSERT_EQ(database.run("SELECT data FROM dictionary_chunks WHERE id = ?", {chunk},
                               [&](const Database::Row& row) { data = row.blob(0); }),
                  Status());
        data[data.size() / 2] ^= 4;
        ASSERT_EQ(database.run("UPDATE dictionary_chunks SET data = ? WHERE id = ?", {data, chunk}),
                  Status());
    }
};

TEST_F(Damaged, FinerProfilesStandInForAMinuteAlsoWhenItIsRolledUp) {
    flip_a_bit_in_the_dictionary_of(1);
    {
        const Run run = start();
        EXPECT_EQ(requests(run.all()), 120U);
        EXPECT_EQ(run.history->state().damaged, 2U);
        EXPECT_EQ(requests(must(run.history->profile_of(must(run.history->roll_ups()).at(0)))),
                  60U);
    }
    Store store = open();
    append(store, interval(120, 480));
    EXPECT_EQ(store.tiers()[2].size(), 1U);
    EXPECT_EQ(requests(read(store, kAllTime)), 600U);
}

TEST_F(Damaged, AMinuteStandsInForItsIntervals) {
    flip_a_bit_in_the_dictionary_of(0);
    const Archive::Answer answer = must(start().archive.query(seconds(10, 20), {}, 1, SIZE_MAX));
    EXPECT_EQ(answer.steps.at(0).coverage.spans, std::vector{seconds(0, 60)});
    EXPECT_EQ(requests(answer.steps.at(0)), 60U);
}

TEST_F(Damaged, WhatNoTierHasIsAGapEvenAtTheStart) {
    for (const int tier : {0, 1}) flip_a_bit_in_the_dictionary_of(tier);
    const Run run = start();
    run.add(interval(120));
    const Archive::Answer answer = must(run.archive.query(seconds(0, 130), {}, 1, SIZE_MAX));
    EXPECT_EQ(requests(answer.steps.at(0)), 10U);
    EXPECT_EQ(answer.steps.at(0).tables.at(0).covered, absl::Seconds(10));
    EXPECT_EQ(answer.steps.at(0).coverage.gaps(), std::vector{seconds(0, 120)});
    EXPECT_THAT(answer.warnings, testing::ElementsAre(HasSubstr("damaged")));
}

TEST_F(Damaged, AFileThatIsCutUnderTheDaemonIsNotCalledDurable) {
    {
        const Run run = start();
        run.add(interval(120));
        sh("truncate -s 0 " + file);
        run.add(interval(130));
        await("both to be written",
              [&] { return run.history->state().durable_until == seconds(0, 140).end; });
        EXPECT_EQ(run.history->state().oldest, seconds(120, 0).start);
        EXPECT_THAT(run.history->state().mishap, HasSubstr("it was cut"));
        EXPECT_THAT(must(run.archive.query(kAllTime, {}, 1, SIZE_MAX)).warnings,
                    testing::ElementsAre(HasSubstr("may be missing")));
    }
    EXPECT_EQ(requests(start().all()), 20U);
}

TEST_F(Damaged, ALogThatIsCutIsWrittenAgainFromMemory) {
    {
        const Run run = start();
        run.add(interval(120));
        sh("truncate -s 0 " + file + "-wal");
        run.add(interval(130));
    }
    EXPECT_EQ(requests(start().all()), 140U);
}

TEST_F(Stored, ANewerFormatIsRefusedUntouched) {
    start().add(interval(0));
    sh("printf c | dd bs=1 seek=63 conv=notrunc of=" + file);
    const std::string listing = "cd " + directory.path() + "; ls -l --full-time; md5sum *";
    const std::string before = sh(listing);
    EXPECT_THAT([&] { start(); },
                testing::ThrowsMessage<std::runtime_error>(HasSubstr("format 99")));
    EXPECT_EQ(sh(listing), before);
}

TEST_F(Stored, AFileThatIsRemovedIsMadeAgain) {
    {
        const Run run = start();
        run.add(interval(0));
        sh("rm " + directory / "*");
        run.add(interval(10));
    }
    EXPECT_EQ(requests(start().all()), 20U);
}

TEST_F(Stored, ASecondDaemonIsRefused) {
    const Run first = start();
    EXPECT_THAT([&] { start(); },
                testing::ThrowsMessage<std::runtime_error>(HasSubstr("another iolensd")));
}

TEST_F(Stored, AQueryJoinsDiskAndMemoryWithEachIntervalOnce) {
    start().add(interval(0));
    const Run run = start();
    run.add(interval(10));
    run.timeline->add(interval(20), true);   // not written yet
    run.timeline->add(interval(30), false);  // open
    EXPECT_EQ(requests(run.all()), 40U);
    EXPECT_EQ(must(run.archive.query(kAllTime, {}, 64, SIZE_MAX)).steps.size(), 4U);
    EXPECT_EQ(run.archive.query(kAllTime, {}, 1, 1).status().code(), Code::kResourceExhausted);
}

TEST_F(Stored, AWatcherResumesAcrossRestartsAndPastTheEndOfMemory) {
    Cursor cursor;
    int64_t end = 0;
    for (int restart = 0; restart < 2; ++restart) {
        const Run run = start();
        for (int i = 0; i < 2; ++i, end += 10) run.add(interval(end));
        if (restart == 0) cursor = {run.timeline->cursor().run, 1};
    }
    const Run run = start(1);
    for (int i = 0; i < 3; ++i, end += 10) run.add(interval(end));

    for (const Grain grain : {Grain::kInterval, Grain::kSlice}) {
        Cursor place = cursor;
        Profile seen;
        while (const PiecePtr piece = run.archive.next(grain, place, {}))
            merge(seen, *must(piece->open()));
        EXPECT_EQ(seen.coverage.spans, std::vector{seconds(10, end)});
        EXPECT_EQ(requests(seen), static_cast<uint64_t>(end - 10));
    }
}

TEST(Timeline, MemoryIsBoundedAndASlowReaderFindsAGap) {
    Timeline timeline(2000);
    for (int64_t i = 0; i < 200; ++i) timeline.add(interval(10 * i), i % 2 == 1);
    EXPECT_LT(timeline.intervals(kAllTime).size(), 25U);
    EXPECT_GT(timeline.next(Grain::kInterval, 0)->first, 150U);
    EXPECT_EQ(timeline.next(Grain::kInterval, 200), nullptr);
}

TEST(Fold, KeepsEveryTotalAndTheHeaviestStacks) {
    std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
    Profile profile = random_profile(random, 300);
    add_sample(profile, "main;heavy", 1ULL << 40);
    const auto by = [&](std::vector<std::string> keys) {
        return must(make_report(profile, {.keys = std::move(keys)}));
    };
    const Report before = by({"comm", "device"});
    fold_rare_rows(profile, 20);

    EXPECT_LE(profile.tables[0].samples.size(), 40U);
    const Report after = by({"comm", "device"});
    ASSERT_EQ(after.rows.size(), before.rows.size());
    for (size_t i = 0; i < before.rows.size(); ++i)
        EXPECT_TRUE(after.rows[i].self == before.rows[i].self);
    Names symbols;
    for (const ReportRow& row : by({"symbol"}).rows) symbols.insert(row.keys[0]);
    EXPECT_THAT(symbols, testing::IsSupersetOf({"heavy", "[other]"}));
}

TEST(Fold, KeepsKindsAndThrottlesApartAndForgetsWhatItFolded) {
    Profile profile = empty_block_profile();
    profile.tables[0].labels = {"by", "kind", "comm"};
    for (int row = 0; row < 20'000; ++row) {
        add_sample(profile, fmt::format("main;f{}", row), 1,
                   {{"comm", std::to_string(row)},
                    {"kind", row % 4 ? "user" : "kernel"},
                    {"by", row % 2 ? "wbt" : "limit"}});
        if (row % 100 == 99) fold_rare_rows(profile, 50);
    }
    EXPECT_LE(profile.row_count(), 53U);
    EXPECT_LT(profile.dictionary.stacks.size(), 300U);
    std::vector<std::string> rows;
    for (const ReportRow& row :
         must(make_report(profile, ReportSpec::flat("", {}, {"kind", "by"}))).rows)
        rows.push_back(fmt::format("{} {}", fmt::join(row.keys, " "), row.self.count));
    EXPECT_THAT(rows, testing::UnorderedElementsAre("user wbt 10000", "user limit 5000",
                                                    "kernel limit 5000"));
}

TEST_F(Stored, AnAlertsIntervalsOutliveTheirTierAndThenGoWithTheirHour) {
    {
        Store store = open();
        ASSERT_EQ(store.put_alert({7, seconds(95, 125), "evidence"}), Status());
        for (int64_t start = 0; start < 300; start += 10) append(store, interval(start));
        for (int64_t start = kHour; start < 60 * kHour; start += kHour)
            append(store, interval(start, kHour));
    }
    Store store = open();
    EXPECT_THAT(must(store.alerts()), testing::ElementsAre("evidence"));
    EXPECT_EQ(read(store, seconds(100, 120)).coverage.resolution, absl::Seconds(10));
    EXPECT_EQ(requests(read(store, seconds(100, 120))), 20U);
    EXPECT_EQ(requests(read(store, seconds(100, 200))), 300U) << "part of it was not kept";
    EXPECT_EQ(requests(read(store, kAllTime)), 300U + 59 * kHour);

    for (int64_t start = 72 * kHour; start < 24 * kHour * 40; start += 24 * kHour)
        append(store, interval(start, 24 * kHour));
    EXPECT_TRUE(store.tiers()[Tiers::kKept].empty());
}

/// The files are from a release: tests/fixtures/README.md says how they were made.
TEST_F(Stored, Format1IsMigratedAndTakesMore) {
    std::filesystem::copy(SOURCE_DIR "/tests/fixtures/format1/history.db", file);
    uint64_t before = 0;
    {
        Store store = open();
        before = requests(read(store, kAllTime));
        append(store, interval(0));
        ASSERT_EQ(store.put_alert({1, seconds(0, 10), "evidence"}), Status());
    }
    Store store = open();
    EXPECT_EQ(requests(read(store, kAllTime)), before + 10);
    EXPECT_EQ(must(store.alerts()).size(), 1U);
}

TEST_F(Stored, Format2Opens) {
    std::filesystem::copy(SOURCE_DIR "/tests/fixtures/format2/history.db", file);
    Store store = open();
    const ReportSpec spec{"block", {{"device", "nullb0"}, {"op", "read"}}, {"device"}};
    EXPECT_EQ(must(make_report(read(store, kAllTime), spec)).total.count, 2000U);
    EXPECT_FALSE(store.tiers().finest_roll_ups().empty());
    EXPECT_EQ(must(store.alerts()).size(), 1U);
}

TEST_F(Stored, Format1Opens) {
    const std::string fixtures = SOURCE_DIR "/tests/fixtures/format1/";
    std::filesystem::copy(fixtures + Store::kFileName, file);
    const Profile history = start().all();
    const Profile recording = must(from_recording(must(read_file(fixtures + "fio.iolens"))));
    for (const auto& [profile, reads] :
         {std::pair(&history, 3000U), std::pair(&recording, 1000U)}) {
        ReportSpec spec{"block", {{"device", "nullb0"}, {"op", "read"}}, {"device"}};
        const Report exact = must(make_report(*profile, spec));
        EXPECT_TRUE(exact.exact());
        EXPECT_EQ(exact.total.count, reads);
        EXPECT_EQ(exact.total.bytes, reads * 4096);
        EXPECT_NEAR(static_cast<double>(exact.total.quantile(0.5)), 5e6, 1e6);
        spec.where.insert(spec.where.end(), {{"comm", "fio"}, {"symbol", "blkdev_read_iter"}});
        EXPECT_EQ(must(make_report(*profile, spec)).total.count, reads);
    }
    EXPECT_EQ(history.coverage.gaps().size(), 1U);
    EXPECT_GT(history.coverage.resolution, absl::Seconds(2)) << "a roll-up was read";
}

}  // namespace
}  // namespace iolens::test
