#pragma once

#include "lib/query/layers.h"
#include "lib/query/report_spec.h"

namespace iolens {

/// Numbers a profile's frames by function, and functions by what a report's frame keys tell apart
/// (a "place").
class Functions {
  public:
    Functions(const Dictionary& dictionary, const ReportSpec& spec);

    /// Leaf first. Nothing, if the report has no use for stacks.
    void append(std::span<const FrameId> stack, std::vector<uint32_t>& functions);

    size_t count() const { return functions_.size(); }
    uint32_t place_of(uint32_t function) const { return place_of_[function]; }
    const Frame& frame(uint32_t function) const { return *functions_[function].frame; }
    std::string value(uint32_t function, std::string_view key) const;

    /// By function, as call graphs show them.
    std::vector<std::string> names() const;

  private:
    struct Function {
        const Frame* frame;
        Layer layer;
    };
    using Identity = std::tuple<std::string, std::string, uint32_t, Layer>;

    uint32_t number(const Frame& frame, Layer layer);

    const Dictionary& dictionary_;
    const bool by_dso_, by_symbol_, by_layer_, uses_stacks_;
    std::vector<uint32_t> function_of_;  // by FrameId
    std::vector<Function> functions_;
    std::vector<uint32_t> place_of_;
    absl::flat_hash_map<Identity, uint32_t> function_ids_, place_ids_;
    absl::flat_hash_map<std::pair<uint32_t, Layer>, uint32_t> helpers_;
};

}  // namespace iolens
