#include "daemon/engine/late_unwinder.h"

#include <spdlog/spdlog.h>

namespace iolens {

StatusOr<LateUnwinder> LateUnwinder::start(BpfObject object, const UnwindMaps& maps) {
    maps.share_with(object);
    RETURN_IF_ERROR(object.load({"walk_stash", "free_stashes"}));
    ASSIGN_OR_RETURN(const std::span<std::byte> memory, object.share(".data.late"));
    return LateUnwinder(std::move(object), reinterpret_cast<abi::late_walk*>(memory.data()));
}

bool LateUnwinder::walk(Origin& origin) {
    walk_->stash = origin.task.stash;
    if (!object_.run("walk_stash").ok() || walk_->depth < origin.user.size()) return true;
    origin.user.assign(walk_->frames, walk_->frames + walk_->depth);
    origin.task.truncated = walk_->end != abi::WALK_WHOLE;
    return walk_->end != abi::WALK_NEEDS_TABLE;
}

void LateUnwinder::complete(std::vector<Origin*> origins, Symbolizer& symbols,
                            Duration drained_at) {
    // Each round can find one more library.
    constexpr int kRounds = 4;
    const Duration deadline = monotonic_time() + absl::Milliseconds(200);
    for (int round = 0;; ++round) {
        std::erase_if(origins, [&](Origin* origin) { return walk(*origin); });
        if (origins.empty() || round == kRounds || monotonic_time() > deadline) break;
        std::map<ProcessKey, AddressSpaces::Stacks> wanted;
        for (const Origin* origin : origins)
            wanted[ProcessKey::of(origin->task.space)].push_back(&origin->user);
        symbols.processes.prepare(wanted, deadline - monotonic_time());
        symbols.binaries->wait_for_tables(deadline - monotonic_time());
    }
    walk_->free_before = absl::ToInt64Nanoseconds(drained_at);
    if (const Status freed = object_.run("free_stashes"); !freed.ok())
        spdlog::error("{}", message(freed));
}

}  // namespace iolens
