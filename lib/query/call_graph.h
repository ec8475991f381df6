// Call graphs by perf's rules.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "lib/base/status.h"

namespace iolens {

struct CallGraphOptions {
    enum class Mode { kNone, kGraph, kFractal, kFlat, kFolded };
    enum class Order { kCaller, kCallee };

    Mode mode = Mode::kGraph;
    double threshold_percent = 0.5;
    std::optional<Order> order;  // by default caller with Children, and callee without
};

/// perf's -g: mode, threshold and order, separated by commas.
StatusOr<CallGraphOptions> parse_call_graph(const std::string& text);

/// A run of functions, each an index into the report's names, that does not branch.
struct CallNode {
    std::vector<uint32_t> functions;
    uint64_t weight = 0;
    uint64_t onward_weight = 0;      // of the chains that go on past this run
    std::vector<CallNode> branches;  // heaviest first, without those under the threshold
};

/// What is left to walk of one stack: `length` functions from `first`, `step` apart.
struct Chain {
    const uint32_t* first;
    int32_t length;
    int32_t step;
    uint64_t weight;
};

/// Chains, each cut where it can no longer be shown, and then merged with its equals.
class ChainSet {
  public:
    /// `showable` is by function.
    void add(Chain chain, std::span<const uint8_t> showable);
    std::span<Chain> chains() { return chains_; }

  private:
    std::vector<Chain> chains_;
    absl::flat_hash_map<uint64_t, uint32_t> places_;  // by a hash of the functions
};

/// Merges the chains, which it consumes, under an empty root. `total` is the event's. In the
/// modes flat and folded, each branch of the root is one whole chain.
CallNode build_call_graph(std::span<Chain> chains, const CallGraphOptions& options, uint64_t total);

}  // namespace iolens
