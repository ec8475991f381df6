#include "lib/query/call_graph.h"

#include <algorithm>
#include <cmath>

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

namespace iolens {
namespace {

using Mode = CallGraphOptions::Mode;
using Order = CallGraphOptions::Order;

uint64_t weigh(std::span<const Chain> chains) {
    uint64_t weight = 0;
    for (const Chain& chain : chains) weight += chain.weight;
    return weight;
}

/// Moves the functions that all the chains start with into the node.
void take_common_run(std::span<Chain> chains, CallNode& node) {
    const auto goes_along = [&](const Chain& chain) {
        return chain.length > 0 && *chain.first == *chains.front().first;
    };
    while (std::ranges::all_of(chains, goes_along)) {
        node.functions.push_back(*chains.front().first);
        for (Chain& chain : chains)
            if (--chain.length > 0) chain.first += chain.step;
    }
}

/// Branches under the threshold are never built, which keeps large profiles cheap.
void add_branches(std::span<Chain> chains, const CallGraphOptions& options, uint64_t total,
                  CallNode& node) {
    const auto ended = std::ranges::partition(chains, [](const Chain& c) { return c.length > 0; });
    chains = chains.first(chains.size() - ended.size());
    node.onward_weight = weigh(chains);
    const uint64_t whole = options.mode == Mode::kFractal ? node.onward_weight : total;
    const double least = static_cast<double>(whole) * options.threshold_percent / 100;
    if (static_cast<double>(node.onward_weight) < least) return;

    const auto function = [](const Chain& chain) { return *chain.first; };
    std::ranges::sort(chains, {}, function);
    while (!chains.empty()) {
        const auto end = std::ranges::upper_bound(chains, function(chains.front()), {}, function);
        const std::span<Chain> same(chains.begin(), end);
        chains = chains.subspan(same.size());
        CallNode branch{.weight = weigh(same)};
        if (static_cast<double>(branch.weight) < least) continue;
        take_common_run(same, branch);
        add_branches(same, options, total, branch);
        node.branches.push_back(std::move(branch));
    }
    std::ranges::sort(node.branches, std::greater{}, &CallNode::weight);
}

}  // namespace

StatusOr<CallGraphOptions> parse_call_graph(const std::string& text) {
    CallGraphOptions options;
    const std::vector<std::string> words = absl::StrSplit(text, ',', absl::SkipEmpty());
    for (const std::string& word : words) {
        double& threshold = options.threshold_percent;
        if (word == "graph")
            options.mode = Mode::kGraph;
        else if (word == "fractal")
            options.mode = Mode::kFractal;
        else if (word == "none")
            options.mode = Mode::kNone;
        else if (word == "caller")
            options.order = Order::kCaller;
        else if (word == "callee")
            options.order = Order::kCallee;
        else if (!absl::SimpleAtod(word, &threshold) || std::isnan(threshold) || threshold < 0 ||
                 threshold > 100)
            return error(Code::kInvalidArgument,
                         "'{}' is not graph, fractal, none, caller, callee or a percentage", word);
    }
    return options;
}

CallNode build_call_graph(std::span<Chain> chains, const CallGraphOptions& options,
                          uint64_t total) {
    CallNode root{.weight = weigh(chains)};
    add_branches(chains, options, total, root);
    return root;
}

}  // namespace iolens
