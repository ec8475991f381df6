#include "daemon/kernel/news_maps.h"

#include <sys/mman.h>

#include <bpf/bpf.h>

namespace iolens {

StatusOr<std::shared_ptr<NewsMaps>> NewsMaps::create() {
    constexpr uint32_t kKey = sizeof(uint32_t);
    auto maps = std::make_shared<NewsMaps>();
    const bpf_map_create_opts mappable{.sz = sizeof mappable, .map_flags = BPF_F_MMAPABLE};
    maps->news_ = UniqueFd(bpf_map_create(BPF_MAP_TYPE_ARRAY, "iolens_news", kKey,
                                          sizeof(abi::thread_news), 1, &mappable));
    maps->completions_ = UniqueFd(bpf_map_create(BPF_MAP_TYPE_PERCPU_ARRAY, "iolens_done", kKey,
                                                 sizeof(abi::last_completion), 1, nullptr));
    maps->followers_ = UniqueFd(bpf_map_create(BPF_MAP_TYPE_PROG_ARRAY, "iolens_follow", kKey,
                                               sizeof(int), abi::SWITCH_FOLLOWERS, nullptr));
    void* memory =
        mmap(nullptr, sizeof(abi::thread_news), PROT_READ, MAP_SHARED, maps->news_.get(), 0);
    if (memory == MAP_FAILED || !maps->completions_ || !maps->followers_)
        return errno_error("the kernel refused the BPF maps that sources share");
    maps->memory_.reset(memory, [](void* address) { munmap(address, sizeof(abi::thread_news)); });
    return maps;
}

void NewsMaps::share_with(BpfObject& object) const {
    if (!object.has_map("thread_news")) return;
    object.use_map("thread_news", news_.get());
    object.use_map("completions", completions_.get());
    object.use_map("followers", followers_.get());
}

bool NewsMaps::call_last(uint32_t place) {
    const std::list<int>& programs = programs_[place];
    return (programs.empty()
                ? bpf_map_delete_elem(followers_.get(), &place)
                : bpf_map_update_elem(followers_.get(), &place, &programs.back(), BPF_ANY)) == 0;
}

StatusOr<std::shared_ptr<void>> NewsMaps::follow_switches(abi::switch_follower place,
                                                          const BpfObject& object,
                                                          const std::string& program) {
    const std::scoped_lock lock(mutex_);
    std::list<int>& programs = programs_[place];
    const auto entry = programs.insert(programs.end(), object.program_fd(program));
    if (!call_last(place)) {
        programs.erase(entry);
        return errno_error("the kernel refused to pass switches on to {}", program);
    }
    return std::shared_ptr<void>(this, [self = shared_from_this(), place, entry](void*) {
        const std::scoped_lock relock(self->mutex_);
        self->programs_[place].erase(entry);
        self->call_last(place);
    });
}

bool NewsMaps::has_waiters_for(abi::switch_follower source) const {
    const auto* news = static_cast<const volatile abi::thread_news*>(memory_.get());
    return monotonic_time() - absl::Nanoseconds(news->needed_at[source]) < absl::Milliseconds(500);
}

}  // namespace iolens
