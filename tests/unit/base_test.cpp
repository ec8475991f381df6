#include <future>

#include <gmock/gmock.h>

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/base/worker.h"
#include "tests/support/shell.h"

namespace iolens::test {
namespace {

TEST(Durations, AreReadAsPeopleTypeThem) {
    EXPECT_EQ(must(parse_duration("1h30m")), absl::Minutes(90));
    EXPECT_EQ(must(parse_duration("7d")), absl::Hours(168));
    EXPECT_EQ(must(parse_duration("2.5")), absl::Milliseconds(2500));
    for (const char* text : {"", "0", "-5s", "inf", "nan", "5 apples", "d"})
        EXPECT_FALSE(parse_duration(text).ok()) << text;
}

TEST(Text, KeepsThreeDigits) {
    EXPECT_EQ(format_nanoseconds(999), "999 ns");
    EXPECT_EQ(format_nanoseconds(999'900), "1.00 ms");
    EXPECT_EQ(format_nanoseconds(12'340), "12.3 us");
    EXPECT_EQ(format_bytes(4096), "4.00 KiB");
    EXPECT_EQ(format_count(25'285), "25K");
}

TEST(Text, OnlyOneIsSingular) {
    EXPECT_EQ(plural(0, "sample"), "0 samples");
    EXPECT_EQ(plural(1, "sample"), "1 sample");
}

TEST(OutputFile, LeavesTheOldFileUntilCommitted) {
    const TempDir directory;
    const std::string path = directory / "file";
    ASSERT_TRUE(must(OutputFile::create(path)).commit("old").ok());
    must(OutputFile::create(path));
    EXPECT_EQ(read_attribute(path), "old");
    EXPECT_THAT(list_directory(directory.path()), testing::ElementsAre("file"));
}

TEST(ReadFile, RefusesEndlessInput) {
    EXPECT_EQ(read_file("/dev/zero", 1 << 20).status().code(), Code::kOutOfRange);
}

TEST(Worker, AStuckTaskBlocksNobody) {
    std::promise<void> started, unstuck;
    Worker worker(1);
    worker.post([&] {
        started.set_value();
        unstuck.get_future().wait();
    });
    started.get_future().wait();
    EXPECT_TRUE(worker.post([] {}));
    EXPECT_FALSE(worker.post([] {}));
    EXPECT_FALSE(worker.wait_until_idle(absl::Milliseconds(1)));
    unstuck.set_value();
    EXPECT_TRUE(worker.wait_until_idle(absl::Minutes(1)));
}

TEST(Text, CannotReorderALine) {
    EXPECT_EQ(
        printable(
            "a\u202eb\u2066c\u200f\u061c\u2028\u009b"),  // NOLINT(misc-misleading-bidirectional)
        R"(a\u202eb\u2066c\u200f\u061c\u2028\u009b)");
    EXPECT_EQ(printable("naïve שלום → 日本"), "naïve שלום → 日本");
}

TEST(Text, ASmallRateIsNotZero) {
    EXPECT_EQ(format_rate(0.0133), "0.013");
    EXPECT_EQ(format_rate(0), "0");
    EXPECT_EQ(format_rate(1250.4), "1250");
    EXPECT_EQ(format_value(0.004, "errors/s"), "0.004 errors/s");
}

}  // namespace
}  // namespace iolens::test
