#include "lib/diagnose/onset.h"

#include <cmath>

namespace iolens {
namespace {

constexpr size_t kMostDated = 8;

struct Level {
    Span span;
    double rate;
};

std::vector<Level> levels_of(std::span<const Profile> steps, const Finding& finding) {
    std::vector<Condition> where = finding.trace.where;
    where.push_back({"host"_label, finding.host});
    std::vector<Level> levels;
    for (const Profile& step : steps) {
        const Table* table = step.find(finding.trace.table);
        if (!table || step.coverage.spans.empty() || table->covered <= Duration()) continue;
        RowFilter filter(step.dictionary, where);
        double sum = 0, count = 0;
        for (const auto& [key, measure] : table->samples) {
            if (!filter(key)) continue;
            sum += static_cast<double>(finding.cause == "io-errors" ? measure.errors : measure.sum);
            count += static_cast<double>(measure.count);
        }
        const double seconds = absl::ToDoubleSeconds(step.coverage.per_host(table->covered));
        // Lengths vary by orders of magnitude.
        levels.push_back({step.coverage.extent(), finding.trace.by_length
                                                      ? std::cbrt(sum / std::max(count, 1.0))
                                                      : sum / seconds});
    }
    return levels;
}

void date(const std::vector<Level>& levels, Span range, Finding& finding) {
    const auto inside = std::ranges::find_if(
        levels, [&](const Level& level) { return level.span.reaches_into(range); });
    if (inside == levels.end()) return;
    const double peak = std::ranges::max_element(inside, levels.end(), {}, &Level::rate)->rate;
    if (peak == 0) return;
    // A third of the way from the calm to the peak. With no calm in sight, all of it is high.
    const double calm = std::ranges::min(levels, {}, &Level::rate).rate;
    const double high =
        calm > (finding.trace.by_length ? 0.8 : 0.5) * peak ? calm : calm + (peak - calm) / 3;
    const auto is_high = [&](const Level& level) { return level.rate >= high; };
    auto first = std::find_if(inside, levels.end(), is_high);
    while (first != levels.begin() && is_high(*std::prev(first))) --first;
    finding.since = first->span.start;
    finding.began_earlier = first == levels.begin();
    // The last step can be a moment, which falls between two waits.
    const bool brief = levels.size() > 1 &&
                       levels.back().span.length() < levels[levels.size() - 2].span.length() / 2;
    finding.ongoing = is_high(levels.back()) || (brief && is_high(levels[levels.size() - 2]));
}

}  // namespace

std::vector<Selection> traces_of(const std::vector<Finding>& findings) {
    std::map<std::string, std::vector<const Trace*>> tables;
    for (const Finding& finding : findings | std::views::take(kMostDated))
        if (!finding.since && !finding.trace.table.empty())
            tables[finding.trace.table].push_back(&finding.trace);
    std::vector<Selection> selections;
    for (const auto& [table, traces] : tables) {
        Selection& selection = selections.emplace_back(
            Selection{.events = {table}, .keys = {"host"_label, "pid"_label}});
        for (const Trace* trace : traces) {
            for (const Condition& condition : trace->where) {
                selection.keys.push_back(condition.label);
                // Conditions on one label are alternatives, so those that all have can be joined.
                if (std::ranges::all_of(traces,
                                        [&](const Trace* other) {
                                            return std::ranges::count(other->where, condition.label,
                                                                      &Condition::label) > 0;
                                        }) &&
                    std::ranges::count(selection.where, condition) == 0)
                    selection.where.push_back(condition);
            }
        }
        std::ranges::sort(selection.keys);
        selection.keys.erase(std::ranges::unique(selection.keys).begin(), selection.keys.end());
    }
    return selections;
}

void date_findings(std::span<const Profile> steps, Span range, std::vector<Finding>& findings) {
    for (Finding& finding : findings | std::views::take(kMostDated))
        if (!finding.since && !finding.trace.table.empty())
            date(levels_of(steps, finding), range, finding);
}

}  // namespace iolens
