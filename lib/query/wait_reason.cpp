#include "lib/query/wait_reason.h"

#include "lib/query/layers.h"
#include "lib/query/prefixes.h"

namespace iolens {
namespace {

struct Reason {
    std::string_view name;
    Prefixes functions;
    Prefixes syscalls{""};  // where the stack tells nothing
    Wait also = Wait::kOther;
};

constexpr const char* kPipes = "pipe_ anon_pipe_ fifo_open";
constexpr const char* kSockets = "sk_ sock_ tcp_ udp_ unix_ inet_ inet6_ skb_wait netlink_";

// The innermost frame that is one of these decides.
const Reason kCauses[] = {
    {"stopped", Prefixes("do_signal_stop ptrace_stop do_freezer_trap refrigerator")},
    {"kernel-lock", Prefixes(""), Prefixes(""), Wait::kLock},
    {"tag", Prefixes(""), Prefixes(""), Wait::kTag},
    {"wbt", Prefixes("wbt_wait")},
    {"io-limit", Prefixes("ioc_rqos_throttle blkcg_iolatency_throttle blkcg_maybe_throttle")},
    {"dirty-limit", Prefixes(""), Prefixes(""), Wait::kDirty},
    {"reclaim", Prefixes(""), Prefixes(""), Wait::kReclaim},
    {"swap", Prefixes("do_swap_page swapin_ swap_read shmem_swapin")},
    {"flush", Prefixes("blkdev_issue_flush")},
    {"journal", Prefixes("jbd2_journal_commit_transaction"), Prefixes(""), Wait::kJournal},
    {"file-lock",
     Prefixes("locks_lock_inode_wait flock_lock_inode posix_lock_inode fcntl_setlk "
              "do_lock_file_wait break_lease"),
     Prefixes("flock$ fcntl$")},
    {"user-lock", Prefixes(""), Prefixes("futex$")},
    {"fuse", Prefixes("request_wait_answer fuse_")},
    {"nfs", Prefixes("nfs_ nfs3_ nfs4_ rpc_")},
};

// Without one, the innermost of these does: they are also how the causes wait.
const Reason kWays[] = {
    {"writeback",
     Prefixes("folio_wait_writeback folio_wait_stable wait_on_page_writeback wait_for_stable_page "
              "filemap_fdatawait "
              "file_fdatawait file_write_and_wait filemap_write_and_wait wb_wait_for_completion "
              "sync_inodes_sb inode_wait_for_writeback sync_dirty_buffer sync_mapping_buffers "
              "btrfs_start_ordered_extent btrfs_wait_ordered")},
    {"cache-miss",
     Prefixes("filemap_fault filemap_get_pages filemap_update_page filemap_read "
              "generic_file_buffered_read do_read_cache_page do_read_cache_folio bread_gfp "
              "ext4_bread ext4_read_bh ext4_find_entry "
              "ext4_get_inode_loc ext4_wait_block_bitmap xfs_buf_read read_extent_buffer")},
    {"direct-io",
     Prefixes("iomap_dio_ inode_dio_wait blkdev_direct_IO blockdev_direct_IO dio_await "
              "blkdev_read_iter blkdev_write_iter"),
     Prefixes("io_getevents$ io_pgetevents$")},
    {"pipe", Prefixes(kPipes)},
    {"socket", Prefixes(kSockets), Prefixes("send connect$")},
    {"terminal", Prefixes("n_tty_")},
    {"child", Prefixes("wait_for_vfork_done"), Prefixes("vfork$")},
};

// Failing all those: how a request of any other kind is waited for.
const Reason kLastWays[] = {
    {"device", Prefixes("submit_bio_wait blk_execute_rq blk_wait_io wait_on_buffer lock_buffer "
                        "xfs_buf_iowait xfs_buf_lock$ folio_wait_bit wait_on_page_bit")}};

const Reason kIdleness[] = {
    {"pipe", Prefixes(kPipes)},
    {"socket", Prefixes(kSockets), Prefixes("recv accept")},
    {"terminal", Prefixes("n_tty_")},
    {"timer", Prefixes("hrtimer_nanosleep timerfd_read"), Prefixes("nanosleep$ clock_nanosleep$")},
    {"poll", Prefixes("do_sys_poll"),
     Prefixes("poll$ ppoll$ select$ pselect epoll_ io_getevents$ io_pgetevents$ io_uring_enter$")},
    {"condition", Prefixes("futex_wait"), Prefixes("futex sem")},
    {"child", Prefixes(""), Prefixes("wait4$ waitid$")},
    {"signal", Prefixes(""), Prefixes("pause$ rt_sig")},
    {"work", Prefixes("fuse_dev_"), Prefixes("kthread$")},
};

// Every write to a file system takes this lock for reading, and a freeze takes it for writing.
const Prefixes kPercpuReading("percpu_rwsem_wait percpu_down_read");
const Prefixes kOtherPercpuLocks(
    "percpu_down_write cgroup_ cpus_read_lock cpuhp_ get_online_mems exit_signals begin_new_exec "
    "de_thread copy_process dup_mm uprobe_ flock_lock posix_lock break_lease generic_setlease "
    "locks_remove ext4_writepages ext4_dax_writepages");

using Callers = std::vector<std::string_view>;  // innermost first

std::string_view by_stack(std::span<const Reason> reasons, const Callers& functions) {
    for (const std::string_view function : functions) {
        const Wait wait = wait_of(function);
        for (const Reason& reason : reasons)
            if (reason.functions.match(function) || (wait == reason.also && wait != Wait::kOther))
                return reason.name;
    }
    return "";
}

std::string_view by_syscall(std::span<const Reason> reasons, std::string_view syscall) {
    const auto reason = std::ranges::find_if(
        reasons, [&](const Reason& one) { return one.syscalls.match(syscall); });
    return reason == reasons.end() ? "" : reason->name;
}

bool is_frozen(const Sleep& sleep, const Callers& functions) {
    const auto has = [&](const Prefixes& names) {
        return std::ranges::any_of(functions, [&](auto function) { return names.match(function); });
    };
    return !functions.empty() && (sleep.awaits_percpu_reading || has(kPercpuReading)) &&
           !has(kOtherPercpuLocks);
}

std::string_view why_blocked(const Sleep& sleep, const Callers& functions) {
    if (is_frozen(sleep, functions)) return "frozen";
    if (sleep.awaits_lock) return "kernel-lock";
    for (const std::string_view name :
         {by_stack(kCauses, functions), by_stack(kWays, functions),
          by_syscall(kCauses, sleep.syscall), by_syscall(kWays, sleep.syscall),
          by_stack(kLastWays, functions)}) {
        const bool for_the_disk = name == "direct-io" || name == "cache-miss" ||
                                  name == "writeback" || name == "flush" || name == "device";
        // The page cache is in front of servers too.
        for (const std::string_view server : {"fuse", "nfs"})
            if (for_the_disk && sleep.file_system.starts_with(server)) return server;
        if (!name.empty()) return for_the_disk && sleep.io_limited ? "io-limit" : name;
    }
    return "";
}

}  // namespace

std::vector<std::string> wait_names() {
    Names names = {"running", "cpu", "cpu-limit", "frozen", "other", "unsampled"};
    for (const std::span<const Reason> reasons :
         {std::span<const Reason>(kCauses), {kWays}, {kLastWays}, {kIdleness}})
        for (const Reason& reason : reasons) names.emplace(reason.name);
    return {names.begin(), names.end()};
}

bool is_for_a_disk(std::string_view wait) {
    static const Prefixes waits(
        "direct-io$ cache-miss$ writeback$ flush$ journal$ tag$ wbt$ device$");
    return waits.match(wait);
}

std::string_view wait_reason(const Dictionary& dictionary, const Sleep& sleep) {
    Callers functions;
    for (const FrameId id : dictionary.stacks[sleep.stack])
        if (const Frame& frame = dictionary.frames[id]; frame.kernel)
            functions.emplace_back(dictionary.strings[frame.symbol]);
    std::string_view name =
        sleep.idle ? by_syscall(kIdleness, sleep.syscall) : why_blocked(sleep, functions);
    if (sleep.idle && name.empty()) name = by_stack(kIdleness, functions);
    return !name.empty() ? name : functions.empty() ? "unsampled" : "other";
}

std::pair<std::string_view, std::string_view> judge_logged_task(const Dictionary& dictionary,
                                                                StackId stack,
                                                                std::string_view letter,
                                                                std::string_view syscall) {
    static const Prefixes may_be_idle("other$ unsampled$ pipe$ socket$ terminal$ user-lock$");
    static const Prefixes committing("jbd2_journal_commit_transaction");
    static const Prefixes for_io("io_schedule");
    static const Prefixes for_work(
        "kthread$ worker_thread$ kjournald2$ rescuer_thread$ smpboot_ kswapd$");
    if (letter == "R") return {"running", "running"};
    const std::string_view blocked = wait_reason(dictionary, {.stack = stack, .syscall = syscall});
    const std::string_view idle =
        wait_reason(dictionary, {.stack = stack, .syscall = syscall, .idle = true});
    // Every kernel thread has "kthread", whatever it waits for.
    const std::vector<std::string> place = telling_frames(dictionary, stack, 1);
    const bool seems_idle =
        idle != "other" && (syscall != "kthread" || place.empty() || for_work.match(place[0]));
    if (letter != "D" && may_be_idle.match(blocked) && (!letter.empty() || seems_idle))
        return {"idle", idle};
    // The journal's own thread waits for its writes.
    if ((blocked == "other" ||
         (blocked == "journal" && has_kernel_frame(dictionary, stack, committing))) &&
        has_kernel_frame(dictionary, stack, for_io))
        return {"blocked", "device"};
    return {"blocked", blocked};
}

}  // namespace iolens
