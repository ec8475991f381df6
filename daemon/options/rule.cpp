#include "daemon/options/rule.h"

namespace iolens {
namespace {

template <uint64_t Measure::* Field>
double field(const Measure& measure) {
    return static_cast<double>(measure.*Field);
}

template <int Thousandths>
double quantile(const Measure& measure) {
    return static_cast<double>(measure.quantile(Thousandths / 1000.0));
}

constexpr Statistic kStatistics[] = {
    {"total", true, "", field<&Measure::sum>},
    {"count", true, "events", field<&Measure::count>},
    {"errors", true, "errors", field<&Measure::errors>},
    {"bytes", true, "bytes", field<&Measure::bytes>},
    {"mean", false, "", [](const Measure& measure) { return measure.mean(); }},
    {"p50", false, "", quantile<500>, true},
    {"p99", false, "", quantile<990>, true},
    {"p999", false, "", quantile<999>, true},
    {"max", false, "", field<&Measure::max>},
};

const Statistic* named(std::string_view name) {
    return std::ranges::find(kStatistics, name, &Statistic::name);
}

}  // namespace

std::span<const Statistic> statistics() {
    return kStatistics;
}

ReportSpec Rule::report() const {
    ReportSpec spec = ReportSpec::flat(event, where, by);
    spec.keys.emplace_back("host"_label);  // no keys at all would ask for every stack
    return spec;
}

Selection Rule::selection() const {
    if (finds_stalls) return {};
    return judges_cost ? Selection{.events = {event, "cpu"_table}} : report().selection();
}

std::vector<Rule> built_in_rules() {
    return {
        {.name = std::string(kLockGrowth),
         .event = "lock"_table,
         .by = {"class"_label},
         .above = 50e6,
         .growth = 3,
         .judges_cost = true},
        {.name = "latency-growth",
         .event = "block"_table,
         .by = {"device"_label, "op"_label},
         .statistic = named("p99"),
         .above = 5e6,
         .growth = 4,
         .least_count = 100},
        {.name = "stuck-io",
         .event = "block.stuck"_table,
         .by = {"device"_label},
         .statistic = named("max"),
         .intervals = 1,
         .least_count = 0},
        {.name = "stall",
         .event = "wall"_table,
         .by = {"wait"_label, "mount"_label},
         .above = 250e6,
         .intervals = 1,
         .finds_stalls = true},
    };
}

}  // namespace iolens
