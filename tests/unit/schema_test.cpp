#include <re2/re2.h>

#include <gmock/gmock.h>

#include "lib/base/file.h"
#include "lib/fleet/shipment.h"
#include "lib/profile/fold.h"
#include "lib/schema/lists.h"
#include "tests/support/shell.h"

namespace iolens::test {
namespace {

template <Literal Text>
concept NamesALabel = requires { operator""_label < Text>(); };
template <Literal Text>
concept NamesATable = requires { operator""_table < Text>(); };
template <Literal Text>
concept NamesAnEvent = requires { operator""_event < Text>(); };
template <typename Text>
concept FindsATable = requires(Profile profile, Text text) { profile.find(text); };
template <typename Text>
concept FindsALabel = requires(Dictionary words, Text text) { words.label({}, text); };

static_assert(NamesALabel<"comm"> && !NamesALabel<"com">);
static_assert(NamesATable<"block.stuck"> && !NamesATable<"blokc">);
static_assert(NamesAnEvent<"block"> && !NamesAnEvent<"block.stuck">);
static_assert(FindsATable<TableName> && !FindsATable<const char*>);
static_assert(FindsALabel<LabelName> && !FindsALabel<const char*>);

TEST(Schema, TheLabelsWithColumnsAreThoseThatTheReleasedFleetTablesHave) {
    for (const char* path : {SOURCE_DIR "/tests/fixtures/fleet1/schema.sql",
                             SOURCE_DIR "/deploy/clickhouse/schema.sql"}) {
        const std::string sql = must(read_file(path));
        const std::string measures = sql.substr(sql.find("EXISTS measures"));
        const std::string columns = measures.substr(0, measures.find("ENGINE"));
        for (const schema::Label& label : schema::kLabels)
            EXPECT_EQ(RE2::PartialMatch(columns, fmt::format(R"(\n +`?{}`? )", label.name)),
                      label.stored == schema::Stored::kInColumn)
                << label.name << " in " << path;
    }
}

TEST(Schema, ALabelWithoutAColumnLeavesItsNameToHosts) {
    std::vector<std::string> names = schema::labels_where([](const schema::Label& label) {
        return label.stored == schema::Stored::kInArrays && label.scope != schema::Scope::kFrame;
    });
    names.insert(names.end(), {"namespace", "kind", "pod"});
    for (const std::string& name : names)
        EXPECT_EQ(parse_static_labels({name + "=x"}).status(), Status()) << name;
}

TEST(Schema, EveryLabelThatIsDeclaredToFoldDoes) {
    for (const std::string& name : schema::labels_where(
             [](const schema::Label& label) { return label.folds != schema::Folds::kNever; })) {
        Profile profile;
        Table& table = profile.add_table({.name = "cpu", .event = "cpu", .labels = {name}});
        for (int value = 0; value < 100; ++value)
            table.samples[{.labels = profile.dictionary.intern({{name, std::to_string(value)}})}] =
                {.count = 1, .sum = 1};
        fold_rare_rows(profile, 10);
        const bool early =
            find_declared(schema::kLabels, name)->folds == schema::Folds::kBeforeStacks;
        EXPECT_EQ(profile.tables.front().samples.size(), early ? 6U : 11U) << name;
    }
}

// HostPromise sees the other metrics, but has no function hooks on some machines.
TEST(Schema, TheReleasedMetricOfAioIsKept) {
    const schema::Metric& metric = *find_declared(schema::kTables, "aio"_table)->metrics.begin();
    EXPECT_EQ(metric.name, "aio_latency_seconds");
    EXPECT_THAT(std::vector<std::string>(metric.labels.begin(), metric.labels.end()),
                testing::Contains("op"));
}

}  // namespace
}  // namespace iolens::test
