#include "lib/query/functions.h"

namespace iolens {

Functions::Functions(const Dictionary& dictionary, const ReportSpec& spec)
    : dictionary_(dictionary),
      by_dso_(spec.has_key("dso"_label)),
      by_symbol_(spec.has_key("symbol"_label)),
      by_layer_(spec.has_key("layer"_label)),
      uses_stacks_(by_dso_ || by_symbol_ || by_layer_ ||
                   spec.call_graph.mode != CallGraphOptions::Mode::kNone) {
    for (const Frame* frame :
         dictionary.frames.values() | std::views::take(uses_stacks_ ? dictionary.frames.size() : 1))
        function_of_.push_back(number(*frame, by_layer_ ? layer_of(dictionary, *frame) : Layer{}));
}

uint32_t Functions::number(const Frame& frame, Layer layer) {
    const std::string dso = dso_name(dictionary_, frame);
    const Identity identity{dso, symbol_name(dictionary_, frame), frame.namesake, layer};
    const auto [known, fresh] = function_ids_.try_emplace(identity, functions_.size());
    if (fresh) {
        functions_.push_back({&frame, layer});
        const Identity place =
            by_symbol_ ? identity
                       : Identity{by_dso_ ? dso : "", "", 0,
                                  layer == Layer::kInterrupt ? Layer::kOtherKernel : layer};
        place_of_.push_back(place_ids_.try_emplace(place, place_ids_.size()).first->second);
    }
    return known->second;
}

void Functions::append(std::span<const FrameId> stack, std::vector<uint32_t>& functions) {
    if (!uses_stacks_) return;
    for (const FrameId frame : stack) functions.push_back(function_of_[index(frame)]);
    if (!by_layer_) return;

    Layer caller = Layer::kApplication;
    for (uint32_t& function : std::span(functions).last(stack.size()) | std::views::reverse) {
        if (functions_[function].layer != Layer::kOtherKernel) {
            caller = functions_[function].layer;
        } else if (is_storage(caller)) {
            const auto [helper, fresh] = helpers_.try_emplace({function, caller});
            if (fresh) helper->second = number(frame(function), caller);
            function = helper->second;
        }
    }
}

std::string Functions::value(uint32_t function, std::string_view key) const {
    return key == "layer"_label ? std::string(layer_name(functions_[function].layer))
                                : frame_value(dictionary_, frame(function), key);
}

std::vector<std::string> Functions::names() const {
    std::vector<std::string> names;
    names.reserve(functions_.size());
    for (const auto& [frame, layer] : functions_) {
        const std::string name = symbol_name(dictionary_, *frame);
        names.push_back(name == kNullAddress ? "0"
                        : frame->symbol == StringId{} && frame->offset
                            ? fmt::format("{:#x}", frame->offset)
                            : name);
    }
    return names;
}

}  // namespace iolens
