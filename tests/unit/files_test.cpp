#include "lib/query/files.h"

#include <gmock/gmock.h>

#include "cli/render/files_text.h"
#include "daemon/naming/file_names.h"
#include "daemon/store/store.h"
#include "lib/profile/files.h"
#include "lib/profile/slowest.h"
#include "tests/support/shell.h"
#include "tests/unit/golden.h"
#include "tests/unit/sample_profile.h"
#include "tests/unit/scenes.h"

namespace iolens::test {
namespace {

using namespace std::string_view_literals;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;

abi::file_name name_of(abi::file_kind kind, std::string_view names, uint64_t inode = 12) {
    abi::file_name name{.inode = inode,
                        .device = 254 << 20 | 3,
                        .type = "xfs",
                        .used = static_cast<uint16_t>(names.size()),
                        .kind = static_cast<uint8_t>(kind),
                        .whole = 1};
    names.copy(name.names, names.size());
    return name;
}

TEST(FileNames, WhatAWorkerMeetsIsPlacedAsItsProcessSawItOrElseAsTheHostDoes) {
    const TempDir root;
    sh(fmt::format(R"(cd {}; mkdir -p proc/self
        printf '%s - xfs /dev/dm-3 rw\n' '1 0 254:3 /other /x rw' '2 0 254:3 /@db /my\040data rw' >proc/self/mountinfo)",
                   root.path()));
    FileNames files(root.path());
    abi::file_name within = name_of(abi::FILE_WITHIN, "wal\0pg\0@db\0"sv);
    EXPECT_EQ(files.of(within).path, "/my data/pg/wal");
    EXPECT_EQ(files.of(within).mount, "/my data");
    EXPECT_EQ(files.of(name_of(abi::FILE_WITHIN, "wal\0@dbx\0"sv)).path, ".../@dbx/wal");
    EXPECT_EQ(files.of(name_of(abi::FILE_SYSTEM_OWN, "")).path, "[metadata]");

