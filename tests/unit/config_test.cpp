#include <fstream>

#include <gmock/gmock.h>

#include "daemon/config/access.h"
#include "daemon/config/command_line.h"
#include "lib/base/moment.h"
#include "tests/support/shell.h"
#include "tests/unit/golden.h"

namespace iolens::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

StatusOr<Options> load(const std::string& config, std::vector<const char*> flags = {}) {
    const TempDir directory;
    const std::string path = directory / "iolensd.toml";
    std::ofstream(path) << config;
    flags.insert(flags.begin(), {"iolensd", "--config", path.c_str()});
    return must(CommandLine::parse(static_cast<int>(flags.size()), flags.data()))
        .value_or(CommandLine{})
        .load();
}

std::string complaint(const std::string& config) {
    return message(load(config).status());
}

TEST(Config, FlagsOverrideTheFile) {
    const Options options = must(
        load("interval = '5s'\nfrequency = 99\nevents = ['cpu', 'block']\nhistory_size = '2 GiB'\n"
             "all-sleeps = true\nno_function_hooks = true\n",
             {"--frequency", "7", "--events", "uring,aio", "--no-history"}));
    EXPECT_EQ(options.interval, absl::Seconds(5));
    EXPECT_EQ(options.sources.frequency, 7U);
    EXPECT_THAT(options.events, ElementsAre("uring", "aio"));
    EXPECT_EQ(options.history.limit_bytes, 2LL << 30);
    EXPECT_TRUE(options.sources.all_sleeps);
    EXPECT_FALSE(options.sources.function_hooks);
    EXPECT_FALSE(options.keep_history);
}

TEST(Config, ReadsAFileAsPeopleSaveIt) {
    const Options options =
        must(load("\xef\xbb\xbf# ours\r\n\r\n  interval=5 \r\nevents = \"cpu, block\""));
    EXPECT_EQ(options.interval, absl::Seconds(5));
    EXPECT_THAT(options.events, ElementsAre("cpu", "block"));
}

TEST(Config, AMistakeNamesTheFileTheLineAndTheCure) {
    EXPECT_THAT(complaint("\n\nintreval = '5s'"),
                HasSubstr("iolensd.toml:3: there is no key 'intreval'; the nearest is 'interval'"));
    EXPECT_THAT(complaint("\ninterval = 5s"), HasSubstr("iolensd.toml:2: "));
    EXPECT_THAT(complaint("frequency = 0"),
                HasSubstr(":1: frequency: '0' is not a whole number from 1"));
    EXPECT_THAT(complaint("history_size = 500"), HasSubstr("16 MiB"));
    EXPECT_THAT(complaint("[daemon]\ninterval = 5"), HasSubstr("no section [daemon]"));
    EXPECT_THAT(complaint("listen = 'localhost:7400'"), HasSubstr("--insecure"));
    EXPECT_THAT(complaint("probers = ['root']"), HasSubstr("user:NAME"));
}

TEST(Access, ReadingAndProbingAreSeparateRights) {
    const AccessOptions access{.readers = {"group:ops"}, .probers = {"cert:oncall"}};
    EXPECT_TRUE(check_access(access, {"user:ann", "group:ops"}, Right::kRead).ok());
    EXPECT_FALSE(check_access(access, {"user:ann", "group:ops"}, Right::kProbe).ok());
    EXPECT_TRUE(check_access(access, {"cert:oncall"}, Right::kProbe).ok());
    EXPECT_FALSE(check_access(access, {"user:oncall"}, Right::kRead).ok());
    EXPECT_FALSE(check_access({}, {}, Right::kProbe).ok());
}

class Ranges : public testing::Test {
  protected:
    Ranges() { EXPECT_TRUE(absl::LoadTimeZone("Europe/Berlin", &zone)); }

    StatusOr<TimeRange> parse(const std::string& since, const std::string& until = "") const {
        return parse_range(since, until,
                           absl::FromCivil(absl::CivilMinute(2026, 12, 25, 3, 30), zone), zone);
    }
    static std::string utc(int64_t ns) { return format_rfc3339(absl::FromUnixNanos(ns)); }

