#include "daemon/sources/lock_patterns.h"

#include <atomic>

namespace iolens {

struct LockPatterns::Structure {
    struct Lock {
        std::string_view member;
        std::string_view name;
        bool spins = false;
    };

    std::string module;  // unless it is built in
    std::string name;
    /// What proves that an address is one of these: `pointer` leads to the member `back` or, if
    /// that starts with '*', to where that member does.
    std::string_view pointer;
    std::string_view back;
    std::vector<Lock> locks;
    const char* inode = nullptr;
    const char* disk = nullptr;
};

namespace {

constexpr bool kSpins = true;

// A member that a kernel lacks is passed over, so a renamed one is listed under both names.
const LockPatterns::Structure kStructures[] = {
    {"",
     "inode",
     "i_data.host",
     "",
     {{"i_rwsem", "i_rwsem"},
      {"i_data.invalidate_lock", "invalidate_lock"},
      {"i_data.i_mmap_rwsem", "i_mmap_rwsem"},
      {"i_lock", "i_lock", kSpins},
      {"i_data.i_pages.xa_lock", "i_pages.xa_lock", kSpins},
      {"i_data.private_lock", "i_private_lock", kSpins},
      {"i_data.i_private_lock", "i_private_lock", kSpins}},
     ""},
    {"",
     "mm_struct",
     "owner->mm",
     "",
     {{"mmap_lock", "mmap_lock"}, {"page_table_lock", "page_table_lock", kSpins}}},
    {"",
     "kioctx",
     "reqs.data->ref",
     "reqs",
     {{"ring_lock", "kioctx.ring_lock"},
      {"completion_lock", "kioctx.completion_lock", kSpins},
      {"ctx_lock", "kioctx.ctx_lock", kSpins},
      {"wait.lock", "kioctx.wait", kSpins}}},
    {"",
     "io_ring_ctx",
     "refs.data->ref",
     "refs",
     {{"uring_lock", "uring_lock"}, {"completion_lock", "io_ring_ctx.completion_lock", kSpins}}},
    {"", "rq", "cfs.rq", "", {{"__lock", "rq_lock", kSpins}}},
    {"", "request_queue", "disk->queue", "", {{"queue_lock", "queue_lock", kSpins}}},
    {"",
     "super_block",
     "s_root->d_sb",
     "",
     {{"s_umount", "s_umount"},
      {"s_writers.rw_sem", "sb_writers"},
      {"s_inode_list_lock", "s_inode_list_lock", kSpins}},
     nullptr,
     "s_id"},
    {"jbd2",
     "journal_s",
     "j_sb_buffer->b_data",
     "*j_superblock",
     {{"j_checkpoint_mutex", "j_checkpoint_mutex"},
      {"j_state_lock", "j_state_lock", kSpins},
      {"j_list_lock", "j_list_lock", kSpins},
      {"j_wait_done_commit.lock", "j_wait_done_commit", kSpins}},
     nullptr,
     "j_devname"},
    {"ext4",
     "ext4_inode_info",
     "vfs_inode.i_data.host",
     "vfs_inode",
     {{"i_data_sem", "i_data_sem"}, {"i_es_lock", "i_es_lock", kSpins}},
     "vfs_inode"},
    {"xfs", "xfs_inode", "i_vnode.i_data.host", "i_vnode", {{"i_lock", "xfs_ilock"}}, "i_vnode"},
};

}  // namespace

LockPatterns::LockPatterns(abi::lock_patterns& shared, const KernelFeatures& kernel)
    : shared_(shared) {
    for (const Structure& structure : kStructures) {
        if (const auto layout = kernel.layout(structure.name))
            add(structure, *layout);
        else if (!structure.module.empty())
            waiting_.push_back(&structure);
    }
    add_waiting(kernel);
}

void LockPatterns::follow_modules() {
    if (std::ranges::none_of(waiting_, KernelFeatures::has_module, &Structure::module)) return;
    if (const StatusOr<KernelFeatures> kernel = KernelFeatures::load(false); kernel.ok())
        add_waiting(*kernel);
}

void LockPatterns::add_waiting(const KernelFeatures& kernel) {
    std::erase_if(waiting_, [&](const Structure* structure) {
        if (!KernelFeatures::has_module(structure->module)) return false;
        if (const auto layout = kernel.layout(structure->name, structure->module))
            add(*structure, *layout);
        return true;
    });
}

void LockPatterns::add(const Structure& structure, const Layout& layout) {
    const auto offset = [&](std::string_view path, size_t step = 0) -> uint32_t {
        const std::vector<uint32_t> offsets = layout.offsets(path);
        return step < offsets.size() ? offsets[step] : abi::NO_OFFSET;
    };
    const bool indirect = structure.back.starts_with('*');
    abi::lock_pattern pattern{
        .via = {offset(structure.pointer), offset(structure.pointer, 1)},
        .back = offset(structure.back.substr(indirect)),
        .back_is_pointer = indirect,
        .inode = structure.inode ? offset(structure.inode) : abi::NO_OFFSET,
        .disk = structure.disk ? offset(structure.disk) : abi::NO_OFFSET,
    };
    if (pattern.via[0] == abi::NO_OFFSET || pattern.back == abi::NO_OFFSET) return;
    for (const Structure::Lock& lock : structure.locks) {
        pattern.lock = offset(lock.member);
        pattern.spins = lock.spins;
        if (pattern.lock == abi::NO_OFFSET || names_.size() == abi::MAX_LOCK_PATTERNS) continue;
        shared_.pattern[names_.size()] = pattern;
        names_.push_back(lock.name);
        std::atomic_ref(shared_.count).store(names_.size());
    }
}

}  // namespace iolens
