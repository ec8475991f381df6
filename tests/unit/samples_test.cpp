// Other people's files, from a directory beside the checkout, against the answers kept with them.
#include <re2/re2.h>

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <gmock/gmock.h>

#include "lib/base/file.h"
#include "lib/formats/formats.h"
#include "lib/query/report.h"
#include "tests/support/shell.h"

namespace iolens::test {
namespace {

using Fields = std::vector<std::string>;

class PublicSamples : public testing::Test {
  protected:
    void SetUp() override {
        if (!std::filesystem::exists(root)) GTEST_SKIP() << root << " is absent";
    }

    std::string bytes(const std::string& name) const { return must(read_file(root / name)); }
    Imported read(const std::string& name) const { return must(read_any(bytes(name))); }

    std::vector<Fields> table(const std::string& name) const {
        std::vector<Fields> rows;
        for (const std::string& line : Fields(absl::StrSplit(bytes(name), '\n', absl::SkipEmpty())))
            rows.emplace_back(absl::StrSplit(line, '\t'));
        return {rows.begin() + 1, rows.end()};
    }

    static Report by_self(const Profile& profile, const std::string& event = "") {
        return must(make_report(
            profile,
            ReportSpec::flat(event, {},
                             keys_with_values(profile, event, {"cpu", "comm", "dso", "symbol"}))));
    }

    static double value(const Report& report, size_t row) {
        return static_cast<double>(report.rows.at(row).self.sum) / report.table.scale;
    }

    std::filesystem::path root = SOURCE_DIR "/../shared/samples";
};

TEST_F(PublicSamples, PastedReportsHaveTheirRowsAndTopThree) {
    for (const std::string folder : {"perf-report/", "opreport/"}) {
        for (const Fields& expected : table(folder + "expected.tsv")) {
            SCOPED_TRACE(expected[0]);
            const Imported file = read(folder + expected[0]);
            const Report report = by_self(file.profile);
            EXPECT_EQ(file.profile.tables.size(), 1U);
            EXPECT_EQ(file.skipped_lines, 0U);
            EXPECT_EQ(std::to_string(report.rows.size()), expected[1]);
            for (size_t row = 0; row < 3 && !expected[2 + 2 * row].empty(); ++row) {
                EXPECT_EQ(report.rows.at(row).keys.back(), expected[2 + 2 * row]);
                EXPECT_DOUBLE_EQ(value(report, row), std::stod(expected[3 + 2 * row]));
            }
        }
    }
}

/// The collapsers rename: they cut arguments, punctuation, Rust's escapes and Java's L, and put a
/// module for what is unknown.
std::map<Fields, uint64_t> without_renaming(const Profile& profile) {
    std::map<Fields, uint64_t> stacks;
    for (const std::string& line :
         Fields(absl::StrSplit(write_folded(must(select_samples(profile, {.keys = {"symbol"}}))),
                               '\n', absl::SkipEmpty()))) {
        Fields stack = absl::StrSplit(line.substr(0, line.rfind(' ')), ';');
        for (std::string& name : stack) {
            if (name.starts_with('0') || name.starts_with('[')) name.clear();
            RE2::GlobalReplace(&name, R"(\$\w+?\$|::h[0-9a-f]{16}$)", "");
            name = name.substr(0, std::min(name.find('('), name.find("_[")));
            std::erase_if(name, [](char c) { return !absl::ascii_isalnum(c) || c == 'L'; });
        }
        stacks[stack] += std::stoull(line.substr(line.rfind(' ')));
    }
    return stacks;
}

TEST_F(PublicSamples, PerfScriptHasTheStacksAndWeightsThatUpstreamFolds) {
    for (const Fields& expected : table("perf-script/expected.tsv")) {
        SCOPED_TRACE(expected[0]);
        std::string text = bytes("perf-script/" + expected[0]);
        if (expected[3].find("omits the last sample") != std::string::npos)
            text.resize(text.rfind("\n\n") + 2);
        EXPECT_EQ(without_renaming(must(read_any(text)).profile),
                  without_renaming(read("perf-script/" + expected[1]).profile));
    }
    for (const std::string& name : list_directory(root / "perf-script")) {
        if (!name.ends_with(".txt") || name == "inferno-no-events.txt") continue;
        const Imported file = read("perf-script/" + name);
        EXPECT_GT(by_self(file.profile).total.samples, 0U) << name;
        EXPECT_EQ(file.skipped_lines,
                  name == "inferno-weird-stack-line.txt" || name == "inferno-empty-line.txt")
            << name;
    }
}

TEST_F(PublicSamples, FoldedStacksHaveTheTotalsThatAwkFinds) {
    for (const std::string& name : list_directory(root / "folded")) {
        const Profile profile = read("folded/" + name).profile;
        const Report report = by_self(profile, profile.tables.back().name);
        const double total = std::stod(sh(fmt::format(
            R"(tr -d '\r' <{} | awk '!/^#/ && $NF ~ /^[0-9.]+$/ {{ sum += $NF }} END {{ printf "%f", sum }}')",
            (root / "folded" / name).string())));
        EXPECT_NEAR(static_cast<double>(report.total.sum) / report.table.scale, total, 1e-5)
            << name;
        EXPECT_EQ(profile.tables.size(), name == "inferno-differential.folded" ? 2U : 1U) << name;
    }
}

TEST_F(PublicSamples, PprofHasItsTotalsOrIsRefusedAsLegacy) {
    EXPECT_EQ(by_self(read("pprof/google-cpu_no_samples_type").profile).total.sum, 7'120'000'000U);
    EXPECT_EQ(by_self(read("pprof/google-large.cpu").profile).total.sum, 240'290'000'000U);
    EXPECT_EQ(by_self(read("pprof/google-large.cpu").profile, "samples").total.sum, 24'029U);
    for (const char* name : {"pprof/google-go.crc32.cpu", "pprof/google-gobench.heap"})
        EXPECT_THAT(message(read_any(bytes(name)).status()), testing::HasSubstr("legacy"));
}

TEST_F(PublicSamples, TheInvestigationsGiveEachOfTheirReports) {
    const std::map<std::string, std::vector<double>> top_self = {
        {"aio-multithread", {38.03, 21.06}},
        {"ceph-bluestore", {0.38, 0.38}},
        {"ext4-block-getrq", {100}},
        {"oprofile-fuse-client", {8.5757}},
        {"sysbench-nvme-rwsem", {12.21, 6.01}}};
    for (const auto& [name, expected] : top_self) {
        const Profile profile = read("investigations/" + name + ".txt").profile;
        std::vector<double> found;
        found.reserve(profile.tables.size());
        for (const Table& table : profile.tables)
            found.push_back(value(by_self(profile, table.name), 0));
        EXPECT_EQ(found, expected) << name;
    }
    const Report fuse = by_self(read("investigations/oprofile-fuse-client.txt").profile);
    EXPECT_EQ(fuse.rows.at(2).keys, Fields{"_tands"});
    EXPECT_EQ(fuse.rows.at(3).keys, Fields{"_tands"});
}

}  // namespace
}  // namespace iolens::test
