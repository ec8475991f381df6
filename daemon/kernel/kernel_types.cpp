#include "daemon/kernel/kernel_types.h"

#include <span>

#include <bpf/btf.h>

#include "daemon/kernel/libbpf_log.h"

namespace iolens {

StatusOr<KernelTypes> KernelTypes::load() {
    constexpr const char* kPath = "/sys/kernel/btf/vmlinux";
    const LibbpfLog log;
    btf* types = btf__parse_raw(kPath);
    if (!types)
        return error(
            Code::kFailedPrecondition,
            "this kernel has no usable BTF ({}): boot one built with CONFIG_DEBUG_INFO_BTF=y",
            message(errno_error("{}", kPath)));
    KernelTypes result;
    result.btf_.reset(types, btf__free);
    return result;
}

bool KernelTypes::has_tracepoint(const std::string& name) const {
    return btf__find_by_name_kind(btf_.get(), ("btf_trace_" + name).c_str(), BTF_KIND_TYPEDEF) > 0;
}

std::optional<uint32_t> KernelTypes::enumerator(std::string_view name) const {
    for (uint32_t id = 1; id < btf__type_cnt(btf_.get()); ++id) {
        const btf_type* type = btf__type_by_id(btf_.get(), id);
        if (!btf_is_enum(type)) continue;
        for (const auto& member : std::span(btf_enum(type), btf_vlen(type)))
            if (name == btf__name_by_offset(btf_.get(), member.name_off)) return member.val;
    }
    return std::nullopt;
}

}  // namespace iolens
