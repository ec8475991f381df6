#include "lib/query/selection.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>
#include <fmt/ranges.h>

#include "lib/profile/merge.h"
#include "lib/query/layers.h"

namespace iolens {
namespace {

bool totals_can_filter(const TableHeader& table, const std::vector<Condition>& where) {
    return !table.total_labels.empty() &&
           std::ranges::all_of(where, [&](const Condition& condition) {
               return table.total_labels.contains(condition.label);
           });
}

}  // namespace

bool Condition::matches(std::string_view text) const {
    std::string_view pattern = value;
    const size_t star = pattern.find('*');
    if (star == pattern.npos) return text == pattern;
    if (!text.starts_with(pattern.substr(0, star))) return false;
    text.remove_prefix(star);
    pattern.remove_prefix(star + 1);
    for (size_t next = 0; (next = pattern.find('*')) != pattern.npos;
         pattern.remove_prefix(next + 1)) {
        const size_t found = text.find(pattern.substr(0, next));
        if (found == text.npos) return false;
        text.remove_prefix(found + next);
    }
    return text.ends_with(pattern);
}

bool allows(const std::vector<Condition>& where, std::string_view label, std::string_view text) {
    auto own = where | std::views::filter([&](const Condition& one) { return one.label == label; });
    return own.empty() ||
           std::ranges::any_of(own, [&](const Condition& one) { return one.matches(text); });
}

bool Selection::includes(const TableHeader& table) const {
    return events.empty() || std::ranges::any_of(events, [&](const std::string& event) {
               return event == table.name || event == table.event;
           });
}

bool Selection::totals_suffice(const TableHeader& table) const {
    return totals_can_filter(table, where) &&
           std::ranges::all_of(
               keys, [&](const std::string& key) { return table.total_labels.contains(key); });
}

Status check_keys(const Selection& selection, const std::vector<TableHeader>& tables) {
    const std::vector<std::string> frame_keys = schema::labels_of(schema::Scope::kFrame);
    Names events, known(frame_keys.begin(), frame_keys.end());
    for (const TableHeader& table : tables) {
        if (!selection.includes(table)) continue;
        events.insert(table.event);
        known.insert(table.labels.begin(), table.labels.end());
    }
    std::vector<std::string> used = selection.keys;
    for (const Condition& condition : selection.where) used.push_back(condition.label);
    for (const std::string& key : used)
        if (!known.contains(key))
            return error(Code::kInvalidArgument, "'{}' is not a key of {}; the keys are {}", key,
                         fmt::join(events, " or "), fmt::join(known, ", "));
    return {};
}

StatusOr<Condition> parse_condition(const std::string& text) {
    const size_t equals = text.find('=');
    if (equals == 0 || equals == std::string::npos)
        return error(Code::kInvalidArgument, "'{}' is not LABEL=VALUE, such as device=sda", text);
    ASSIGN_OR_RETURN(std::string label, parse_key(text.substr(0, equals)));
    absl::string_view value = absl::string_view(text).substr(equals + 1);
    if ((label == "device"_label || label == "kname"_label) && absl::ConsumePrefix(&value, "/dev/"))
        absl::ConsumePrefix(&value, "mapper/");
    return Condition{std::move(label), std::string(value)};
}

StatusOr<std::string> parse_key(const std::string& text) {
    const std::string key(absl::StripAsciiWhitespace(text));
    if (!std::ranges::all_of(key, absl::ascii_isgraph))
        return error(Code::kInvalidArgument, "'{}' is not a key, such as comm or symbol", text);
    return key == "sym" ? std::string("symbol"_label) : key;
}

bool is_frame_key(std::string_view key) {
    return schema::has_scope(key, schema::Scope::kFrame);
}

std::vector<Condition> conditions_on(const TableHeader& table, std::vector<Condition> where) {
    std::erase_if(where, [&](const Condition& condition) {
        return !is_frame_key(condition.label) && !table.labels.contains(condition.label);
    });
    return where;
}

std::string frame_value(const Dictionary& dictionary, const Frame& frame, std::string_view key) {
    if (key == "layer"_label) return std::string(layer_name(layer_of(dictionary, frame)));
    return key == "dso"_label ? dso_name(dictionary, frame) : symbol_name(dictionary, frame);
}

std::string symbol_name(const Dictionary& dictionary, const Frame& frame) {
    if (frame.symbol != StringId{}) return dictionary.strings[frame.symbol];
    return frame.offset ? fmt::format("{:#018x}", frame.offset) : "[unknown]";
}

std::string dso_name(const Dictionary& dictionary, const Frame& frame) {
    const std::string& path = dictionary.strings[frame.module];
    return path.empty() ? "[unknown]" : path.substr(path.rfind('/') + 1);
}

RowFilter::RowFilter(const Dictionary& dictionary, const std::vector<Condition>& where,
                     Frames frames)
    : dictionary_(dictionary),
      depth_(frames == Frames::kLeaf ? 1 : INT32_MAX),
      label_verdicts_(dictionary.label_sets.size()),
      stack_verdicts_(dictionary.stacks.size()) {
    for (const Condition& condition : where)
        (is_frame_key(condition.label) ? frames_ : labels_)[condition.label].push_back(condition);
}

bool RowFilter::operator()(RowKey key) {
    const auto judge = [this](std::vector<Verdict>& verdicts, auto id) {
        Verdict& verdict = verdicts[index(id)];
        if (verdict == Verdict::kUnknown) verdict = passes(id) ? Verdict::kPass : Verdict::kFail;
        return verdict == Verdict::kPass;
    };
    return judge(label_verdicts_, key.labels) &&
           (frames_.empty() || judge(stack_verdicts_, key.stack));
}

bool RowFilter::passes(LabelSetId labels) const {
    return std::ranges::all_of(labels_, [&](const auto& allowed) {
        return allows(allowed.second, allowed.first, dictionary_.label(labels, allowed.first));
    });
}

bool RowFilter::passes(StackId stack) const {
    return std::ranges::all_of(frames_, [&](const auto& allowed) {
        return std::ranges::any_of(
            dictionary_.stacks[stack] | std::views::take(depth_), [&](FrameId frame) {
                return allows(allowed.second, allowed.first,
                              frame_value(dictionary_, dictionary_.frames[frame], allowed.first));
            });
    });
}

void add_time_key(Profile& profile) {
    if (profile.coverage.spans.empty()) return;
    // To the second, which joins the intervals of several hosts.
    const std::string start = format_rfc3339(nearest_second(profile.coverage.extent().start));
    for (Table& table : profile.tables) {
        if (!table.labels.emplace("time"_label).second) continue;  // a host's static label
        if (!table.total_labels.empty()) table.total_labels.emplace("time"_label);
        for (Rows* rows : {&table.totals, &table.samples})
            for (auto& [key, measure] : std::exchange(*rows, {}))
                (*rows)[{key.stack, profile.dictionary.relabel(key.labels, "time"_label, start)}] =
                    std::move(measure);
    }
}

Status check_size(const Profile& profile, size_t most_rows) {
    if (profile.row_count() <= most_rows) return {};
    return error(
        Code::kResourceExhausted,
        "the answer has more than the limit of {} rows: narrow it with -e, --where or --since",
        most_rows);
}

void merge_selected(Profile& into, const Profile& from, const Selection& selection) {
    into.coverage.merge(from.coverage);
    Importer import(from.dictionary, into.dictionary);
    RowFilter filter(from.dictionary, selection.where);
    const auto copy = [&](const Rows& rows, Rows& target) {
        for (const auto& [key, measure] : rows)
            if (filter(key)) target[import(key)].merge(measure);
    };
    for (const Table& table : from.tables) {
        if (!selection.includes(table)) continue;
        Table& merged = into.add_table(table);
        if (totals_can_filter(table, selection.where))
            copy(table.totals, merged.totals);
        else
            merged.total_labels.clear();
        if (selection.needs_samples(table)) copy(table.samples, merged.samples);
    }
}

}  // namespace iolens
