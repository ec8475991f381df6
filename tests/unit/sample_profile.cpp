#include "tests/unit/sample_profile.h"

#include <absl/strings/str_split.h>
#include <fmt/ranges.h>

#include "cli/render/report_text.h"

namespace iolens::test {
namespace {

Measure one(uint64_t value, uint64_t samples) {
    Measure measure{.count = 1, .sum = value, .max = value, .samples = samples, .bytes = 4096};
    measure.histogram.add(Histogram::index_of(value), 1);
    return measure;
}

std::string describe(const Dictionary& dictionary, RowKey key) {
    std::set<std::string> labels;
    for (const auto& [name, value] : dictionary.label_sets[key.labels])
        labels.insert(dictionary.strings[name] + "=" + dictionary.strings[value]);
    std::string text = fmt::to_string(fmt::join(labels, ","));
    for (const FrameId id : dictionary.stacks[key.stack]) {
        const Frame& frame = dictionary.frames[id];
        text += fmt::format(";{} {} {} {} {} {}", dictionary.strings[frame.module],
                            dictionary.strings[frame.build_id], frame.offset,
                            dictionary.strings[frame.symbol], frame.namesake, frame.kernel);
    }
    return text;
}

}  // namespace

Profile empty_block_profile(int64_t start_second) {
    const Time start = absl::FromUnixSeconds(start_second);
    Profile profile{{{{start, start + absl::Seconds(10)}}, {{"db1", "6.1.0"}}, absl::Seconds(10)}};
    profile.add_table({"block", "block", "ns", {"comm", "device"}, {"device"}, absl::Seconds(10)});
    return profile;
}

StackId stack_of(Dictionary& dictionary, const std::string& stack) {
    Stack frames;
    for (const std::string& name :
         std::vector<std::string>(absl::StrSplit(stack, ';', absl::SkipEmpty()))) {
        const bool kernel = name.starts_with("k:");
        const Frame frame{.module = dictionary.intern(kernel ? "[kernel.kallsyms]" : "/usr/bin/db"),
                          .build_id = dictionary.intern(kernel ? "" : "c0ffee"),
                          .offset = kernel ? 0 : name.size(),
                          .symbol = dictionary.intern(name.substr(kernel ? 2 : 0, name.find('#'))),
                          .namesake = name.ends_with('#'),
                          .kernel = kernel};
        frames.insert(frames.begin(), dictionary.frames.intern(frame));
    }
    return dictionary.stacks.intern(frames);
}

void add_sample(Profile& profile, const std::string& stack, uint64_t value, const Labels& labels) {
    Dictionary& dictionary = profile.dictionary;
    profile.tables[0].samples[{stack_of(dictionary, stack), dictionary.intern(labels)}].merge(
        one(value, 1));
}

void add_total(Profile& profile, const std::string& device, uint64_t value) {
    const LabelSetId labels = profile.dictionary.intern(Labels{{"device", device}});
    profile.tables[0].totals[{.labels = labels}].merge(one(value, 0));
}

Profile random_profile(std::mt19937& random, int rows) {
    Profile profile = empty_block_profile(1'800'000'000 + static_cast<int64_t>(random() % 40));
    profile.tables[0].losses["recursion"] = profile.tables[0].uncounted = random() % 3;
    for (int row = 0; row < rows; ++row) {
        std::string stack;
        for (auto depth = random() % 6; depth > 0; --depth)
            stack += fmt::format("{}f{};", random() % 2 ? "k:" : "", random() % 5);
        const std::string device = fmt::format("sd{}", random() % 3);
        const uint64_t value = random() >> (random() % 32);
        add_sample(profile, stack, value,
                   {{"comm", fmt::format("p\xff{}", random() % 3)}, {"device", device}});
        add_total(profile, device, value);
    }
    return profile;
}

std::string text_of(const Report& report) {
    Output out;
    write_report(report, {}, out);
    return out.text();
}

std::map<std::string, std::string> contents(const Profile& profile) {
    std::map<std::string, std::string> result;
    for (const Span& span : profile.coverage.spans)
        result[format_rfc3339(span.start)] = format_rfc3339(span.end);
    for (const Host& host : profile.coverage.hosts) result[host.name] = host.kernel;
    result["resolution"] = format_duration(profile.coverage.resolution);
    for (const Table& table : profile.tables) {
        result[table.name] = fmt::format(
            "{} {} {} {} {} {} {}", table.event, table.unit, table.labels, table.total_labels,
            format_duration(table.covered), table.losses, table.uncounted);
        for (const auto rows : {&Table::totals, &Table::samples}) {
            for (const auto& [key, m] : table.*rows) {
                std::string& text =
                    result[fmt::format("{} {} {}", table.name, rows == &Table::totals,
                                       describe(profile.dictionary, key))];
                text += fmt::format("{} {} {} {} {} {}", m.count, m.sum, m.max, m.samples, m.bytes,
                                    m.errors);
                for (const auto& [bucket, count] : m.histogram.buckets())
                    text += fmt::format(" {}:{}", bucket, count);
            }
        }
    }
    return result;
}

}  // namespace iolens::test
