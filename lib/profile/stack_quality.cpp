#include "lib/profile/stack_quality.h"

namespace iolens {

void StackQuality::add(const Dictionary& dictionary, StackId stack, uint64_t samples) {
    const Stack& ids = dictionary.stacks[stack];
    if (ids.empty()) return;
    const std::string& outermost = dictionary.strings[dictionary.frames[ids.back()].symbol];
    const bool cut = outermost == kTruncated;
    uint64_t user = 0, with_names = 0;
    for (const FrameId id : std::span(ids).first(ids.size() - cut)) {
        const Frame& frame = dictionary.frames[id];
        user += !frame.kernel;
        with_names += !frame.kernel && frame.symbol != StringId{};
    }
    const bool stands_in = ids.size() == 1 && outermost.starts_with('[');  // as [other] does
    if (user == 0 || stands_in) return;
    stacks += samples;
    whole += cut ? 0 : samples;
    named += with_names == user ? samples : 0;
    frames += user * samples;
    named_frames += with_names * samples;
}

void StackQuality::add(const Profile& profile) {
    for (const Table& table : profile.tables)
        // These have other tables' stacks again.
        if (table.name != "block.stage"_table && table.name != "wall"_table)
            for (const auto& [key, measure] : table.samples)
                add(profile.dictionary, key.stack, measure.samples);
}

}  // namespace iolens