    abi::file_name seen = name_of(abi::FILE_AS_SEEN, "wal\0data\0srv\0"sv);
    seen.mount_at = 4;
    files.learn(seen);
    EXPECT_EQ(files.of(within).path, "/srv/data/wal");
    EXPECT_EQ(files.of(within).mount, "/srv/data");
    EXPECT_EQ(files.of(name_of(abi::FILE_WITHIN, "new\0@db\0"sv)).path, "/my data/new")
        << "the inode was reused";
    for (const int minutes : {1, 2}) files.advance(absl::Minutes(minutes));
    EXPECT_EQ(files.of(within).path, "/my data/pg/wal");
    within.whole = 0;
    EXPECT_EQ(files.of(within).path, ".../@db/pg/wal");
}

Labels on_file(const std::string& file, Labels labels) {
    labels.insert(labels.end(),
                  {{"file", file}, {"dir", std::string(directory_of(file))}, {"mount", "/srv"}});
    return labels;
}

TEST(Files, RareOnesFoldIntoTheirDirectoriesAndThoseIntoTheirs) {
    MadeUp host;
    host.add("block", "", on_file("/srv/db/hot", {{"op", "read"}}), 1000, 1000, 1);
    for (int i = 0; i < 500; ++i) {
        host.add("block", "", on_file(fmt::format("/srv/db/{}.sst", i), {{"op", "read"}}), 1, 1000,
                 1);
        host.add("block", "", on_file(fmt::format("/srv/mail/{}/x/message", i), {{"op", "read"}}),
                 1, 1, 1);
    }
    fold_rare_files(host.profile, 5);
    const FileView view = must(make_file_view(host.profile, {}));
    EXPECT_LE(view.files.size(), 10U);
    EXPECT_EQ(view.files.at(0).name, "/srv/db/hot");
    std::map<std::string, uint64_t> read;
    for (const FileUse& use : view.directories) read[use.name.substr(0, 7)] += use.read;
    EXPECT_THAT(read, ElementsAre(std::pair("/srv/db", 15'000), std::pair("/srv/ma", 5000)));
}

MadeUp database() {
    const auto by = [](const std::string& role, const std::string& pid, Labels labels) {
        labels.insert(
            labels.end(),
            {{"comm", "postgres"}, {"title", "postgres: " + role}, {"pid", pid}, {"kind", "user"}});
        return labels;
    };
    MadeUp host;
    host.add("wall", "main;k:fsync", on_file("/srv/wal/1", by("app", "7", {{"state", "blocked"}})),
             100, 5e6)
        .add("wall", "k:jbd2", on_file("/srv/base/t", {{"pid", "3"}, {"kind", "kernel"}}), 100, 9e6)
        .add("wall", "main", by("reader", "8", {{"syscall", "io_getevents"}}), 100, 2e6)
        .add("fsync", "main", on_file("/srv/wal/1", by("app", "7", {})), 100, 5e6)
        .add("cache", "main", on_file("/srv/base/t", by("app", "7", {{"refault", "yes"}})), 30,
             4096)
        .add("cache", "main", on_file("/srv/base/t", by("app", "7", {{"refault", "no"}})), 10, 4096)
        .add("block", "main",
             on_file("/srv/base/t", by("reader", "8", {{"op", "read"}, {"device", "sdb"}})), 300,
             1e6, 4096)
        .add("block", "main",
             on_file("/srv/base/u", by("reader", "8", {{"op", "read"}, {"device", "sdb"}})), 100,
             1e6, 4096)
        .add("block", "k:jbd2",
             on_file("[journal]",
                     {{"op", "write"}, {"device", "md0"}, {"level", "1"}, {"pid", "3"}}),
             10, 1e6, 4096);
    for (const auto& [device, level] : {std::pair("md0", "1"), {"sda", ""}, {"sdc", ""}})
        host.add("block", "main",
                 on_file("/srv/wal/1",
                         by("app", "7", {{"op", "write"}, {"device", device}, {"level", level}})),
                 100, 1e6, 8192);
    return host;
}

TEST(Files, AMirrorWritesOnceAndAWaitForCompletionsIsShared) {
    const TimeZone zone("UTC");
    const FileView view = must(make_file_view(database().profile, {}));
    EXPECT_THAT(
        view.files,
        ElementsAre(Field(&FileUse::waited, 5'000'000'000), Field(&FileUse::waited, 1'500'000'000),
                    Field(&FileUse::waited, 500'000'000), Field(&FileUse::name, "[journal]")));
    EXPECT_EQ(view.files.at(0).written, 1000U * 8192);
    expect_golden("files.txt", files_text(view, 20, std::nullopt));
}

TEST(Files, AConditionThatFewEventsHaveStillChoosesTheFiles) {
    const MadeUp host = database();
    const FileView view = must(make_file_view(host.profile, {{"device", "md0"}}));
    EXPECT_THAT(view.files,
                ElementsAre(Field(&FileUse::fsyncs, 1000), Field(&FileUse::name, "[journal]")));
    EXPECT_EQ(must(make_file_view(host.profile, conditions_for_path("base/"))).files.size(), 2U);
    EXPECT_EQ(must(make_file_view(host.profile, conditions_for_path("/srv/ba"))).files.size(), 0U);
    EXPECT_THAT(message(make_file_view(host.profile, {{"flie", "x"}}).status()),
                HasSubstr("not a key"));
}

void add_slow(MadeUp& host, const std::string& table, double start_ms, double ms, Labels labels,
              const std::string& stack = "") {
    labels.emplace_back("start", format_microseconds(host.profile.coverage.extent().start +
                                                     absl::Milliseconds(start_ms)));
    host.add(table, stack, std::move(labels), 0.1, ms * 1e6, table == "block.slow" ? 8192 : 0);
}

TEST(Slow, OneOperationIsListedOnceWithAllThatIsKnownOfIt) {
    const TimeZone zone("UTC");
    MadeUp host(kStart);
    const Labels reader{
        {"comm", "reader"}, {"tid", "8"}, {"wait", "direct-io"}, {"syscall", "pread64"}};
    add_slow(host, "block.slow", 100, 500,
             on_file("/srv/t", {{"op", "read"}, {"device", "sda"}, {"offset", "4096"}}));
    add_slow(host, "wall.slow", 100.02, 500.1, on_file("/srv/t", reader), "main;load;k:vfs_read");
    add_slow(
        host, "wall.slow", 100.01, 499,
        on_file("/srv/other",
                {{"comm", "other"}, {"tid", "9"}, {"wait", "file-lock"}, {"syscall", "flock"}}));
    add_slow(host, "fsync.slow", 2000, 300,
             on_file("/srv/wal", {{"comm", "writer"}, {"tid", "7"}, {"op", "fdatasync"}}),
             "main;commit");
    add_slow(host, "wall.slow", 2001, 250,
             on_file("/srv/wal", {{"comm", "writer"}, {"tid", "7"}, {"wait", "journal"}}));
    add_slow(host, "block.slow", 5000, 20, {{"op", "write"}, {"device", "sda"}, {"offset", "512"}});

    expect_golden("slow.txt", slow_text(must(make_slow_view(host.profile, slow_events(), {}, 10))));
    EXPECT_THAT(
        must(make_slow_view(host.profile, slow_events(), {{"comm", "reader"}, {"device", "sda"}},
                            10))
            .operations,
        ElementsAre(testing::AllOf(Field(&Operation::event, "block"),
                                   Field(&Operation::offset, 4096), Field(&Operation::tid, "8"))));
    EXPECT_EQ(must(make_slow_view(host.profile, {"wall"}, {}, 10)).operations.size(), 3U);
}

TEST(Slow, TheSlowestSurviveRollUpsAndASlowDiskLeavesRoomForAFastOne) {
    const TempDir directory;
    Store store = must(Store::open(directory.path(), 1 << 30));
    for (uint64_t interval = 1; interval <= 130; ++interval) {
        MadeUp host(kStart + absl::Seconds(10) * interval);
        for (int i = 0; i < 50; ++i) add_slow(host, "block.slow", i, 50 + i, {{"device", "sda"}});
        add_slow(host, "block.slow", 0, 1, {{"device", "nvme0n1"}});
        if (interval == 70)
            add_slow(host, "block.slow", 1234, 900, {{"device", "sda"}, {"offset", "8192"}});
        ASSERT_EQ(store.append(std::move(host.profile), interval, {1, interval}), Status());
        ASSERT_EQ(store.tidy(), Status());
    }
    Profile ten_minutes;
    must(must(store.read({store.tiers()[2].back()})).decode({}, [&](Span) -> Profile& {
        return ten_minutes;
    }));
    EXPECT_LE(ten_minutes.row_count(), 3 * kSlowestKept);
    const Operation slowest = must(make_slow_view(ten_minutes, {"block"}, {}, 1)).operations.at(0);
    EXPECT_EQ(slowest.duration, absl::Milliseconds(900));
    EXPECT_EQ(slowest.start, kStart + absl::Milliseconds(701'234));
    EXPECT_EQ(slowest.offset, 8192U);
    EXPECT_EQ(
        must(make_slow_view(ten_minutes, {"block"}, {{"device", "nvme0n1"}}, 99)).operations.size(),
        kSlowestKept);
}

}  // namespace
}  // namespace iolens::test
