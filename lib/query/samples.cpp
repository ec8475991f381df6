#include "lib/query/samples.h"

#include <re2/re2.h>

#include "lib/query/wait_reason.h"

namespace iolens {
namespace {

StatusOr<const Table*> choose_table(const Profile& profile, const std::string& event) {
    if (profile.tables.empty()) return error(Code::kNotFound, "nothing was measured in that time");
    const std::string& name = event.empty() ? profile.tables.front().name : event;
    std::vector<std::string> names, units;
    for (const Table& table : profile.tables) {
        names.push_back(table.name);
        if (table.name == name) units.push_back(table.unit);
    }
    if (units.empty())
        return error(Code::kInvalidArgument, "there is no event '{}' here; the events are {}", name,
                     fmt::join(names, ", "));
    if (units.size() > 1)
        return error(
            Code::kFailedPrecondition,
            "'{}' was measured in {}, which do not add up: ask for one host or a shorter time",
            name, fmt::join(units, " and in "));
    return profile.find(name);
}

/// A misspelt state or wait must not read as a thread that never was in it.
Status check_wall_values(const std::vector<Condition>& where) {
    for (const Condition& condition : where) {
        if (condition.label != "state"_label && condition.label != "wait"_label) continue;
        const std::vector<std::string> names =
            condition.label == "wait"_label
                ? wait_names()
                : std::vector<std::string>{"running", "runnable", "blocked", "idle"};
        if (std::ranges::none_of(names, [&](const auto& name) { return condition.matches(name); }))
            return error(Code::kInvalidArgument, "wall has no {} '{}'; they are {}",
                         condition.label, condition.value, fmt::join(names, ", "));
    }
    return {};
}

/// Whether a stack has a frame whose symbol or shared object matches.
class FramePattern {
  public:
    FramePattern(const Dictionary& dictionary, const std::string& pattern)
        : dictionary_(dictionary) {
        if (pattern.empty()) return;
        const RE2 expression(pattern, RE2::Quiet);
        for (const Frame* frame : dictionary.frames.values())
            matches_.push_back(RE2::PartialMatch(symbol_name(dictionary, *frame), expression) ||
                               RE2::PartialMatch(dso_name(dictionary, *frame), expression));
    }

    bool is_in(StackId stack, bool without_pattern) const {
        if (matches_.empty()) return without_pattern;
        return std::ranges::any_of(dictionary_.stacks[stack],
                                   [&](FrameId frame) { return matches_[index(frame)]; });
    }

  private:
    const Dictionary& dictionary_;
    std::vector<bool> matches_;
};

}  // namespace

bool is_of_a_program(const Dictionary& dictionary, RowKey key) {
    const std::string& kind = dictionary.label(key.labels, "kind"_label);
    if (kind == "user" || kind == "io-worker" || kind == "kernel") return kind != "kernel";
    // It was stored without a kind, or a host's static label has taken the name.
    const Stack& stack = dictionary.stacks[key.stack];
    return stack.empty() || !dictionary.frames[stack.back()].kernel ||
           dictionary.label(key.labels, "comm"_label).starts_with("iou-");
}

Status check_pattern(const std::string& pattern) {
    constexpr size_t kLongest = 4096;
    if (pattern.size() > kLongest)
        return error(Code::kInvalidArgument, "a pattern can have {} bytes", kLongest);
    const RE2 expression(pattern, RE2::Quiet);
    return expression.ok() ? Status()
                           : error(Code::kInvalidArgument, "it is not a regular expression: {}",
                                   expression.error());
}

StatusOr<Samples> select_samples(const Profile& profile, const ReportSpec& spec) {
    const Dictionary& dictionary = profile.dictionary;
    ASSIGN_OR_RETURN(const Table* table, choose_table(profile, spec.event));
    RETURN_IF_ERROR(check_keys(spec.selection(), {*table}));
    Samples samples{dictionary, profile.coverage, *table, spec.selection().totals_suffice(*table),
                    spec.max_stack};

    RowFilter where(dictionary, spec.where);
    const FramePattern focus(dictionary, spec.focus), ignore(dictionary, spec.ignore);
    const Rows& rows = samples.from_totals ? table->totals : table->samples;
    samples.rows.reserve(rows.size());
    for (const auto& [key, measure] : rows)
        if (where(key) && focus.is_in(key.stack, true) && !ignore.is_in(key.stack, false))
            samples.rows.push_back({key, &measure, false});
    if (table->name == "wall"_table && samples.rows.empty())
        RETURN_IF_ERROR(check_wall_values(spec.where));
    if (table->name == "wall"_table && !spec.asks_for_idle_time())
        std::erase_if(samples.rows, [&](const Samples::Row& row) {
            if (dictionary.label(row.key.labels, "state"_label) != "idle") return false;
            samples.idle += row.measure->sum;
            return true;
        });
    // For the same answer every time, and to walk the dictionary in order.
    std::ranges::sort(samples.rows, {}, &Samples::Row::key);

    // An I/O passes through every layer of a stacked device, so only one layer may be added up.
    if (table->labels.contains("level"_label) && !samples.rows.empty()) {
        const auto level = [&](const Samples::Row& row) -> std::string_view {
            // The clones that dm-multipath sends down its paths have no submitter to sample.
            if (!samples.from_totals && dictionary.label(row.key.labels, "multipath"_label) == "dm")
                return "";
            return dictionary.label(row.key.labels, "level"_label);
        };
        const std::string_view lowest = level(std::ranges::min(samples.rows, {}, level));
        for (Samples::Row& row : samples.rows)
            samples.has_upper_layers |= row.upper_layer = level(row) != lowest;
        if (!spec.has_key("device"_label) && !spec.has_key("kname"_label) &&
            !spec.has_key("level"_label))
            std::erase_if(samples.rows, std::mem_fn(&Samples::Row::upper_layer));
    }

    RowFilter only(dictionary, spec.only, RowFilter::Frames::kLeaf);
    std::erase_if(samples.rows, [&](const Samples::Row& row) {
        if (only(row.key)) return false;
        samples.hidden += row.measure->sum;
        return true;
    });
    return samples;
}

}  // namespace iolens
