#include <algorithm>
#include <bit>
#include <random>
#include <sstream>

#include "daemon/naming/disk_names.h"
#include "daemon/sources/catalogue.h"
#include "daemon/sources/disk_scanner.h"
#include "daemon/sources/stuck_ledger.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "skeletons/block.h"

namespace iolens {
namespace {

struct Stage {
    const char* name;
    const char* by = "";
    const char* function = nullptr;  // that the submitter sleeps in
};

// In the order of abi::block_stage.
constexpr Stage kStages[] = {{"tag", "", "blk_mq_get_tag"},
                             {"throttle", "wbt", "wbt_wait"},
                             {"throttle", "iocost", "ioc_rqos_throttle"},
                             {"throttle", "io.latency", "blkcg_iolatency_throttle"},
                             {"throttle", "limit"},
                             {"queue"},
                             {"device"}};
constexpr const char* kActions[] = {"merge", "merge", "merge", "split", "requeue", "failover"};

// Ends before starts, so that nothing is started that cannot end.
const std::vector<std::string> kBioPrograms = {"on_bio_complete", "on_bio_remap", "on_bio_queue"};

/// enum req_op. The numbers of the zone operations differ between kernels, and they are all one
/// but for an append.
std::string op_name(uint16_t op, std::optional<uint32_t> zone_append) {
    if (op == zone_append) return "write";
    static const std::map<uint16_t, const char*> names = {
        {0, "read"},         {1, "write"},        {2, "flush"}, {3, "discard"},
        {5, "secure_erase"}, {9, "write_zeroes"}, {7, "write"},  // WRITE_SAME, until Linux 5.18
    };
    constexpr uint16_t kFirstPassthrough = 32;
    if (op >= kFirstPassthrough) return "passthrough";
    const auto name = names.find(op);
    return name == names.end() ? "zone" : name->second;
}

constexpr uint64_t kBytesPerEvictionSlot = 128 << 10;

/// For files of at least the size of memory: what is read again after much longer would not have
/// fitted anyway.
uint32_t eviction_slots() {
    const uint64_t memory = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
    return std::bit_ceil(std::clamp<uint64_t>(memory / kBytesPerEvictionSlot, 1 << 18, 1 << 21));
}

/// Reads and writes completed since the disk appeared.
uint64_t completed_ios(const std::string& disk) {
    std::istringstream stat(read_attribute("/sys/block/" + disk + "/stat"));
    std::array<uint64_t, 5> fields{};
    for (uint64_t& field : fields) stat >> field;
    return fields[0] + fields[4];
}

/// What can be busy at once: on each disk the latencies and sizes of reads and writes, and a few
/// more.
uint32_t series_of(size_t disks) {
    return 32 + 8 * static_cast<uint32_t>(disks);
}

void add_usual_sizes(Harvest& harvest) {
    for (size_t i = 0, end = harvest.meters.size(); i < end; ++i) {
        const uint64_t count = harvest.meters[i].usual_count;
        if (!count) continue;
        const uint64_t bytes = harvest.meters[i].usual_bytes - 1;
        abi::meter sizes{.measure = {count, count * bytes, bytes},
                         .series = harvest.meters[i].series};
        sizes.series.table = abi::BLOCK_SIZES;
        sizes.buckets[abi::histogram_bucket(bytes)] = count;
        harvest.meters.push_back(sizes);
    }
}

class BlockSource : public Source {
  public:
    BlockSource(Probe probe, const SourceRequest& request, const abi::block_settings& settings)
        : Source(std::move(probe),
                 tables_of({"block"_table, "block.stuck"_table, "block.stage"_table,
                            "block.size"_table, "block.action"_table, "block.slow"_table,
                            "cache"_table}),
                 ""),
          settings_(settings),
          stuck_after_(request.settings.stuck_after),
          function_hooks_(request.kernel.function_hooks()),
          zone_append_(request.kernel.enumerator("REQ_OP_ZONE_APPEND")),
          news_(request.news) {}

