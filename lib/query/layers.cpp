#include "lib/query/layers.h"

#include "lib/profile/stack_quality.h"
#include "lib/query/prefixes.h"
#include "lib/query/selection.h"

namespace iolens {
namespace {

struct LayerRule {
    Layer layer;
    Prefixes functions;
    Prefixes modules{""};
};

// The first that matches decides.
const LayerRule kRules[] = {
    {Layer::kLocking,
     Prefixes("raw_spin raw_read raw_write raw_res_spin do_raw_ queued_ native_queued_ pv_queued_ "
              "pv_wait pv_kick "
              "resilient_queued raw_callee_save___pv kvm_wait kvm_kick mutex_ ww_mutex rt_mutex "
              "rt_spin rwsem_ osq_ down$ down_read down_write "
              "down_common down_interruptible down_killable down_timeout downgrade_write up$ "
              "up_read up_write percpu_down percpu_up percpu_rwsem "
              "lockref_ futex_ do_futex lock_text_start")},
    {Layer::kInterrupt,
     Prefixes("asm_sysvec_ asm_common_interrupt asm_exc_ apic_timer_interrupt "
              "common_interrupt ret_from_intr el1h_64_ el0t_64_irq el1_irq el0_da el0_ia")},
    {Layer::kScheduler,
     Prefixes("schedule$ schedule_ io_schedule sched_ preempt_ cond_resched finish_task_switch "
              "context_switch switch_ try_to_wake_up ttwu_ "
              "wake_up_ default_wake_function autoremove_wake enqueue_ dequeue_task dequeue_entit "
              "pick_next pick_task put_prev set_next_ select_task_rq select_idle "
              "update_curr update_load_avg update_rq_clock check_preempt wakeup_preempt "
              "activate_task newidle_ load_balance psi_ do_idle cpuidle_ cpu_startup_entry "
              "default_idle arch_cpu_idle intel_idle acpi_idle poll_idle native_safe_halt "
              "pv_native_safe_halt start_secondary")},
    {Layer::kAsync,
     Prefixes("aio_ iocb_ io_ x64_sys_io_ arm64_sys_io_ do_sys_io_ se_sys_io_ do_io_ lookup_ioctx "
              "read_events put_reqs_available get_reqs_available "
              "refill_reqs user_refill_reqs tctx_task_work")},
    {Layer::kSyscall,
     Prefixes("entry_SYSCALL entry_SYSRET system_call do_syscall_ syscall_ x64_sys_ ia32_sys_ "
              "do_sys_ se_sys_ sys_ SyS_ ksys_ exit_to_user_mode el0_svc do_el0_svc el0t_64_sync "
              "invoke_syscall arm64_sys_")},
    {Layer::kFilesystem,
     Prefixes("ext4_ ext2_ mpage_ mb_ jbd2_ kjournald2 start_this_handle add_transaction_credits "
              "wait_transaction_locked do_get_write_access "
              "xfs xlog_ btrfs_ extent_write f2fs_ nfs ceph_ fuse_ ovl_ zfs_ zpl_ shmem_ iomap_ "
              "dio_ blockdev_direct_IO do_blockdev_direct_IO"),
     Prefixes("ext4$ jbd2$ xfs$ btrfs$ f2fs$ nfs ceph$ fuse$ overlay$ zfs$ spl$")},
    {Layer::kPageCache,
     Prefixes("filemap_ folio_ pagecache_ page_cache_ find_get_ generic_perform_write "
              "generic_file_buffered generic_fadvise do_writepages write_cache_pages "
              "writeback_ wb_ balance_dirty_pages file_write_and_wait file_fdatawait wait_on_page "
              "lock_page unlock_page add_to_page_cache read_pages ondemand_readahead "
              "truncate_inode_pages invalidate_inode_pages invalidate_mapping mapping_ mark_buffer "
              "block_write_ block_commit_ bread_ getblk find_get_block wait_on_buffer lock_buffer "
              "sync_dirty_buffer submit_bh end_buffer_ create_empty_buffers")},
    {Layer::kBlock,
     Prefixes("blk_ blkdev_ blkcg_ blkg_ bdev_ bio_ submit_bio elv_ dd_ deadline_ bfq_ kyber_ "
              "rq_qos_ wbt_ ioc_ iocg_ throtl_ tg_ sbitmap_ update_io_ticks "
              "ll_back_merge attempt_merge generic_make_request dm_ md_ raid"),
     Prefixes("dm_ md_mod$ raid bfq$ kyber bcache$")},
    {Layer::kDriver,
     Prefixes("nvme_ scsi_ sd_ ata_ ahci_ virtblk_ virtio_ virtqueue_ vring_ vp_ loop_ lo_ null_ "
              "nullb_ rbd_ nbd_ ublk_ zram_ megasas_ mpt3sas_ mmc_"),
     Prefixes("nvme scsi_ sd_mod$ libata$ ahci$ virtio loop$ null_blk$ rbd$ nbd$ ublk_ zram$ "
              "megaraid mpt3sas$ qla2xxx$ lpfc$")},
    {Layer::kVfs,
     Prefixes("vfs_ do_iter_ new_sync_ rw_verify_area generic_file_ generic_write_ do_fsync "
              "do_filp_open do_dentry_open path_ link_path_walk walk_component lookup_ "
              "filename_ open_last_lookups d_ dput dentry_ iput iget inode_ evict fget fput fdget "
              "file_ touch_atime mnt_ fsnotify notify_change do_truncate iterate_dir")},
};

const Prefixes& kLocking = kRules[0].functions;

const Prefixes kSlowPaths(
    "queued_spin_lock_slowpath native_queued_spin_lock_slowpath pv_queued_spin_lock_slowpath "
    "queued_read_lock_slowpath "
    "queued_write_lock_slowpath osq_lock mutex_lock_slowpath mutex_lock_killable_slowpath "
    "mutex_lock_interruptible_slowpath mutex_spin_on_owner "
    "mutex_optimistic_spin rwsem_down_ rwsem_spin_on_owner rwsem_optimistic_spin");

// They only pass a lock on.
const Prefixes kLockWrappers(
    "xfs_ilock$ btrfs_tree_lock btrfs_tree_read_lock btrfs_inode_lock$ task_rq_lock$ rq_lock");

const Prefixes kRuntimeLibraries("libc. libc- libpthread libstdc++ libc++ libgcc_s ld-");
const Prefixes kUserLockCode(
    "pthread_ lll_ futex_ GI___ gthread_ std::mutex std::__mutex std::recursive_mutex "
    "std::timed_mutex std::shared_mutex "
    "std::lock_guard std::unique_lock std::scoped_lock std::condition_variable std::sys::");

struct WaitRule {
    Wait wait;
    std::string_view name;
    Prefixes functions;
};

// In the order of Wait. The innermost match decides; from kDirectIo on, only if there is no other.
const WaitRule kWaits[] = {
    {Wait::kOther, "something else", Prefixes("")},
    {Wait::kLock, "another lock",
     Prefixes(
         "rwsem_down_ mutex_lock percpu_rwsem_wait percpu_down_ down_common rt_mutex_slowlock")},
    {Wait::kTag, "a free request", Prefixes("blk_mq_get_tag")},
    {Wait::kQos, "an I/O throttle", Prefixes("rq_qos_wait ioc_rqos_throttle blkcg_maybe_throttle")},
    {Wait::kDirty, "dirty pages to be written", Prefixes("balance_dirty_pages")},
    {Wait::kJournal, "the journal",
     Prefixes("jbd2_log_wait_ jbd2_complete_transaction jbd2_fc_begin_commit ext4_fc_commit "
              "start_this_handle wait_transaction_ add_transaction_credits do_get_write_access "
              "xlog_ xfs_log_force xfs_log_reserve btrfs_sync_log btrfs_commit_transaction "
              "btrfs_wait_for_commit wait_log_commit wait_current_trans wait_for_commit")},
    {Wait::kReclaim, "memory",
     Prefixes("try_to_free_pages try_to_free_mem_cgroup_pages do_try_to_free_pages shrink_node "
              "reclaim_throttle mem_cgroup_handle_over_high try_to_compact_pages")},
    {Wait::kDirectIo, "direct I/O to finish",
     Prefixes("iomap_dio_ inode_dio_wait blkdev_direct_IO dio_await btrfs_wait_ordered "
              "btrfs_start_ordered_extent")},
    {Wait::kPageCache, "the page cache",
     Prefixes("folio_wait_ folio_lock wait_on_page lock_page wait_on_buffer lock_buffer filemap_")},
};

// A write to memory.reclaim or a node's reclaim file: no allocation is waiting for it.
const Prefixes kProactiveReclaim("memory_reclaim$ user_proactive_reclaim$");

// As the label `by` has them.
const std::pair<std::string_view, Prefixes> kThrottles[] = {
    {"wbt", Prefixes("wbt_wait$")},
    {"iocost", Prefixes("ioc_rqos_throttle$")},
    {"io.latency", Prefixes("blkcg_iolatency_throttle$")},
    {"limit", Prefixes("blk_throtl_bio$")}};

// They wake a task, or pass it work.
const Prefixes kHandOffs(
    "try_to_wake_up ttwu_ wake_up schedule$ sched_ raw_spin_rq_lock task_rq_lock prepare_to_wait "
    "finish_wait add_wait_queue remove_wait_queue queue_work loop_queue_ loop_process_work");

const Prefixes kHowItSleeps(
    "schedule$ schedule_ io_schedule blk_io_schedule preempt_schedule context_switch "
    "finish_task_switch switch_to");
const Prefixes kParavirtualSpins("pv_queued_ raw_callee_save___pv");
const Prefixes kInterruptEntries(
    "asm_sysvec_ asm_common_interrupt el1h_64_irq el0t_64_irq do_softirq handle_softirqs");
const Prefixes kFutexCode(
    "futex_ do_futex x64_sys_futex se_sys_futex do_sys_futex x64_sys_call do_syscall_ "
    "entry_SYSCALL arm64_sys_futex invoke_syscall el0_svc do_el0_svc el0t_64_sync");
const Prefixes kInodeLocks("i_rwsem$ xfs_ilock$ invalidate_lock$ i_data_sem$ i_mmap_rwsem$");

}  // namespace

Layer kernel_layer(std::string_view module, std::string_view function) {
    for (const LayerRule& rule : kRules)
        if (rule.modules.match(module)) return rule.layer;
    for (const LayerRule& rule : kRules)
        if (rule.functions.match(function)) return rule.layer;
    return Layer::kOtherKernel;
}

bool has_kernel_frame(const Dictionary& dictionary, StackId stack, const Prefixes& functions) {
    return std::ranges::any_of(dictionary.stacks[stack], [&](FrameId id) {
        const Frame& frame = dictionary.frames[id];
        return frame.kernel && functions.match(dictionary.strings[frame.symbol]);
    });
}

std::string_view layer_name(Layer layer) {
    constexpr std::string_view kNames[] = {
        "application", "syscall", "AIO/io_uring", "VFS",     "filesystem",   "page cache",
        "block",       "driver",  "scheduler",    "locking", "other kernel", "other kernel"};
    return kNames[static_cast<size_t>(layer)];
}

Layer layer_of(const Dictionary& dictionary, const Frame& frame) {
    if (!frame.kernel) return Layer::kApplication;
    std::string_view module = dictionary.strings[frame.module];
    if (module.starts_with('[')) module = module.substr(1, module.size() - 2);
    return kernel_layer(module, dictionary.strings[frame.symbol]);
}

bool is_in_lock_slow_path(const Dictionary& dictionary, StackId stack) {
    for (const FrameId id : dictionary.stacks[stack]) {
        const Frame& frame = dictionary.frames[id];
        const std::string& function = dictionary.strings[frame.symbol];
        if (!frame.kernel || !kLocking.match(function)) break;
        if (kSlowPaths.match(function)) return true;
    }
    return false;
}

Wait wait_of(std::string_view function) {
    const auto* rule = std::ranges::find_if(
        kWaits, [&](const WaitRule& one) { return one.functions.match(function); });
    return rule == std::end(kWaits) ? Wait::kOther : rule->wait;
}

Wait wait_in(const Dictionary& dictionary, StackId stack) {
    Wait vague = Wait::kOther;
    for (const FrameId id : dictionary.stacks[stack]) {
        const Frame& frame = dictionary.frames[id];
        if (!frame.kernel) break;
        const Wait wait = wait_of(dictionary.strings[frame.symbol]);
        if (wait == Wait::kOther) continue;
        if (wait == Wait::kReclaim && has_kernel_frame(dictionary, stack, kProactiveReclaim)) break;
        if (wait < Wait::kDirectIo) return wait;
        if (vague == Wait::kOther) vague = wait;
    }
    return vague;
}

std::string_view wait_name(Wait wait) {
    return kWaits[static_cast<size_t>(wait)].name;
}

std::string wait_pattern(Wait wait) {
    return fmt::to_string(fmt::join(kWaits[static_cast<size_t>(wait)].functions.words(), "|"));
}

std::string_view throttle_in(const Dictionary& dictionary, StackId stack) {
    for (const FrameId id : dictionary.stacks[stack])
        for (const auto& [name, functions] : kThrottles)
            if (functions.match(dictionary.strings[dictionary.frames[id].symbol])) return name;
    return "";
}

bool spins_to_hand_off(const Dictionary& dictionary, StackId stack) {
    for (const FrameId id : dictionary.stacks[stack]) {
        const std::string& function = dictionary.strings[dictionary.frames[id].symbol];
        if (kHandOffs.match(function)) return true;
        if (!kLocking.match(function)) break;
    }
    return false;
}

bool spins_paravirtually(const Dictionary& dictionary, StackId stack) {
    return has_kernel_frame(dictionary, stack, kParavirtualSpins);
}

bool is_in_interrupt(const Dictionary& dictionary, StackId stack) {
    return has_kernel_frame(dictionary, stack, kInterruptEntries);
}

bool writes_a_journal(const Dictionary& dictionary, StackId stack) {
    static const Prefixes writers(
        "jbd2_journal_commit_transaction jbd2_write_superblock ext4_fc_commit xlog_write_iclog "
        "xlog_sync xlog_state_release_iclog btrfs_sync_log");
    return has_kernel_frame(dictionary, stack, writers);
}

bool is_how_it_sleeps(std::string_view function) {
    return kHowItSleeps.match(function);
}

std::vector<std::string> telling_frames(const Dictionary& dictionary, StackId stack, size_t most) {
    std::vector<std::string> names;
    for (const FrameId id : dictionary.stacks[stack]) {
        std::string name = symbol_name(dictionary, dictionary.frames[id]);
        if (names.size() < most && (!names.empty() || !kHowItSleeps.match(name)))
            names.push_back(std::move(name));
    }
    return names;
}

bool is_futex_code(const std::string& function) {
    return kFutexCode.match(function);
}

bool is_inode_lock(std::string_view lock_class) {
    return kInodeLocks.match(lock_class);
}

bool is_runtime_library(std::string_view name) {
    return kRuntimeLibraries.match(name);
}

std::string lock_caller(const Dictionary& dictionary, StackId stack, bool user) {
    const Frame* last = nullptr;
    for (const FrameId id : dictionary.stacks[stack]) {
        const Frame& frame = dictionary.frames[id];
        if (frame.kernel == user || dictionary.strings[frame.symbol] == kTruncated) continue;
        last = &frame;
        const std::string& function = dictionary.strings[frame.symbol];
        if (user ? !kRuntimeLibraries.match(dso_name(dictionary, frame)) &&
                       !kUserLockCode.match(function)
                 : !kLocking.match(function) && !kLockWrappers.match(function))
            break;
    }
    if (!last) return "[unknown]";
    // A compiler's suffix would change the name between builds; an offset would split one lock.
    const std::string& name = dictionary.strings[last->symbol];
    return name.empty() ? dso_name(dictionary, *last)
           : user       ? name
                        : name.substr(0, name.find('.'));
}

}  // namespace iolens
