// Whole calls of fsync and fdatasync and, where their ends cannot be seen, the sleeps in them.
#include "daemon/naming/file_names.h"
#include "daemon/sources/catalogue.h"
#include "lib/arch/arch.h"
#include "lib/base/text.h"
#include "skeletons/fsync.h"

namespace iolens {
namespace {

// In the order of their enums.
constexpr const char* kSyncCalls[] = {"fsync", "fdatasync"};
constexpr const char* kSights[] = {"whole", "sleeps"};

struct Tracepoints {
    const char* file_system;
    const char* start;
    const char* end = nullptr;  // whose second argument is the result
};

// The first of a file system that has an end makes the others needless.
constexpr Tracepoints kTracepoints[] = {{"ext4", "ext4_sync_file_enter", "ext4_sync_file_exit"},
                                        {"btrfs", "btrfs_sync_file_enter", "btrfs_sync_file_exit"},
                                        {"btrfs", "btrfs_sync_file"},
                                        {"nfs", "nfs_fsync_enter", "nfs_fsync_exit"},
                                        {"xfs", "xfs_file_fsync"},
                                        {"xfs", "xfs_dir_fsync"}};

/// ext4 also drives ext2 and ext3, and nfs4 is nfs.
std::string_view driver_of(std::string_view type) {
    return type.starts_with("ext") ? "ext4" : type.starts_with("nfs") ? "nfs" : type;
}

class FsyncSource : public Source {
  public:
    FsyncSource(Probe probe, bool function_hooks)
        : Source(std::move(probe), tables_of({"fsync"_table, "fsync.slow"_table}), ""),
          function_hooks_(function_hooks) {
        follow_file_systems();
    }

    std::string detail(const std::string& /*event*/) const override {
        if (function_hooks_) return "every call timed";
        return fmt::format(
            "without function hooks, whole calls {}; elsewhere only the sleeps in them, from wall",
            whole_.empty() ? "nowhere" : fmt::format("on {}", fmt::join(whole_, ", ")));
    }

    bool may_rest() const override { return function_hooks_; }

    void update(Harvest& harvest, const KernelSymbols& /*symbols*/) override {
        constexpr size_t kMostMounts = 4096;
        follow_file_systems();
        if (mounts_.size() > kMostMounts) mounts_.clear();
        absl::flat_hash_map<uint64_t, const abi::file_name*> files;
        for (const Origin& origin : harvest.origins) files[origin.task.id] = origin.file.get();
        for (const abi::sample_row& sample : harvest.samples)
            if (const abi::file_name* file = files[sample.origin])
                mounts_[sample.series.subject] = names_.of(*file).mount;
    }

    void describe(const abi::series& series, RowLabels& labels) override {
        labels.emplace_back("op"_label, kSyncCalls[series.op]);
        if (series.table != abi::SYNC_CALLS) return;
        labels.emplace_back("seen"_label, kSights[series.detail]);
        labels.emplace_back("mount"_label, mounts_[series.subject]);
        if (series.detail == abi::SEEN_TO_START && unended_mounts_.size() < mounts_.size())
            unended_mounts_.insert(mounts_[series.subject]);
    }

    void complete(Profile& profile) override {
        const Table* wall = profile.find("wall"_table);
        const auto calls = std::ranges::find(profile.tables, "fsync"_table, &Table::name);
        if (function_hooks_ || !wall || calls == profile.tables.end()) return;
        Dictionary& dictionary = profile.dictionary;
        for (const auto& [key, sleeps] : wall->samples) {
            const auto label = [&](std::string_view name) {
                return dictionary.label(key.labels, name);
            };
            const std::string call = label("syscall"_label);
            if (!std::ranges::count(kSyncCalls, call) ||
                !sees_only_sleeps(label("fs"_label), label("mount"_label)))
                continue;
            const auto row = [&](const Names& names) {
                Labels labels{{"op"_label, call},
                              {"seen"_label, kSights[abi::SEEN_TO_START]},
                              {"tree"_label, &names == &calls->labels ? label("tree"_label) : ""}};
                for (const std::string& name : names)
                    if (name != "op"_label && name != "seen"_label)
                        labels.emplace_back(name, label(name));
                return dictionary.intern(labels);
            };
            calls->samples[{key.stack, row(calls->labels)}].merge(
                {.sum = sleeps.sum, .samples = sleeps.samples});
            calls->totals[{.labels = row(calls->total_labels)}].merge({.sum = sleeps.sum});
        }
    }

  private:
    /// overlayfs passes the call on to who knows what.
    bool sees_only_sleeps(const std::string& type, const std::string& mount) const {
        if (type == "overlay") return unended_mounts_.contains(mount);
        return !type.empty() && !whole_.contains(driver_of(type));
    }

    /// A module's tracepoints come with it.
    void follow_file_systems() {
        if (function_hooks_) return;
        for (const auto& [file_system, start, end] : kTracepoints) {
            if (whole_.contains(file_system) || links_.contains(start)) continue;
            BpfObject& object = probe().object();
            const StatusOr<Link> ending = end ? object.attach_to_tracepoint("on_end", end) : Link();
            if (!ending.ok()) continue;
            const StatusOr<Link> starting =
                object.attach_to_tracepoint(end ? "on_start" : "on_start_alone", start);
            if (!starting.ok()) continue;
            links_[start] = {*starting, *ending};
            if (end) whole_.insert(file_system);
        }
    }

    const bool function_hooks_;
    std::map<std::string, std::pair<Link, Link>> links_;
    Names whole_;
    Names unended_mounts_;
    FileNames names_;
    absl::flat_hash_map<uint64_t, std::string> mounts_;  // by id
};

}  // namespace

StartedSource start_fsync(const SourceRequest& request) {
    constexpr uint32_t kSeries = 32;
    ASSIGN_OR_RETURN(BpfObject object, request.open<abi::fsync_bpf>());
    const bool function_hooks = request.kernel.function_hooks().ok();
    std::vector<Hook> hooks;
    if (function_hooks) {
        for (const std::string op : kSyncCalls) {
            for (const std::string& program : {"on_" + op + "_return", "on_" + op}) {
                RETURN_IF_ERROR(
                    object.set_function(program, std::string(arch::kSyscallPrefix) + op));
                hooks.push_back({.program = program, .meters = true});
            }
        }
    } else {
        for (const char* program : {"on_end", "on_start", "on_start_alone"})
            hooks.push_back({.program = program, .meters = true, .on_demand = true});
    }
    ASSIGN_OR_RETURN(
        Probe probe,
        Probe::start(std::move(object),
                     {.stacks = request.settings.stack_limit() / 2, .series = kSeries}, hooks));
    return std::make_unique<FsyncSource>(std::move(probe), function_hooks);
}

}  // namespace iolens
