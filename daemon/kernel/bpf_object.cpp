#include "daemon/kernel/bpf_object.h"

#include <linux/capability.h>
#include <sys/mman.h>

#include <algorithm>

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <spdlog/spdlog.h>

#include "daemon/kernel/libbpf_log.h"
#include "daemon/kernel/privileges.h"

namespace iolens {
namespace {

/// libbpf refuses options whose padding is not zero, which braces do not promise.
template <typename Options>
Options libbpf_options() {
    auto options = Options();
    options.sz = sizeof options;
    return options;
}

void require(bool condition, std::string_view name) {
    if (condition) return;
    spdlog::critical("the daemon and its BPF programs disagree about '{}'", name);
    std::abort();
}

bpf_program* find_program(bpf_object* object, const std::string& name) {
    bpf_program* program = bpf_object__find_program_by_name(object, name.c_str());
    require(program != nullptr, name);
    return program;
}

StatusOr<Link> own_link(bpf_link* link, const bpf_program* program) {
    if (!link)
        return errno_error("the kernel refused to attach {}", bpf_program__section_name(program));
    return Link(link, bpf_link__destroy);
}

}  // namespace

StatusOr<BpfObject> BpfObject::open(const void* image, size_t size) {
    const LibbpfLog log;
    auto options = libbpf_options<bpf_object_open_opts>();
    options.object_name = "iolens";
    // For a type that this kernel lacks, libbpf searches the modules, and fails if it may not.
    if (!has_capability(CAP_SYS_ADMIN)) options.btf_custom_path = "/sys/kernel/btf/vmlinux";
    bpf_object* object = bpf_object__open_mem(image, size, &options);
    if (!object) return errno_error("cannot open the BPF programs ({})", log.reason());
    BpfObject result;
    result.object_.reset(object, bpf_object__close);
    return result;
}

bool BpfObject::has_map(const char* map) const {
    return bpf_object__find_map_by_name(object_.get(), map) != nullptr;
}

bpf_map* BpfObject::find_map(const char* name) const {
    require(has_map(name), name);
    return bpf_object__find_map_by_name(object_.get(), name);
}

void BpfObject::set_entries(const char* map, uint32_t entries) {
    require(bpf_map__set_max_entries(find_map(map), entries) == 0, map);
}

void BpfObject::use_map(const char* map, int fd) {
    require(bpf_map__reuse_fd(find_map(map), fd) == 0, map);
}

void BpfObject::set_value_size(const char* map, uint32_t bytes) {
    require(bpf_map__set_value_size(find_map(map), bytes) == 0, map);
}

void BpfObject::set_constants(const char* section, const void* value, size_t size) {
    require(bpf_map__set_initial_value(find_map(section), value, size) == 0, section);
}

Status BpfObject::load(const std::vector<std::string>& programs) {
    bpf_program* program = nullptr;
    bpf_object__for_each_program(program, object_.get()) bpf_program__set_autoload(program, false);
    for (const std::string& name : programs)
        bpf_program__set_autoload(find_program(object_.get(), name), true);

    const LibbpfLog log;
    if (const int failure = bpf_object__load(object_.get())) {
        std::string reason = log.reason();
        // The verifier then says only that it does not know the helper.
        if (reason.find(" bpf_probe_read") != std::string::npos)
            reason += "; is the kernel in lockdown=confidentiality, which forbids it?";
        errno = -failure;
        return errno_error("the kernel refused the BPF programs ({})", reason);
    }
    return {};
}

StatusOr<Link> BpfObject::attach(const std::string& name) {
    const LibbpfLog log;
    const bpf_program* program = find_program(object_.get(), name);
    return own_link(bpf_program__attach(program), program);
}

Status BpfObject::set_function(const std::string& program, const std::string& function) {
    const LibbpfLog log;
    if (bpf_program__set_attach_target(find_program(object_.get(), program), 0, function.c_str()) !=
        0)
        return errno_error("cannot find {} in the kernel's BTF", function);
    return {};
}

StatusOr<Link> BpfObject::attach_to_tracepoint(const std::string& name,
                                               const std::string& tracepoint) {
    const LibbpfLog log;
    const bpf_program* program = find_program(object_.get(), name);
    return own_link(bpf_program__attach_raw_tracepoint(program, tracepoint.c_str()), program);
}

Status BpfObject::run(const std::string& program) {
    auto options = libbpf_options<bpf_test_run_opts>();
    if (bpf_prog_test_run_opts(bpf_program__fd(find_program(object_.get(), program)), &options) !=
        0)
        return errno_error("the kernel refused to run {}", program);
    return {};
}

Status BpfObject::iterate(const Link& link) {
    const UniqueFd pass(bpf_iter_create(bpf_link__fd(link.get())));
    if (!pass) return errno_error("the kernel refused to start an iterator");
    // Ours print nothing, so a read ends only with the last object, or after a million.
    for (char nothing = 0; read(pass.get(), &nothing, 1) < 0;)
        if (errno != EAGAIN) return errno_error("an iterator failed");
    return {};
}

int BpfObject::program_fd(const std::string& program) const {
    return bpf_program__fd(find_program(object_.get(), program));
}

StatusOr<Link> BpfObject::attach_to_perf_event(const std::string& name, int fd) {
    const LibbpfLog log;
    const bpf_program* program = find_program(object_.get(), name);
    return own_link(bpf_program__attach_perf_event(program, fd), program);
}

StatusOr<std::span<std::byte>> BpfObject::share(const char* name) {
    const bpf_map* map = find_map(name);
    const size_t size = size_t{(bpf_map__value_size(map) + 7) & ~7U} * bpf_map__max_entries(map);
    void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map), 0);
    if (memory == MAP_FAILED) return errno_error("cannot map the BPF array {}", name);
    mappings_.emplace_back(memory, [size](void* address) { munmap(address, size); });
    return std::span(static_cast<std::byte*>(memory), size);
}

void BpfObject::lookup(const char* map, const void* key, void* value) const {
    require(bpf_map_lookup_elem(bpf_map__fd(find_map(map)), key, value) == 0, map);
}

BpfObject::Usage BpfObject::usage(const std::string& program) const {
    bpf_prog_info info{};
    uint32_t size = sizeof info;
    bpf_obj_get_info_by_fd(bpf_program__fd(find_program(object_.get(), program)), &info, &size);
    return {info.recursion_misses, absl::Nanoseconds(info.run_time_ns)};
}

StatusOr<UniqueFd> BpfObject::time_programs() {
    UniqueFd accounting(bpf_enable_stats(BPF_STATS_RUN_TIME));
    if (!accounting) return errno_error("timing the BPF programs needs CAP_SYS_ADMIN");
    return accounting;
}

uint32_t BpfObject::possible_cpus() {
    return std::max(libbpf_num_possible_cpus(), 1);
}

}  // namespace iolens