    absl::TimeZone zone;
};

TEST_F(Ranges, EverySpellingOfOneMoment) {
    for (const char* text : {"2026-12-24 03:12", "2026-12-24T03:12:00", " 2026-12-24T02:12:00Z",
                             "2026-12-24T07:42:00.000+05:30", "1798078320", "@1798078320"})
        EXPECT_EQ(utc(must(parse(text)).since), "2026-12-24T02:12:00.000Z") << text;
    EXPECT_EQ(must(parse("2h", "15m")).until, -900'000'000'000);
}

TEST_F(Ranges, ATimeOfDayIsTheLatestAndAnEndFollowsItsStart) {
    EXPECT_EQ(utc(must(parse("03:12")).since), "2026-12-25T02:12:00.000Z");
    EXPECT_EQ(utc(must(parse("23:00", "1:00")).since), "2026-12-24T22:00:00.000Z");
    EXPECT_EQ(utc(must(parse("23:00", "1:00")).until), "2026-12-25T00:00:00.000Z");
    EXPECT_EQ(utc(must(parse("03:00", "04:00")).until), "2026-12-25T03:00:00.000Z");
    EXPECT_EQ(utc(must(parse("2026-12-01 03:00", "03:05")).until), "2026-12-01T02:05:00.000Z");
}

TEST_F(Ranges, WhatIsAmbiguousIsRefused) {
    EXPECT_THAT(message(parse("2026-10-25 02:30").status()), HasSubstr("twice"));
    EXPECT_THAT(message(parse("2026-03-29 02:30").status()), HasSubstr("never"));
    EXPECT_THAT(message(parse("15").status()), HasSubstr("unit"));
    for (const char* text : {"1798078320000", "01/02/2026", "25:00", "2026-02-30", "yesterday"})
        EXPECT_FALSE(parse(text).ok()) << text;
}

TEST(Moments, ALocalTimeIsReadInAZoneThatOnlyTheCLibraryKnows) {
    const auto in_utc = [](const char* zone, const char* text) {
        const TimeZone scope(zone);
        const StatusOr<TimeRange> range = parse_range(text, "", wall_time(), local_zone());
        return range.ok() ? format_rfc3339(absl::FromUnixNanos(range->since))
                          : message(range.status());
    };
    const char* berlin = "CET-1CEST,M3.5.0,M10.5.0/3";
    EXPECT_EQ(in_utc("JST-9", "2026-12-24 03:12"), "2026-12-23T18:12:00.000Z");
    EXPECT_EQ(in_utc("UTC", "2026-12-24 03:12:01.5"), "2026-12-24T03:12:01.500Z");
    EXPECT_EQ(in_utc(berlin, "2026-07-01 12:00"), "2026-07-01T10:00:00.000Z");
    EXPECT_EQ(in_utc(berlin, "2026-10-25 01:59"), "2026-10-24T23:59:00.000Z");
    EXPECT_EQ(in_utc(berlin, "2026-10-25 03:00"), "2026-10-25T02:00:00.000Z");
    EXPECT_THAT(in_utc(berlin, "2026-10-25 02:30"), HasSubstr("twice"));
    EXPECT_THAT(in_utc(berlin, "2026-03-29 02:30"), HasSubstr("never"));
}

TEST(Moments, AZoneThatIsTakenForUtcIsAnError) {
    const auto is_known = [](const char* zone) {
        const TimeZone scope(zone);
        return check_local_zone().ok();
    };
    for (const char* zone : {"", "UTC", "JST-9", "EST5EDT", "<+0330>-3:30", ":Etc/GMT+12"})
        EXPECT_TRUE(is_known(zone)) << zone;
    for (const char* zone : {"+09:00", "Etc/GMT+15", "Foo/Bar1", "JST", "Asia/Tokio"})
        EXPECT_FALSE(is_known(zone)) << zone;
}

}  // namespace
}  // namespace iolens::test
