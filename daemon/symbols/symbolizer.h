#pragma once

#include <span>

#include "daemon/symbols/address_spaces.h"
#include "daemon/symbols/kernel_symbols.h"
#include "lib/profile/profile.h"

namespace iolens {

/// Turns addresses into frames. For the draining thread.
class Symbolizer {
  public:
    KernelSymbols kernel;
    std::shared_ptr<const UnwindMaps> unwind;
    std::shared_ptr<Binaries> binaries = std::make_shared<Binaries>(unwind);
    AddressSpaces processes{binaries, unwind};
};

/// Names the frames whose files had not been read when they were made. For any thread.
void complete_names(Binaries& binaries, Profile& profile, Duration patience);

struct RawStack {
    ProcessKey process;
    std::span<const uint64_t> kernel;  // leaf first
    std::span<const uint64_t> user;    // each inside its instruction

    bool interrupted;  // taken by a sampling interrupt, not by a hook
    bool truncated = false;
};

/// Builds the stacks of one profile.
class StackBuilder {
  public:
    StackBuilder(Symbolizer& symbols, Dictionary& dictionary)
        : symbols_(symbols), dictionary_(dictionary) {}

    StackId build(const RawStack& raw);

  private:
    FrameId kernel_frame(uint64_t address);
    FrameId user_frame(const Mapping& mapping, uint64_t address);

    Symbolizer& symbols_;
    Dictionary& dictionary_;
    absl::flat_hash_map<uint64_t, FrameId> kernel_frames_;
    absl::flat_hash_map<std::tuple<uint32_t, uint64_t, uint64_t>, FrameId> user_frames_;
};

/// Whether a kernel function only carries a hook to our program.
bool is_capture_prologue(std::string_view function);

}  // namespace iolens
