#pragma once

#include "lib/query/call_graph.h"
#include "lib/query/selection.h"

namespace iolens {

struct ReportSpec {
    std::string event;  // empty for the profile's first
    std::vector<Condition> where;
    std::vector<std::string> keys = {"comm"_label, "dso"_label, "symbol"_label};
    bool children = true;
    CallGraphOptions call_graph;

    std::string focus;  // patterns; see check_pattern()
    std::string ignore;
    /// perf's --comms, --dsos, --symbols and --pid. They look at the leaf alone, and what they
    /// leave out still counts towards 100%, unless `relative`.
    std::vector<Condition> only;
    bool relative = false;
    size_t max_stack = SIZE_MAX;
    double percent_limit = 0;

    /// Rows alone: no Children, and no call graphs.
    static ReportSpec flat(std::string event, std::vector<Condition> where,
                           std::vector<std::string> keys) {
        return {std::move(event),
                std::move(where),
                std::move(keys),
                false,
                {.mode = CallGraphOptions::Mode::kNone}};
    }

    ReportSpec without_graphs() const {
        ReportSpec spec = *this;
        spec.children = false;
        spec.call_graph.mode = CallGraphOptions::Mode::kNone;
        return spec;
    }

    bool has_key(std::string_view key) const { return std::ranges::count(keys, key) > 0; }

    /// Of `wall`, where it would drown the rest.
    bool asks_for_idle_time() const {
        return has_key("state"_label) || std::ranges::any_of(where, [](const Condition& one) {
                   return one.label == "state"_label || one.label == "wait"_label;
               });
    }

    /// The rows that the report needs.
    Selection selection() const {
        Selection selection{.where = where, .keys = keys};
        if (!event.empty()) selection.events = {event};
        if (event == "wall"_table) selection.keys.emplace_back("state"_label);
        if (event == "fsync"_table) selection.keys.emplace_back("seen"_label);
        for (const Condition& condition : only) selection.keys.push_back(condition.label);
        if (!focus.empty() || !ignore.empty()) selection.keys.emplace_back("symbol"_label);
        std::ranges::sort(selection.keys);
        selection.keys.erase(std::ranges::unique(selection.keys).begin(), selection.keys.end());
        return selection;
    }
};

}  // namespace iolens
