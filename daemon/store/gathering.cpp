#include "daemon/store/gathering.h"

#include <absl/cleanup/cleanup.h>

#include "lib/profile/fold.h"

namespace iolens {

Status CallersMemory::refusal() const {
    return error(Code::kResourceExhausted,
                 "the daemon's clients hold its limit of {} MiB: ask for less with -e, --where or "
                 "a shorter interval, or try again",
                 bytes.limit() >> 20);
}

Status Gathering::add(const Piece& piece, bool kept) {
    memory_.merges.acquire();
    const absl::Cleanup release = [&] { memory_.merges.release(); };
    ASSIGN_OR_RETURN(const auto opened, piece.open());
    merge_selected(profile, *opened, selection_);
    fold_rare_rows(profile, most_stacks_);
    if (share_.resize(profile.bytes(), kept ? memory_.bytes.limit() / 3 : 0)) return {};
    clear();
    return memory_.refusal();
}

void Gathering::clear() {
    profile = {};
    std::ignore = share_.resize(0);
}

}  // namespace iolens
