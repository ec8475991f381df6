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

/// perf rounds one up and the other down.
uint64_t least_weight(const CallGraphOptions& options, uint64_t whole) {
    const double least = static_cast<double>(whole) * (options.threshold_percent / 100);
    return static_cast<uint64_t>(options.mode == Mode::kFractal ? std::ceil(least) : least);
}

void sort_branches(CallNode& node) {
    std::ranges::sort(node.branches, [](const CallNode& a, const CallNode& b) {
        return std::tie(b.weight, a.functions) < std::tie(a.weight, b.functions);
    });
}

void list_whole_chains(const CallNode& node, std::vector<uint32_t> path, uint64_t least,
                       CallNode& list) {
    path.insert(path.end(), node.functions.begin(), node.functions.end());
    if (const uint64_t own = node.weight - node.onward_weight; own > 0 && own >= least)
        list.branches.push_back({path, own});
    for (const CallNode& branch : node.branches) list_whole_chains(branch, path, least, list);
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
    const uint64_t least = least_weight(options, whole);

    // Most functions have a few callees, and splitting off each of those is faster than sorting.
    constexpr int kFewCallees = 6;
    const auto function = [](const Chain& chain) { return *chain.first; };
    uint64_t left = node.onward_weight;
    for (int callee = 0; !chains.empty() && left >= least; ++callee) {
        if (callee == kFewCallees) std::ranges::sort(chains, {}, function);
        const auto is_same = [first = function(chains.front())](const Chain& chain) {
            return *chain.first == first;
        };
        const std::span<Chain> same(
            chains.begin(), callee < kFewCallees ? std::ranges::partition(chains, is_same).begin()
                                                 : std::ranges::partition_point(chains, is_same));
        chains = chains.subspan(same.size());
        CallNode branch{.weight = weigh(same)};
        left -= branch.weight;
        if (branch.weight < least) continue;
        take_common_run(same, branch);
        add_branches(same, options, total, branch);
        node.branches.push_back(std::move(branch));
    }
    sort_branches(node);
}

}  // namespace

StatusOr<CallGraphOptions> parse_call_graph(const std::string& text) {
    CallGraphOptions options;
    const std::vector<std::string> words = absl::StrSplit(text, ',', absl::SkipEmpty());
    bool has_threshold = false;
    for (const std::string& word : words) {
        double& threshold = options.threshold_percent;
        if (word == "graph")
            options.mode = Mode::kGraph;
        else if (word == "fractal")
            options.mode = Mode::kFractal;
        else if (word == "flat")
            options.mode = Mode::kFlat;
        else if (word == "folded")
            options.mode = Mode::kFolded;
        else if (word == "function" || word == "percent")
            continue;  // perf's defaults, and all that there is here
        else if (word == "none")
            options.mode = Mode::kNone;
        else if (word == "caller")
            options.order = Order::kCaller;
        else if (word == "callee")
            options.order = Order::kCallee;
        else if (!absl::SimpleAtod(word, &threshold) || std::isnan(threshold) || threshold < 0 ||
                 threshold > 100)
            return error(
                Code::kInvalidArgument,
                "'{}' is not graph, fractal, flat, folded, none, caller, callee or a percentage",
                word);
        else if (std::exchange(has_threshold, true))
            return error(Code::kInvalidArgument,
                         "there is no limit on the number of branches: give one number, the least "
                         "percentage");
    }
    return options;
}

void ChainSet::add(Chain chain, std::span<const uint8_t> showable) {
    uint64_t hash = 0;
    int32_t length = 0;
    for (; length < chain.length && showable[chain.first[ptrdiff_t{length} * chain.step]];
         ++length) {
        hash = (hash + chain.first[ptrdiff_t{length} * chain.step] + 1) * 0x9e3779b97f4a7c15;
        hash ^= hash >> 29;
    }
    if (length == 0) return;
    const auto [place, fresh] = places_.try_emplace(hash, chains_.size());
    if (fresh) chains_.push_back({chain.first, length, chain.step, 0});
    chains_[place->second].weight += chain.weight;
}

CallNode build_call_graph(std::span<Chain> chains, const CallGraphOptions& options,
                          uint64_t total) {
    CallNode root{.weight = weigh(chains)};
    add_branches(chains, options, total, root);
    if (options.mode != Mode::kFlat && options.mode != Mode::kFolded) return root;
    CallNode list{.weight = root.weight};
    list_whole_chains(root, {}, least_weight(options, total), list);
    sort_branches(list);
    return list;
}

}  // namespace iolens
