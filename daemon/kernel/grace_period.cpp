#include "daemon/kernel/grace_period.h"

#include <bpf/bpf.h>

namespace iolens {

StatusOr<GracePeriod> GracePeriod::create() {
    GracePeriod result;
    result.inner_ = UniqueFd(bpf_map_create(BPF_MAP_TYPE_ARRAY, "iolens_inner", 4, 4, 1, nullptr));
    if (!result.inner_) return errno_error("the kernel refused to create a BPF map");
    const bpf_map_create_opts options{.sz = sizeof options,
                                      .inner_map_fd = static_cast<uint32_t>(result.inner_.get())};
    result.outer_ =
        UniqueFd(bpf_map_create(BPF_MAP_TYPE_ARRAY_OF_MAPS, "iolens_outer", 4, 4, 1, &options));
    if (!result.outer_) return errno_error("the kernel refused to create a BPF map of maps");
    return result;
}

Status GracePeriod::wait() const {
    const uint32_t key = 0;
    const int inner = inner_.get();
    if (bpf_map_update_elem(outer_.get(), &key, &inner, BPF_ANY) != 0)
        return errno_error("cannot wait for the BPF programs");
    return {};
}

}  // namespace iolens
