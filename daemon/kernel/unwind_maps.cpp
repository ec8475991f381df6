#include "daemon/kernel/unwind_maps.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "lib/base/owned.h"

namespace iolens {
namespace {

constexpr uint32_t kRequestBytes = 16 << 10;

UniqueFd create_table(size_t rows) {
    const bpf_map_create_opts options{.sz = sizeof options,
                                      .map_flags = BPF_F_INNER_MAP | BPF_F_MMAPABLE};
    return UniqueFd(bpf_map_create(BPF_MAP_TYPE_ARRAY, "iolens_unwind", sizeof(uint32_t),
                                   sizeof(abi::unwind_row), rows, &options));
}

}  // namespace

StatusOr<std::shared_ptr<UnwindMaps>> UnwindMaps::create() {
    auto maps = std::make_shared<UnwindMaps>();
    const UniqueFd pattern = create_table(1);
    const bpf_map_create_opts of_tables{.sz = sizeof of_tables,
                                        .inner_map_fd = static_cast<uint32_t>(pattern.get())};
    maps->tables_ =
        UniqueFd(bpf_map_create(BPF_MAP_TYPE_HASH_OF_MAPS, "iolens_tables", sizeof(uint64_t),
                                sizeof(int), abi::MAX_UNWIND_TABLES, &of_tables));
    maps->processes_ =
        UniqueFd(bpf_map_create(BPF_MAP_TYPE_HASH, "iolens_code", sizeof(uint32_t),
                                sizeof(abi::process_code), abi::MAX_PROCESSES, nullptr));
    maps->requests_ = UniqueFd(
        bpf_map_create(BPF_MAP_TYPE_RINGBUF, "iolens_requests", 0, 0, kRequestBytes, nullptr));
    const bpf_map_create_opts unreadable{.sz = sizeof unreadable, .map_flags = BPF_F_WRONLY};
    maps->stashes_ = UniqueFd(bpf_map_create(BPF_MAP_TYPE_ARRAY, "iolens_stashes", sizeof(uint32_t),
                                             sizeof(abi::stash), abi::STASHES, &unreadable));
    if (!maps->tables_ || !maps->processes_ || !maps->requests_ || !maps->stashes_)
        return errno_error("the kernel refused the BPF maps for user stacks");
    return maps;
}

void UnwindMaps::share_with(BpfObject& object) const {
    object.use_map("processes", processes_.get());
    object.use_map("unwind_tables", tables_.get());
    object.use_map("unwind_requests", requests_.get());
    object.use_map("stashes", stashes_.get());
}

Status UnwindMaps::put_table(uint64_t id, std::span<const abi::unwind_row> rows) const {
    const UniqueFd table = create_table(rows.size() + 1);
    const size_t bytes = rows.size_bytes() + sizeof(abi::unwind_row);
    void* memory = mmap(nullptr, bytes, PROT_WRITE, MAP_SHARED, table.get(), 0);
    if (memory == MAP_FAILED) return errno_error("cannot make an unwind table");
    auto* first = static_cast<abi::unwind_row*>(memory);
    first->offset = rows.size();
    std::ranges::copy(rows, first + 1);
    munmap(memory, bytes);
    const int fd = table.get();
    return bpf_map_update_elem(tables_.get(), &id, &fd, BPF_ANY) == 0
               ? Status()
               : errno_error("cannot add an unwind table");
}

void UnwindMaps::remove_table(uint64_t id) const {
    bpf_map_delete_elem(tables_.get(), &id);
}

bool UnwindMaps::put_process(uint32_t pid, const abi::process_code& code) const {
    return bpf_map_update_elem(processes_.get(), &pid, &code, BPF_ANY) == 0;
}

void UnwindMaps::remove_process(uint32_t pid) const {
    bpf_map_delete_elem(processes_.get(), &pid);
}

void UnwindMaps::serve_requests(const std::stop_token& stop,
                                std::function<void(const abi::unwind_request&)> take) const {
    const auto pass_on = [](void* context, void* request, size_t) {
        (*static_cast<decltype(take)*>(context))(*static_cast<const abi::unwind_request*>(request));
        return 0;
    };
    const Owned<ring_buffer, ring_buffer__free> ring(
        ring_buffer__new(requests_.get(), pass_on, &take, nullptr));
    const UniqueFd stopped(eventfd(0, EFD_CLOEXEC));
    const std::stop_callback wake(stop, [&] { eventfd_write(stopped.get(), 1); });
    for (pollfd sources[] = {{requests_.get(), POLLIN}, {stopped.get(), POLLIN}};
         ring && !stop.stop_requested(); poll(sources, 2, -1))
        ring_buffer__consume(ring.get());
}

}  // namespace iolens
