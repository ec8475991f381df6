#include "daemon/kernel/perf_sampler.h"
#include "daemon/naming/lock_names.h"
#include "daemon/sources/catalogue.h"
#include "daemon/sources/lock_patterns.h"
#include "lib/base/text.h"
#include "lib/query/layers.h"
#include "skeletons/lock.h"

namespace iolens {
namespace {

constexpr const char* kHolderStates[] = {"running", "preempted", "blocked"};

constexpr std::pair<const char*, const char*> kSlowPaths[] = {
    {"mutex", "__mutex_lock_slowpath"},
    {"mutex_killable", "__mutex_lock_killable_slowpath"},
    {"mutex_interruptible", "__mutex_lock_interruptible_slowpath"},
    {"rwsem_read", "rwsem_down_read_slowpath"},
    {"rwsem_write", "rwsem_down_write_slowpath"}};

/// As perf lock has them.
std::string type_name(uint16_t flags) {
    using namespace abi;
    static const std::map<int, const char*> names = {{0, "semaphore"},
                                                     {LOCK_SPIN, "spinlock"},
                                                     {LOCK_SPIN | LOCK_FOR_READ, "rwlock:R"},
                                                     {LOCK_SPIN | LOCK_FOR_WRITE, "rwlock:W"},
                                                     {LOCK_FOR_READ, "rwsem:R"},
                                                     {LOCK_FOR_WRITE, "rwsem:W"},
                                                     {LOCK_FOR_READ | LOCK_FOR_WRITE, "rwsem:W"},
                                                     {LOCK_RT, "rt-mutex"},
                                                     {LOCK_RT | LOCK_FOR_READ, "rwlock-rt:R"},
                                                     {LOCK_RT | LOCK_FOR_WRITE, "rwlock-rt:W"},
                                                     {LOCK_PERCPU | LOCK_FOR_READ, "pcpu-sem:R"},
                                                     {LOCK_PERCPU | LOCK_FOR_WRITE, "pcpu-sem:W"},
                                                     {LOCK_MUTEX, "mutex"}};
    const auto name = names.find(flags);
    return name == names.end() ? "unknown" : name->second;
}

/// The I/O schedulers' structures point nowhere back, but their code takes one spinlock.
std::string_view scheduler_lock(std::string_view caller) {
    if (caller.starts_with("dd_")) return "deadline_data.lock";
    if (caller.starts_with("bfq_")) return "bfq_data.lock";
    if (caller.starts_with("kyber_")) return "kyber.lock";
    return "";
}

/// A task that takes its stack first finds the lock free sooner, so sampled spins are too short.
void fit_spins_to_totals(Harvest& harvest) {
    std::map<uint16_t, double> exact, sampled;
    for (const abi::meter& meter : harvest.meters)
        exact[meter.series.op] += static_cast<double>(meter.measure.sum);
    const auto is_spin = [](const abi::sample_row& row) {
        return row.series.table == abi::LOCK_WAITS && (row.series.op & abi::LOCK_SPIN);
    };
    for (const abi::sample_row& row : harvest.samples | std::views::filter(is_spin))
        sampled[row.series.op] += static_cast<double>(row.measure.sum);
    for (abi::sample_row& row : harvest.samples | std::views::filter(is_spin)) {
        abi::measure& measure = row.measure;
        measure.sum = std::llround(static_cast<double>(measure.sum) * exact[row.series.op] /
                                   std::max(sampled[row.series.op], 1.0));
        measure.max = std::max(measure.max, measure.sum / measure.count);
    }
}

class LockSource : public Source {
  public:
    LockSource(Probe probe, abi::lock_patterns& patterns, const SourceRequest& request,
               std::string detail, std::shared_ptr<void> following)
        : Source(std::move(probe), tables_of({"lock"_table, "lock.holder"_table}),
                 std::move(detail)),
          patterns_(patterns, request.kernel),
          ticks_({.type = PERF_TYPE_SOFTWARE,
                  .config = PERF_COUNT_SW_CPU_CLOCK,
                  .sample_freq = request.settings.frequency,
                  .freq = 1},
                 "on_tick"),
          news_(request.news),
          following_(std::move(following)) {
        ticking_ = ticks_.follow_online_cpus(Source::probe().object());
    }

    std::string detail(const std::string& event) const override {
        std::string text = Source::detail(event);
        if (symbols_ && !symbols_->has_locks())
            text += "; global locks are named by caller, because kallsyms lists no data";
        if (!ticking_.ok()) text += "; running holders are not sampled: " + message(ticking_);
        return visiting_.ok() ? text : text + "; " + message(visiting_);
    }

    void book_ongoing() override {
        if (news_.has_waiters_for(abi::FOLLOW_HOLDERS)) visiting_ = probe().visit_threads();
    }

    void update(Harvest& harvest, const KernelSymbols& symbols) override {
        fit_spins_to_totals(harvest);
        symbols_ = &symbols;
        now_ = monotonic_time();
        ticking_ = ticks_.follow_online_cpus(probe().object());
        patterns_.follow_modules();
    }