    Status start() {
        ASSIGN_OR_RETURN(const std::span<std::byte> state, probe().object().share(".data.state"));
        state_ = reinterpret_cast<abi::block_state*>(state.data());
        ASSIGN_OR_RETURN(scanner_, DiskScanner::create(probe().object()));
        if (settings_.stages && !function_hooks_.ok()) {
            ASSIGN_OR_RETURN(following_, news_.follow_switches(abi::FOLLOW_SUBMITTERS,
                                                               probe().object(), "on_io_switch"));
        }
        const std::vector<ScannedDisk> disks = scanner_.disks(probe().object());
        follow_bio_devices(disks);
        follow_nvme_heads(disks);
        if (settings_.stages) keep_attached("on_issue", true, issue_link_);
        state_->issue_hook = issue_link_ != nullptr;
        return {};
    }

    std::string detail(const std::string& event) const override {
        if (event == "block"_event) {
            std::string text = "every request counted; stacks on a budget";
            if (!bio_links_.empty()) text += "; bio-based devices too";
            return failure_.ok() ? text : text + "; " + message(failure_);
        }
        if (event == "cache"_event)
            return fmt::format("every read counted; evictions are remembered for {} of files",
                               format_bytes(static_cast<double>(settings_.eviction_slots) *
                                            kBytesPerEvictionSlot));
        std::string text = "from sampled requests";
        if (!state_->waits[0].size)
            text += "; tag and throttle waits are not measured, for want of kernel addresses";
        if (!settings_.parking)
            text +=
                "; cgroup limits are estimated from their queues, because " +
                (function_hooks_.ok() ? "timing them takes Linux 5.16" : message(function_hooks_));
        return text;
    }

    bool may_rest() const override { return false; }

    void book_ongoing() override {
        if (settings_.stages && news_.has_waiters_for(abi::FOLLOW_SUBMITTERS))
            visiting_ = probe().visit_threads();
    }

    void update(Harvest& harvest, const KernelSymbols& symbols) override {
        if (settings_.stages && !std::exchange(located_waits_, true)) locate_waits(symbols);
        const Duration now = monotonic_time();
        const DiskScan scan =
            scanner_.scan(probe().object(), now - stuck_after_, !bio_links_.empty());
        failure_ = scan.failure;
        failure_.Update(visiting_);

        names_.advance();
        for (const ScannedDisk& disk : scan.disks) names_.learn(disk.diskseq, disk.name);
        for (const abi::meter& meter : harvest.meters)
            if (meter.subject_name[0]) names_.learn(meter.series.subject, meter.subject_name);

        harvest.losses.count[abi::BLOCK_LATENCY][abi::LOSS_UNTRACKED] +=
            follow_bio_devices(scan.disks);
        follow_nvme_heads(scan.disks);
        if (settings_.stages) follow_issues(now);
        probe().expect_series(series_of(scan.disks.size()));
        add_usual_sizes(harvest);
        stuck_.add_rows(scan, now, harvest);
        if (settings_.stages && !settings_.parking && scan.limiting)
            add_parked(scan_at_a_random_phase(), now - scanned_at_, harvest);
        scanned_at_ = now;
    }

    void describe(const abi::series& series, RowLabels& labels) override {
        if (series.table == abi::CACHE_READS) {
            labels.emplace_back("refault"_label, series.detail ? "yes" : "no");
            return;
        }
        const uint32_t kind = series.detail >> abi::BLOCK_KIND_SHIFT;
        names_.describe(series.subject, series.detail - (kind << abi::BLOCK_KIND_SHIFT), labels);
        labels.emplace_back("op"_label, op_name(series.op, zone_append_));
        if (series.table == abi::BLOCK_STAGE)
            labels.insert(labels.end(),
                          {{"stage"_label, kStages[kind].name}, {"by"_label, kStages[kind].by}});
        if (series.table == abi::BLOCK_ACTION) labels.emplace_back("action"_label, kActions[kind]);
        if (series.table == abi::BLOCK_STUCK) stuck_.describe(kind, labels);
    }

  private:
    void locate_waits(const KernelSymbols& symbols) {
        for (size_t stage = 0; stage < abi::SLEEPING_STAGES; ++stage) {
            const auto [start, size] = symbols.locate(kStages[stage].function);
            state_->waits[stage] = {start, size};
        }
    }

