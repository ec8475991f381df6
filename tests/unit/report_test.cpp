#include <gmock/gmock.h>

#include "cli/render/csv.h"
#include "cli/render/json.h"
#include "cli/render/report_text.h"
#include "tests/support/daemon.h"
#include "tests/unit/golden.h"
#include "tests/unit/sample_profile.h"
#include "tests/unit/scenes.h"

namespace iolens::test {
namespace {

using testing::HasSubstr;

class Reports : public testing::Test {
  protected:
    Reports() {
        add_sample(profile, "main;commit;k:fsync;k:submit", 500'000);
        add_sample(profile, "main;walk;walk;k:read;k:submit", 300'000);
        add_sample(profile, "main;walk", 196'000);
        add_sample(profile, "main;rare;k:submit", 4'000, {{"comm", "db"}, {"device", "sdb"}});
        add_total(profile, "sda", 990'000);
        add_total(profile, "sdb", 5'000);
    }

    std::string text(const ReportSpec& spec) { return text_of(must(make_report(profile, spec))); }
    Json json(const ReportSpec& spec) {
        return Json::parse(report_json(must(make_report(profile, spec))));
    }

    TimeZone zone{"UTC"};
    Profile profile = empty_block_profile();
};

TEST_F(Reports, ChildrenIncludeSelfAndCountRecursionOnce) {
    const Json report = json({});
    EXPECT_EQ(report["rows"][0]["symbol"], "main");
    EXPECT_EQ(row(report, {{"symbol", "walk"}})["children"], 496'000);
    EXPECT_EQ(row(report, {{"symbol", "walk"}})["self"], 196'000);
    EXPECT_EQ(sum(report, "self"), report["total"]);
    EXPECT_EQ(row(json({.keys = {"dso"}}), {{"dso", "db"}})["children"], 1'000'000);
}

TEST_F(Reports, TotalsAnswerOnlyWhatTheyCan) {
    EXPECT_TRUE(json({.keys = {"device"}})["exact"]);
    EXPECT_EQ(json({.keys = {"device"}})["total"], 995'000);
    EXPECT_FALSE(json({.keys = {"device", "comm"}})["exact"]);
    EXPECT_FALSE(json({.where = {{"comm", "db"}}, .keys = {"device"}})["exact"]);
    profile.tables[0].uncounted = 1;
    EXPECT_FALSE(json({.keys = {"device"}})["exact"]);
}

TEST_F(Reports, AProfileFilteredBySubmitterHasNoTotalsLeft) {
    Profile filtered;
    merge_selected(filtered, profile, {.where = {{"comm", "db"}}});
    const Report report = must(make_report(filtered, {.keys = {"device"}}));
    EXPECT_FALSE(report.exact());
    EXPECT_EQ(report.total.sum, 1'000'000U);
}

TEST_F(Reports, ConditionsOnOneLabelAreAlternatives) {
    EXPECT_EQ(json({.where = {{"device", "sda"}, {"device", "sdb"}}})["total"], 1'000'000);
    EXPECT_EQ(json({.where = {{"device", "sda"}, {"symbol", "submit"}}})["total"], 800'000);
}

TEST_F(Reports, FunctionsOfOneNameStayApart) {
    add_sample(profile, "main;walk#", 7);
    const Json report = json({.keys = {"symbol"}, .children = false});
    EXPECT_EQ(report["rows"].back()["symbol"], "walk");
    EXPECT_EQ(report["rows"].back()["self"], 7);
}

TEST_F(Reports, TextHasPerfsLayout) {
    expect_golden("children.txt", text({}));
    expect_golden("fractal.txt",
                  text({.keys = {"symbol"},
                        .children = false,
                        .call_graph = must(parse_call_graph("fractal,0.5,callee"))}));
    expect_golden("totals.txt", text({.keys = {"device"}}));
}

TEST_F(Reports, AHelperCountsForTheStorageLayerThatCalledIt) {
    profile = empty_block_profile();
    add_sample(profile, "main;k:ksys_write;k:vfs_write;k:ext4_file_write_iter;k:memcpy", 50);
    add_sample(
        profile,
        "main;k:ksys_write;k:vfs_write;k:ext4_file_write_iter;k:asm_common_interrupt;k:memcpy", 20);
    add_sample(profile,
               "main;k:ksys_write;k:vfs_write;k:submit_bio;k:nvme_queue_rq;k:_raw_spin_lock", 30);
    const Json report = json({.keys = {"layer"}});
    EXPECT_EQ(row(report, {{"layer", "filesystem"}})["self"], 50);
    EXPECT_EQ(row(report, {{"layer", "other kernel"}})["self"], 20);
    EXPECT_EQ(row(report, {{"layer", "locking"}})["self"], 30);
    EXPECT_EQ(row(report, {{"layer", "driver"}})["children"], 30);
    EXPECT_EQ(row(report, {{"layer", "VFS"}})["children"], 100);
}

TEST_F(Reports, FocusAndIgnoreMatchAnyFrame) {
    EXPECT_EQ(json({.focus = "^wal"})["total"], 496'000);
    EXPECT_EQ(json({.focus = "^wal", .ignore = "kallsyms"})["total"], 196'000);
    EXPECT_EQ(json({.keys = {"device"}, .ignore = "commit|walk"})["total"], 4'000)
        << "totals have no frames";
}

TEST_F(Reports, CsvRunsNoFormula) {
    profile = empty_block_profile();
    add_sample(profile, "a,\"b\"", 7, {{"comm", " =1+1"}});
    EXPECT_THAT(csv_of(json({.keys = {"comm", "symbol"}}).dump(), "rows"),
                testing::AllOf(HasSubstr(",' =1+1,"), HasSubstr(R"("a,""b""")")));
}

TEST_F(Reports, NamesStayText) {
    add_sample(profile, "\x1b[2J\xc2\x9b", 2'000'000, {{"comm", "a\nb\xff"}});
    EXPECT_THAT(text({}), HasSubstr("a\\x0ab\\xff"));
    EXPECT_THAT(text({}), HasSubstr("---\\x1b[2J\\u009b"));
    EXPECT_EQ(json({})["rows"][0]["comm"], "a\nb\ufffd");
}

TEST_F(Reports, MistakesNameTheChoices) {
    EXPECT_THAT(message(make_report(profile, {.event = "cpu"}).status()),
                HasSubstr("the events are block"));
    EXPECT_THAT(message(make_report(profile, {.keys = {"op"}}).status()),
                HasSubstr("comm, device, dso, layer, symbol"));
    EXPECT_FALSE(parse_call_graph("graph,101").ok());
}

TEST(Layers, ALocalDiskHidesNoSubmitterOfAMultipathDevice) {
    MadeUp host;
    const Labels mpath{{"device", "mpatha"}, {"level", "1"}, {"multipath", "dm"}, {"comm", "db"}};
    host.add("block", "", {{"device", "sda"}, {"comm", "journald"}}, 1, 1e6)
        .add("block", "", mpath, 100, 1e6)
        .add("block", "", {{"device", "vg-data"}, {"level", "2"}, {"comm", "db"}}, 100, 1e6);
    const Labels path{{"host", "db1"}, {"device", "sdb"}};
    host.profile.tables[1].totals[{.labels = host.profile.dictionary.intern(path)}].count = 1000;
    for (const char* key : {"comm", "op"})
        EXPECT_EQ(must(make_report(host.profile, ReportSpec::flat("block", {}, {key}))).total.count,
                  1010U)
            << key;
}

}  // namespace
}  // namespace iolens::test
