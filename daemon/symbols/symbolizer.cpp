#include "daemon/symbols/symbolizer.h"

#include <algorithm>

#include "lib/elf/demangle.h"
#include "lib/profile/merge.h"
#include "lib/profile/stack_quality.h"

namespace iolens {
namespace {

bool awaits_name(const Frame& frame, const Dictionary& dictionary) {
    return dictionary.strings[frame.build_id].starts_with(ProcessFiles::kIdentityPrefix);
}

void name_frame(Binaries& binaries, Frame& frame, Dictionary& dictionary) {
    if (!awaits_name(frame, dictionary)) return;
    const auto file = binaries.find(dictionary.strings[frame.build_id]);
    if (!file) return;
    frame.build_id = dictionary.intern(file->build_id);
    frame.bias = file->bias(frame.offset);
    if (const auto symbol = file->functions.find(frame.offset + frame.bias)) {
        frame.symbol = dictionary.intern(demangle(symbol->name));
        frame.namesake = symbol->namesake;
    }
}

/// A function whose return is hooked calls a trampoline, which calls that function again.
void drop_trampolines(Stack& stack, const Dictionary& dictionary) {
    for (auto frame = stack.begin(); stack.end() - frame > 2; ++frame)
        if (frame[0] == frame[2] &&
            dictionary.strings[dictionary.frames[frame[1]].symbol].starts_with("bpf_trampoline"))
            stack.erase(frame + 1, frame + 3);
}

}  // namespace

void complete_names(Binaries& binaries, Profile& profile, Duration patience) {
    const auto waiting = [&](const Frame* frame) {
        return awaits_name(*frame, profile.dictionary);
    };
    if (std::ranges::none_of(profile.dictionary.frames.values(), waiting)) return;
    binaries.wait(patience);
    Profile named;
    merge(named, profile, [&](Frame frame, Dictionary& dictionary, Stack& stack) {
        name_frame(binaries, frame, dictionary);
        stack.push_back(dictionary.frames.intern(frame));
    });
    profile = std::move(named);
}

bool is_capture_prologue(std::string_view function) {
    constexpr std::string_view kPrefixes[] = {"bpf_prog_",     "bpf_trampoline", "bpf_trace_run",
                                              "bpf_get_stack", "__bpf_",         "__traceiter_",
                                              "perf_trace_",   "trace_call_bpf"};
    return function.empty() || std::ranges::any_of(kPrefixes, [&](std::string_view prefix) {
               return function.starts_with(prefix);
           });
}

StackId StackBuilder::build(const RawStack& raw) {
    // A return address may be the start of the next function; the call is just before it.
    Stack stack;
    for (size_t i = 0; i < raw.kernel.size(); ++i) {
        const FrameId frame = kernel_frame(raw.kernel[i] - (i > 0));
        const std::string& function = dictionary_.strings[dictionary_.frames[frame].symbol];
        const bool last = i + 1 == raw.kernel.size();
        if (raw.interrupted || !stack.empty() || last || !is_capture_prologue(function))
            stack.push_back(frame);
    }
    drop_trampolines(stack, dictionary_);
    if (raw.user.empty()) return dictionary_.stacks.intern(std::move(stack));

    const auto space = symbols_.processes.find(raw.process);
    for (const uint64_t address : raw.user) {
        const Mapping* mapping = space->find(address);
        if (!mapping) {
            stack.push_back(FrameId{});
            continue;
        }
        FrameId& frame = user_frames_[{raw.process.pid, raw.process.image, address}];
        if (frame == FrameId{}) frame = user_frame(*mapping, address);
        stack.push_back(frame);
    }
    if (raw.truncated)
        stack.push_back(dictionary_.frames.intern({.symbol = dictionary_.intern(kTruncated)}));
    return dictionary_.stacks.intern(std::move(stack));
}

FrameId StackBuilder::kernel_frame(uint64_t address) {
    FrameId& id = kernel_frames_[address];
    if (id != FrameId{}) return id;
    Frame frame{.kernel = true};
    if (const auto location = symbols_.kernel.find(address)) {
        frame.module = dictionary_.intern(location->module);
        frame.symbol = dictionary_.intern(location->symbol.name);
        frame.namesake = location->symbol.namesake;
    }
    return id = dictionary_.frames.intern(frame);
}

FrameId StackBuilder::user_frame(const Mapping& mapping, uint64_t address) {
    Frame frame{.module = dictionary_.intern(mapping.is_jit ? "[JIT]" : mapping.path),
                .build_id = dictionary_.intern(mapping.identity),
                .offset = mapping.is_jit ? address : address - mapping.start + mapping.offset};
    name_frame(*symbols_.binaries, frame, dictionary_);
    return dictionary_.frames.intern(frame);
}

}  // namespace iolens