    void keep_attached(const char* program, bool wanted, Link& link) {
        if (!wanted) link.reset();
        if (!wanted || link) return;
        StatusOr<Link> attached = probe().object().attach(program);
        failure_.Update(attached.status());
        if (attached.ok()) link = *std::move(attached);
    }

    void follow_nvme_heads(const std::vector<ScannedDisk>& disks) {
        keep_attached("on_pathless_failure", std::ranges::any_of(disks, &ScannedDisk::is_nvme_head),
                      pathless_link_);
    }

    /// The hook runs for every request, so it goes once many are seen to have the right time
    /// themselves.
    void follow_issues(Duration now) {
        constexpr uint64_t kEnoughSamples = 100, kManyBatched = 200;
        const uint64_t sampled = std::exchange(state_->sampled, 0);
        const bool batched = std::exchange(state_->batched, 0) > kManyBatched;
        if (std::exchange(state_->unstamped, 0) > 0 || batched)
            issue_hook_until_ = now + absl::Minutes(1);
        const bool wanted = now < issue_hook_until_ || (issue_link_ && sampled < kEnoughSamples);
        if (!wanted) state_->issue_hook = false;
        keep_attached("on_issue", wanted, issue_link_);
        state_->issue_hook = issue_link_ != nullptr;
    }

    /// Returns how many I/Os the hooks were attached too late for.
    uint64_t follow_bio_devices(const std::vector<ScannedDisk>& disks) {
        std::vector<std::string> in_use;
        for (const ScannedDisk& disk : disks)
            if (!disk.request_based && !disk.is_nvme_head &&
                read_attribute("/sys/block/" + disk.name + "/size") > "0")
                in_use.push_back(disk.name);
        uint64_t missed = 0;
        if (in_use.empty()) {
            bio_links_.clear();
        } else if (bio_links_.empty()) {
            for (const std::string& program : kBioPrograms) {
                StatusOr<Link> link = probe().object().attach(program);
                failure_.Update(link.status());
                if (link.ok()) bio_links_.push_back(*std::move(link));
            }
            if (bio_links_.size() < kBioPrograms.size()) bio_links_.clear();
            for (const std::string& disk : in_use) missed += completed_ios(disk);
        }
        state_->bio_hooks = !bio_links_.empty();
        return missed;
    }

    /// A limit lets I/O go every 100 ms, and drains are a multiple of that apart: they could keep
    /// meeting its queue at the one moment when it is empty.
    std::vector<ScannedDisk> scan_at_a_random_phase() {
        absl::SleepFor(absl::Milliseconds(std::uniform_real_distribution(0.0, 100.0)(random_)));
        return scanner_.disks(probe().object());
    }

    /// By Little's law, the time that bios spend parked is the queue's length times the time.
    static void add_parked(const std::vector<ScannedDisk>& disks, Duration elapsed,
                           Harvest& harvest) {
        for (const ScannedDisk& disk : disks) {
            for (uint16_t op = 0; op < 2; ++op) {
                if (!disk.parked[op]) continue;
                harvest.samples.push_back(
                    {.series = {disk.diskseq, abi::STAGE_LIMIT << abi::BLOCK_KIND_SHIFT, op,
                                abi::BLOCK_STAGE},
                     .measure = {.sum = static_cast<uint64_t>(
                                     absl::ToInt64Nanoseconds(elapsed * disk.parked[op]))},
                     .taken = 1});
            }
        }
    }

