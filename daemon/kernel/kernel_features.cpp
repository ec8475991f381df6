#include "daemon/kernel/kernel_features.h"

#include <span>

#include <bpf/bpf.h>
#include <bpf/btf.h>

#include "daemon/kernel/libbpf_log.h"
#include "lib/base/file.h"
#include "lib/base/owned.h"

namespace iolens {
namespace {

const std::string kDirectory = "/sys/kernel/btf/";
const std::string kTypesOfKernel = kDirectory + "vmlinux";
const std::string kTracepointPrefix = "btf_trace_";

}  // namespace

Status KernelFeatures::check_types() {
    if (access(kTypesOfKernel.c_str(), F_OK) == 0) return {};
    return error(Code::kFailedPrecondition,
                 "this kernel has no BTF in {}: mount /sys, or boot one built with "
                 "CONFIG_DEBUG_INFO_BTF=y",
                 kTypesOfKernel);
}

StatusOr<KernelFeatures> KernelFeatures::load(bool allow_function_hooks) {
    RETURN_IF_ERROR(check_types());
    const LibbpfLog log;
    btf* types = btf__parse_raw(kTypesOfKernel.c_str());
    if (!types) return errno_error("cannot read the kernel's BTF in {}", kTypesOfKernel);
    KernelFeatures result;
    result.btf_.reset(types, btf__free);
    result.function_hooks_ =
        allow_function_hooks ? result.try_function_hook()
                             : error(Code::kFailedPrecondition, "function hooks are turned off");
    return result;
}

/// Attaches "return 0" for a moment.
Status KernelFeatures::try_function_hook() const {
    // Before "bpf: Fix fexit trampoline", a task that slept in a hooked function woke to freed
    // code.
    if (!layout("bpf_tramp_image"))
        return error(Code::kFailedPrecondition,
                     "function hooks (fentry) can crash this kernel; Linux 5.10.28 mends that");
    const bpf_insn program[] = {{.code = BPF_ALU64 | BPF_MOV}, {.code = BPF_JMP | BPF_EXIT}};
    const bpf_prog_load_opts options{.sz = sizeof options,
                                     .expected_attach_type = BPF_TRACE_FENTRY,
                                     .attach_btf_id = static_cast<uint32_t>(btf__find_by_name_kind(
                                         btf_.get(), "io_schedule", BTF_KIND_FUNC))};
    const UniqueFd loaded(bpf_prog_load(BPF_PROG_TYPE_TRACING, "iolens_try", "Dual MIT/GPL",
                                        program, std::size(program), &options));
    if (loaded && UniqueFd(bpf_raw_tracepoint_open(nullptr, loaded.get()))) return {};
    return errno_error("this kernel refuses function hooks (fentry)");
}

bool KernelFeatures::has_tracepoint(const std::string& name) const {
    return btf__find_by_name_kind(btf_.get(), (kTracepointPrefix + name).c_str(),
                                  BTF_KIND_TYPEDEF) > 0;
}

bool KernelFeatures::has_function(const std::string& name) const {
    return btf__find_by_name_kind(btf_.get(), name.c_str(), BTF_KIND_FUNC) > 0;
}

std::vector<std::string> KernelFeatures::tracepoint_arguments(const std::string& name) const {
    const auto target = [&](int id) {
        const btf_type* type = btf__type_by_id(btf_.get(), btf__resolve_type(btf_.get(), id));
        return type && btf_is_ptr(type) ? btf__type_by_id(btf_.get(), type->type) : type;
    };
    const int id =
        btf__find_by_name_kind(btf_.get(), (kTracepointPrefix + name).c_str(), BTF_KIND_TYPEDEF);
    std::vector<std::string> names;
    if (id <= 0) return names;
    const btf_type* call = target(id);
    // The first is the tracer's own.
    for (const btf_param& argument : std::span(btf_params(call), btf_vlen(call)).subspan(1)) {
        const btf_type* type = target(static_cast<int>(argument.type));
        names.emplace_back(type ? btf__name_by_offset(btf_.get(), type->name_off) : "");
    }
    return names;
}

std::optional<uint32_t> KernelFeatures::enumerator(std::string_view name) const {
    for (uint32_t id = 1; id < btf__type_cnt(btf_.get()); ++id) {
        const btf_type* type = btf__type_by_id(btf_.get(), id);
        if (!btf_is_enum(type)) continue;
        for (const auto& member : std::span(btf_enum(type), btf_vlen(type)))
            if (name == btf__name_by_offset(btf_.get(), member.name_off)) return member.val;
    }
    return std::nullopt;
}

bool KernelFeatures::has_module(const std::string& module) {
    return access((kDirectory + module).c_str(), R_OK) == 0;
}

std::optional<Layout> KernelFeatures::layout(const std::string& structure,
                                             const std::string& module) const {
    std::shared_ptr<btf> types = btf_;
    if (!module.empty())
        types.reset(btf__parse_raw_split((kDirectory + module).c_str(), btf_.get()),
                    [base = btf_](btf* split) { btf__free(split); });
    const int id =
        types ? btf__find_by_name_kind(types.get(), structure.c_str(), BTF_KIND_STRUCT) : 0;
    return id > 0 ? std::optional(Layout(types, id)) : std::nullopt;
}

std::vector<std::string> KernelFeatures::tracepoints() const {
    return names(BTF_KIND_TYPEDEF, kTracepointPrefix);
}

std::vector<std::string> KernelFeatures::functions() const {
    return names(BTF_KIND_FUNC, "");
}

std::vector<std::string> KernelFeatures::names(uint32_t kind, std::string_view prefix) const {
    std::vector<std::string> found;
    const auto add = [&](const btf* types, uint32_t first) {
        for (uint32_t id = first; id < btf__type_cnt(types); ++id) {
            const btf_type* type = btf__type_by_id(types, id);
            if (btf_kind(type) != kind) continue;
            const std::string_view name = btf__name_by_offset(types, type->name_off);
            if (name.starts_with(prefix)) found.emplace_back(name.substr(prefix.size()));
        }
    };
    add(btf_.get(), 1);
    for (const std::string& module : list_directory(kDirectory)) {
        if (module == "vmlinux") continue;
        const Owned<btf, btf__free> types(
            btf__parse_raw_split((kDirectory + module).c_str(), btf_.get()));
        if (types) add(types.get(), btf__type_cnt(btf_.get()));
    }
    return found;
}

}  // namespace iolens