    void describe(const abi::series& series, RowLabels& labels) override {
        labels.emplace_back("type"_label, type_name(series.op));
        if (series.table == abi::LOCK_HOLDERS)
            labels.emplace_back("state"_label, kHolderStates[series.detail]);
    }

    void describe_sample(const Sampled& sample, RowLabels& labels) override {
        const auto note = sample.note<abi::lock_note>();
        std::string lock_class(patterns_.name(note.pattern));
        if (lock_class.empty()) lock_class = symbols_->find_lock(note.address);
        if (sample.series.table == abi::LOCK_WAITS) {
            const std::string caller = lock_caller(sample.dictionary, sample.stack);
            if (lock_class.empty() && sample.series.op == abi::LOCK_SPIN)
                lock_class = scheduler_lock(caller);
            if (lock_class.empty()) lock_class = remember_caller(note.address, caller);
            labels.emplace_back("caller"_label, caller);
            labels.emplace_back("holder"_label, from_buffer(note.holder));
        } else if (lock_class.empty()) {
            const auto known = callers_.find(note.address);
            lock_class = known == callers_.end() ? "[unknown]" : known->second;
        }
        labels.emplace_back(
            "lock"_label,
            instances_.name(
                lock_class,
                places_.describe(note, sample.origin.file ? sample.origin.file->inode : 0,
                                 sample.path, now_),
                now_));
        labels.emplace_back("class"_label, lock_class);
    }

  private:
    /// A holder's stack does not say where it took the lock, so it gets the name of a waiter's.
    const std::string& remember_caller(uint64_t address, const std::string& caller) {
        if (callers_.size() > 4096) callers_.clear();
        return callers_[address] = caller;
    }

    LockPatterns patterns_;
    PerfSampler ticks_;
    const NewsMaps& news_;
    const std::shared_ptr<void> following_;
    Status ticking_;
    Status visiting_;
    const KernelSymbols* symbols_ = nullptr;
    Duration now_;
    LockPlaces places_;
    InstanceNames instances_;
    absl::flat_hash_map<uint64_t, std::string> callers_;
};

/// Returns what `status` says of them.
StatusOr<std::string> add_wait_hooks(const SourceRequest& request, BpfObject& object,
                                     std::vector<Hook>& hooks) {
    const KernelFeatures& kernel = request.kernel;
    if (request.settings.lock_tracepoints && kernel.has_tracepoint("contention_begin")) {
        hooks.insert(hooks.end(), {{.program = "on_end", .meters = true},
                                   {.program = "on_begin", .meters = true}});
        return "every wait timed; stacks and names on a budget";
    }
    RETURN_IF_ERROR(in_context("there are no contention tracepoints, which Linux 5.19 brings",
                               kernel.function_hooks()));
    std::vector<std::string> inlined;
    for (const auto& [name, function] : kSlowPaths) {
        if (!kernel.has_function(function)) {
            inlined.emplace_back(function);
            continue;
        }
        for (const char* end : {"leave_", "enter_"}) {
            hooks.push_back({.program = std::string(end) + name, .meters = true});
            RETURN_IF_ERROR(object.set_function(hooks.back().program, function));
        }
    }
    if (inlined.size() == std::size(kSlowPaths))
        return error(Code::kUnimplemented,
                     "there are no contention tracepoints, and the slow paths are inlined");
    return "mutexes and rwsems alone, from their slow paths" +
           (inlined.empty() ? "" : fmt::format(" but for {}", fmt::join(inlined, ", "))) +
           (kernel.has_tracepoint("contention_begin") ? ""
                                                      : "; spinlocks and others take Linux 5.19");
}

}  // namespace

StartedSource start_lock(const SourceRequest& request) {
    ASSIGN_OR_RETURN(BpfObject object, request.open<abi::lock_bpf>());
    std::vector<Hook> hooks = {
        {.program = "on_switch", .table = abi::LOCK_HOLDERS, .on_demand = true},
        {.program = "visit_thread"},
        {.program = "on_tick", .table = abi::LOCK_HOLDERS, .on_demand = true}};
    ASSIGN_OR_RETURN(std::string detail, add_wait_hooks(request, object, hooks));
    if (!request.kernel.describes_modules())
        detail += "; naming the locks of modules, such as XFS, takes Linux 5.11";
    ASSIGN_OR_RETURN(
        Probe probe,
        Probe::start(std::move(object),
                     {.stacks = 2 * request.settings.stack_limit(), .series = 16}, hooks));
    ASSIGN_OR_RETURN(const std::span<std::byte> patterns, probe.object().share(".data.patterns"));
    ASSIGN_OR_RETURN(
        std::shared_ptr<void> following,
        request.news.follow_switches(abi::FOLLOW_HOLDERS, probe.object(), "on_switch"));
    return std::make_unique<LockSource>(std::move(probe),
                                        *reinterpret_cast<abi::lock_patterns*>(patterns.data()),
                                        request, std::move(detail), std::move(following));
}

}  // namespace iolens