    const abi::block_settings settings_;
    const Duration stuck_after_;
    const Status function_hooks_;
    const std::optional<uint32_t> zone_append_;
    NewsMaps& news_;
    std::shared_ptr<void> following_;
    Status visiting_;
    Status failure_;
    abi::block_state* state_ = nullptr;
    bool located_waits_ = false;
    DiskScanner scanner_;
    DiskNames names_;
    std::vector<Link> bio_links_;
    Link pathless_link_;
    Link issue_link_;
    Duration issue_hook_until_;
    Duration scanned_at_ = monotonic_time();
    StuckLedger stuck_;
    std::minstd_rand random_{std::random_device()()};
};

void locate_arguments(const KernelFeatures& kernel, abi::block_settings& settings) {
    // In the order of abi::block_tracepoint.
    constexpr std::array<std::string_view, abi::BLOCK_TRACEPOINTS> kNames = {
        "getrq",          "rq_issue", "rq_merge",  "rq_requeue", "bio_backmerge",
        "bio_frontmerge", "split",    "bio_queue", "bio_remap"};
    for (size_t i = 0; i < kNames.size(); ++i) {
        const auto types = kernel.tracepoint_arguments(fmt::format("block_{}", kNames[i]));
        settings.argument[i] =
            std::ranges::find(types, kNames[i].starts_with("rq_") ? "request" : "bio") -
            types.begin();
    }
}

std::vector<Hook> choose_hooks(const abi::block_settings& settings, const KernelFeatures& kernel) {
    std::vector<Hook> hooks = {
        {.program = "on_complete", .meters = true},
        {.program = "on_request_merge"},
        {.program = "on_pathless_failure", .meters = true, .on_demand = true},
        {.program = "scan_disk", .on_demand = true},
        {.program = "scan_bios", .on_demand = true}};
    for (const std::string& program : kBioPrograms)
        hooks.push_back({.program = program, .meters = true, .on_demand = true});
    hooks.push_back(
        {kernel.has_tracepoint("writeback_dirty_folio") ? "on_dirty" : "on_dirty_page"});
    if (settings.eviction_slots) hooks.push_back({"on_page_removed", abi::CACHE_READS});
    for (const char* program : {"on_back_merge", "on_front_merge"})
        hooks.push_back({program, abi::BLOCK_ACTION, true});
    if (settings.stages) {
        for (const char* program : {"on_split", "on_requeue"})
            hooks.push_back({program, abi::BLOCK_ACTION, true});
        hooks.push_back({.program = "on_issue", .table = abi::BLOCK_STAGE, .on_demand = true});
        const bool follows = !kernel.function_hooks().ok();
        hooks.push_back({.program = follows ? "on_io_switch" : "on_io_sleep",
                         .table = abi::BLOCK_STAGE,
                         .on_demand = follows});
        hooks.push_back({.program = "visit_thread"});
    }
    hooks.push_back({"on_request"});
    if (settings.parking)
        hooks.insert(hooks.end(), {{"on_limit_checked", abi::BLOCK_STAGE},
                                   {"on_limit_check", abi::BLOCK_STAGE}});
    return hooks;
}

}  // namespace

StartedSource start_block(const SourceRequest& request) {
    const KernelFeatures& kernel = request.kernel;
    const bool stages = request.events.contains("block.stage"_event);
    // The flags were macros, with these values, until they became enums.
    abi::block_settings settings{
        .hidden_disk = kernel.enumerator("GENHD_FL_HIDDEN").value_or(0x400),
        .rqf_flush_seq = 1U << kernel.enumerator("__RQF_FLUSH_SEQ").value_or(4),
        .rqf_io_stat = 1U << kernel.enumerator("__RQF_IO_STAT").value_or(13),
        .bio_trace_completion = 1U << kernel.enumerator("BIO_TRACE_COMPLETION").value_or(0),
        .stages = stages,
        .parking =
            stages && kernel.function_hooks().ok() && kernel.has_function("__blk_throtl_bio"),
        .eviction_slots = request.events.contains("cache"_event) ? eviction_slots() : 0,
    };
    locate_arguments(kernel, settings);
    ASSIGN_OR_RETURN(BpfObject object, request.open<abi::block_bpf>());
    object.set_constants(".rodata.settings", settings);
    object.set_entries("evictions", std::max(settings.eviction_slots, 1U));

    // With stages, a stack has rows for its request, queue and device time.
    const Demand demand{.stacks = request.settings.stack_limit(),
                        .rows_per_stack = stages ? 3U : 1U,
                        .series = series_of(list_directory("/sys/block").size()),
                        .queued_io = true};
    ASSIGN_OR_RETURN(Probe probe,
                     Probe::start(std::move(object), demand, choose_hooks(settings, kernel)));
    auto source = std::make_unique<BlockSource>(std::move(probe), request, settings);
    RETURN_IF_ERROR(source->start());
    return source;
}

}  // namespace iolens
