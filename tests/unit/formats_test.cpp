#include "lib/formats/formats.h"

#include <gmock/gmock.h>

#include "cli/render/json.h"
#include "cli/render/report_text.h"
#include "iolens/v1/pprof.pb.h"
#include "lib/base/compress.h"
#include "tests/support/daemon.h"
#include "tests/unit/property.h"
#include "tests/unit/sample_profile.h"

namespace iolens::test {
namespace {

using testing::HasSubstr;

Json report_of(const std::string& bytes, const ReportSpec& spec = {.keys = {"symbol"}}) {
    return Json::parse(report_json(must(make_report(must(read_any(bytes)).profile, spec))));
}

std::string refusal(const std::string& bytes) {
    return message(read_any(bytes).status());
}

std::string folded(const Profile& profile) {
    return write_folded(must(select_samples(profile, {.keys = {"symbol"}})));
}

/// With names that every format can hold.
Profile plain_profile(std::mt19937& random) {
    const char* names[] = {"main",       "a b",          "ns::f<int, 2>",
                           "k:vfs_read", "k:submit_bio", "operator()"};
    Profile profile = empty_block_profile();
    for (size_t row = 1 + random() % 30; row > 0; --row) {
        std::string stack = "main";
        for (size_t depth = random() % 6; depth > 0; --depth)
            stack += std::string(";") + names[random() % std::size(names)];
        add_sample(profile, stack, 1 + random() % 1000, {{"comm", random() % 2 ? "db" : "db 2"}});
    }
    return profile;
}

TEST(RoundTrip, FoldedStacks) {
    for_all([](std::mt19937& random) {
        const std::string text = folded(plain_profile(random));
        RC_ASSERT(folded(must(read_folded(text)).profile) == text);
    });
}

TEST(RoundTrip, Pprof) {
    for_all([](std::mt19937& random) {
        const Profile profile = plain_profile(random);
        const Profile back = must(read_any(write_pprof(must(select_samples(profile, {}))))).profile;
        RC_ASSERT(back.tables[0].unit == "ns");
        RC_ASSERT(folded(back) == folded(profile));
    });
}

TEST(Pprof, KeepsItsTotalWithinAReceiversLimits) {
    Profile profile;
    Dictionary& dictionary = profile.dictionary;
    Table& table = profile.add_table({"cpu", "cpu", "ns", {"comm", "pid"}});
    constexpr uint64_t kStacks = 17'000;
    for (uint64_t i = 1; i <= kStacks; ++i) {
        const Stack stack{
            dictionary.frames.intern({.symbol = dictionary.intern(fmt::format("f{}", i))})};
        for (const char* pid : {"1", "2"})
            table.samples[{dictionary.stacks.intern(stack),
                           dictionary.intern({{"comm", "db"}, {"pid", pid}})}] = {
                .count = 1, .sum = i, .samples = 1};
    }
    const auto shaped = [&](const PprofShape& shape) {
        const std::string bytes =
            must(gunzip(write_pprof(must(select_samples(profile, {})), shape), 1 << 30));
        pprof::Profile written;
        EXPECT_TRUE(written.ParseFromString(bytes));
        uint64_t total = 0;
        for (const pprof::Sample& sample : written.samples()) total += sample.values(1);
        EXPECT_EQ(total, kStacks * (kStacks + 1));
        EXPECT_LE(bytes.size(), shape.most_bytes);
        EXPECT_EQ(written.strings(static_cast<int>(written.period_type().type())), "cpu");
        EXPECT_EQ(written.strings(static_cast<int>(written.period_type().unit())), "nanoseconds");
        return written;
    };
    EXPECT_EQ(shaped({}).samples_size(), 2 * kStacks);
    EXPECT_EQ(shaped({.labels = Names{"comm"}}).samples_size(), kStacks);
    const pprof::Profile capped = shaped({.labels = Names{}, .most_samples = 16'000});
    EXPECT_EQ(capped.samples_size(), 16'000);
    EXPECT_EQ(capped.samples(0).values(1), 2 * kStacks);
    EXPECT_EQ(capped.samples(0).labels_size(), 0);
    EXPECT_EQ(shaped({.most_samples = 1}).samples_size(), 1);
    EXPECT_GT(shaped({.most_bytes = 100'000}).samples_size(), 1000);
}

TEST(RoundTrip, PerfScript) {
    for_all([](std::mt19937& random) {
        const Profile profile = plain_profile(random);
        const Dictionary& dictionary = profile.dictionary;
        std::string text;
        for (const auto& [key, measure] : profile.tables[0].samples) {
            text += fmt::format("{} 7 [001] 1.5: {} cycles:\r\n",
                                dictionary.label(key.labels, "comm"_label), measure.sum);
            for (const FrameId id : dictionary.stacks[key.stack])
                text += fmt::format("\t 10 {}+0x4 ({})\r\n",
                                    symbol_name(dictionary, dictionary.frames[id]),
                                    dictionary.strings[dictionary.frames[id].module]);
            text += "\r\n";
        }
        RC_ASSERT(folded(must(read_any(text)).profile) == folded(profile));
    });
}

TEST(RoundTrip, OurOwnReportAndOpreport) {
    for_all([](std::mt19937& random) {
        const Report report = must(make_report(plain_profile(random), {}));
        const Profile pasted = must(read_any(text_of(report))).profile;
        const Report back = must(make_report(pasted, {}));
        std::string table = "samples  %  image name  symbol name\n";
        RC_ASSERT(back.rows.size() == report.rows.size());
        for (const ReportRow& row : report.rows) {
            const ReportRow& same = *std::ranges::find(back.rows, row.keys, &ReportRow::keys);
            const auto share = [](uint64_t part, const Report& of) {
                return static_cast<double>(part) / static_cast<double>(of.listed);
            };
            RC_ASSERT(std::abs(share(same.children, back) - share(row.children, report)) <
                      0.0000501);
            RC_ASSERT(std::abs(share(same.self.sum, back) - share(row.self.sum, report)) <
                      0.0000501);
            table += fmt::format("{}  {:.4f}  {}  {}\n", row.self.sum,
                                 100 * share(row.self.sum, report), row.keys[1], row.keys[2]);
        }
        RC_ASSERT(report_of(table)["count"] == report.listed);
    });
}

TEST(Pasted, PercentagesStandAsPrintedAndChildrenAreNeverAddedUp) {
    const std::string paste =
        "Hi, I see this:\n"
        "> +  40,00%  10,50%  my db  [kernel]   [k] submit_bio   ▒\n"
        ">    - 29,50% blk_mq_submit_bio\n"
        "> +  30,00%   2,00%  my db  [kernel]   [k] helper\n"
        "> +  20,00%   1,00%  my db  [kernel]   [k] helper\n";
    const Json report = report_of(paste, {});
    EXPECT_EQ(report["unit"], "percent");
    EXPECT_EQ(report["total"], 100);
    ASSERT_EQ(report["rows"].size(), 3U);
    EXPECT_EQ(row(report, {{"comm", "my db"}, {"symbol", "submit_bio"}})["children"], 40);
    EXPECT_EQ(row(report_of(paste, {.keys = {"dso"}}))["children"], 13.5);
}

TEST(Pasted, ChatAndMailLoseNoRowAndAddNone) {
    const Json chat = report_of(
        "I see ```40.00%  db  [kernel]  [k] a   <-- this\n<bob> 30.00%  db  [kernel]  [k] "
        "b```\n12.5% slower\n");
    EXPECT_EQ(row(chat, {{"symbol", "a"}})["self"], 40);
    EXPECT_EQ(row(chat, {{"symbol", "b"}})["self"], 30);
    const std::string row_start = ">     9.00%  db" + std::string(50, ' ') + "[kernel]  [k]";
    const Json mail = report_of(row_start + "\n> wrapped\n" + row_start + " last\nAny idea why?\n");
    EXPECT_EQ(mail["rows"][0]["symbol"], "wrapped");
    EXPECT_EQ(mail["rows"][1]["symbol"], "last");
    EXPECT_EQ(must(read_any("1.00% [k] a\n\n2.00% [k] a\n")).profile.tables.size(), 2U);
}

TEST(PerfScript, ReadsOtherFieldsAndLineEnds) {
    EXPECT_EQ(row(report_of("dd 30 K 1.5: 7 cycles:\r\t10 read\r\r", {.keys = {"comm", "symbol"}}),
                  {{"comm", "dd"}, {"symbol", "read"}})["self"],
              7);
}

TEST(BadInput, NamesTheCauseAndTheLine) {
    EXPECT_THAT(refusal("Dear all,\nsee chapter 3\n"), HasSubstr("not a profile"));
    EXPECT_EQ(refusal("a;b 1\na;c 2\na;d"), "line 3: it is cut short");
    EXPECT_EQ(refusal("db 1 2.5: 1 cycles:\n\t10 main (/db)\n\t20 sta"), "line 3: it is cut short");
    EXPECT_EQ(refusal("a;b 99999999999999999999\n"), "line 1: the count is too large");
    EXPECT_THAT(refusal("a 1\n" + std::string(5000, ';') + " 1\n"),
                HasSubstr("line 2: a stack is deeper than the limit"));
    EXPECT_THAT(refusal("# Baseline  Ratio  Symbol\n 1.00%  2.000  [k] a\n"),
                HasSubstr("line 1: iolens reads perf diff of two files with the columns"));
    EXPECT_THAT(refusal(gzip(std::string(1000, 'a')).substr(0, 20)), HasSubstr("cut short"));
    EXPECT_THAT(message(gunzip(gzip(std::string(2 << 20, 'a')), 1 << 20).status()),
                HasSubstr("limit of 1 MiB"));
    const Imported partly = must(read_any("a;b 1\nnonsense\na;c 2\n"));
    EXPECT_EQ(partly.skipped_lines, 1U);
    EXPECT_EQ(partly.first_skipped, 2U);
}

}  // namespace
}  // namespace iolens::test
