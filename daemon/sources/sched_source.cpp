// The thread ledger: wall, offcpu and futex.
#include <bit>

#include "daemon/engine/wall_rows.h"
#include "daemon/facts/fact_keeper.h"
#include "daemon/sources/catalogue.h"
#include "daemon/sources/sleep_labels.h"
#include "lib/base/file.h"
#include "lib/base/pid_namespace.h"
#include "lib/base/text.h"
#include "skeletons/sched.h"

namespace iolens {
namespace {

constexpr Duration kStuckAfter = absl::Milliseconds(500);
// A pass is paid for by the thread. Drains that no one will see by themselves skip one for each so
// many.
constexpr uint32_t kThreadsPerSkip = 2500;

constexpr std::pair<abi::waker_kind, const char*> kWakerFunctions[] = {
    {abi::WAKER_DISK, "blk_update_request"},   {abi::WAKER_DISK, "blk_mq_end_request"},
    {abi::WAKER_DISK, "__blk_mq_end_request"}, {abi::WAKER_DISK, "blk_mq_end_request_batch"},
    {abi::WAKER_DISK, "blk_complete_reqs"},    {abi::WAKER_DISK, "blk_done_softirq"},
    {abi::WAKER_TIMER, "hrtimer_wakeup"},      {abi::WAKER_TIMER, "__hrtimer_run_queues"},
    {abi::WAKER_TIMER, "hrtimer_interrupt"},   {abi::WAKER_TIMER, "call_timer_fn"},
    {abi::WAKER_NETWORK, "net_rx_action"}};
constexpr const char* kInterruptSections[] = {"irqentry", "softirqentry"};
static_assert(std::size(kWakerFunctions) + std::size(kInterruptSections) <= abi::MAX_WAKER_CODE);

class SchedSource : public Source {
  public:
    SchedSource(Probe probe, const abi::ledger_settings& settings, abi::ledger_state& state,
                Link passing_on)
        : Source(std::move(probe),
                 tables_of({"wall"_table, "offcpu"_table, "futex"_table, "wall.slow"_table,
                            "wall.stuck"_table, "fact.counter"_table, "fact.setting"_table}),
                 ""),
          settings_(settings),
          state_(state),
          passing_on_(std::move(passing_on)) {}

    std::string detail(const std::string& event) const override {
        std::string text = event == "wall"_event ? describe_cost()
                           : event == "futex"_event
                               ? (settings_.all_sleeps ? "every futex wait" : "waits for mutexes")
                           : settings_.all_sleeps ? "every sleep"
                                                  : "I/O and uninterruptible waits";
        if (!settings_.wake_hook)
            text += "; stacks are sampled before their length is known";
        else if (event != "wall"_event)
            text += "; long ones always get a stack";
        if (event == "wall"_event && located_ && !state_.wakers[0].size)
            text += "; no wakers, for want of kernel addresses";
        return failure_.ok() ? text : text + "; " + message(failure_);
    }

    Status refusal(const std::string& event) const override {
        if (event != "wall"_event || settings_.wants_wall) return {};
        return error(Code::kFailedPrecondition,
                     "in a PID namespace, the kernel hides the other threads from iolensd");
    }

    bool may_rest() const override { return !settings_.wants_wall; }

    void survey(bool thorough) override {
        const Duration started = monotonic_time();
        // What the records say of a time in which the hooks rested is stale.
        if (probe().control().resting)
            probe().control().attached_at = absl::ToInt64Nanoseconds(started);
        const uint32_t most_skips =
            may_rest() ? 0 : std::min(state_.threads / kThreadsPerSkip, kDrainsAnOriginLasts - 1);
        skips_ = thorough || skips_ >= most_skips ? 0 : skips_ + 1;
        if (skips_) return;
        state_.pass_at = absl::ToInt64Nanoseconds(started);
        state_.threads = 0;
        std::ranges::fill(state_.spent, 0);
        const Duration cpu_before = thread_cpu_time();
        failure_ = probe().visit_threads();
        add_cost(thread_cpu_time() - cpu_before, started);
        if (thorough && settings_.wants_wall) facts_.ask();
    }

    void update(Harvest& harvest, const KernelSymbols& symbols) override {
        labels_.advance();
        if (!settings_.wants_wall) return;
        if (!std::exchange(located_, true)) locate_wakers(symbols);
        add_stuck(harvest);
        if (skips_)
            move_clues(harvest, held_);
        else
            move_clues(held_, harvest), held_ = {};
        share_out_sleep(harvest, sharing_);
        facts_.collect();
    }

    void describe(const abi::series& series, RowLabels& labels) override {
        labels_.describe(series, labels);
    }
    void describe_sample(const Sampled& sample, RowLabels& labels) override {
        labels_.describe_sample(sample, labels);
    }

    void finish(Table& table, Dictionary& dictionary, const std::string& host) override {
        if (table.name == "wall"_table) facts_.note_busy(table, dictionary);
        if (table.name == "fact.counter"_table) facts_.add_counters(table, dictionary, host);
        if (table.name == "fact.setting"_table) facts_.add_settings(table, dictionary, host);
    }

  private:
    struct Cost {
        Duration since = monotonic_time();
        Duration passes;
        uint64_t hook_ns = 0;
    };

    static Duration thread_cpu_time() {
        timespec time{};
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
        return absl::DurationFromTimespec(time);
    }

    void add_cost(Duration pass, Duration now) {
        spent_.passes += pass;
        const Duration elapsed = now - spent_.since;
        if (elapsed <= Duration()) return;
        hook_share_ =
            absl::FDivDuration(absl::Nanoseconds(state_.hook_ns - spent_.hook_ns), elapsed);
        pass_share_ = absl::FDivDuration(spent_.passes, elapsed);
        // Half is forgotten now and then, so that the shares are of the last few seconds.
        if (elapsed > absl::Seconds(20))
            spent_ = {now - elapsed / 2, spent_.passes / 2, (spent_.hook_ns + state_.hook_ns) / 2};
    }

    std::string describe_cost() const {
        return fmt::format("{}; of one core, its hooks take {:.2f}% and visiting them {:.2f}%",
                           plural(state_.threads, "thread"), 100 * hook_share_, 100 * pass_share_);
    }

    /// The first entry, which says that there are addresses at all, is set last.
    void locate_wakers(const KernelSymbols& symbols) {
        size_t next = std::size(kWakerFunctions) + std::size(kInterruptSections);
        const auto add = [&](std::pair<uint64_t, uint32_t> place, uint32_t kind) {
            state_.wakers[--next] = {place.first, place.second, kind};
        };
        for (const auto& [kind, function] : kWakerFunctions) add(symbols.locate(function), kind);
        for (const char* section : kInterruptSections | std::views::reverse)
            add(symbols.locate_section(section), abi::WAKER_INTERRUPT);
    }

    void add_stuck(Harvest& harvest) const {
        std::vector<abi::sample_row> stuck;
        for (abi::sample_row row : harvest.samples) {
            const uint64_t age = state_.pass_at - std::min(row.began, state_.pass_at);
            if (row.series.table != abi::WALL || row.series.subject != abi::PART_ONGOING ||
                row.series.op != abi::BLOCKED || !row.began || absl::Nanoseconds(age) < kStuckAfter)
                continue;
            row.series.table = abi::WALL_STUCK;
            row.series.subject = std::exchange(row.began, 0);
            row.measure = {.sum = row.measure.sum, .max = age};
            stuck.push_back(row);
        }
        harvest.samples.insert(harvest.samples.end(), stuck.begin(), stuck.end());
    }

    const abi::ledger_settings settings_;
    abi::ledger_state& state_;
    const Link passing_on_;
    Status failure_;
    bool located_ = false;
    uint32_t skips_ = 0;
    Harvest held_;
    SleepLabels labels_;
    FactKeeper facts_;
    SleepSharing sharing_;
    Cost spent_;
    double hook_share_ = 0;
    double pass_share_ = 0;
};

/// Room for four times as many threads as there are.
uint32_t thread_slots() {
    const std::string load = read_attribute("/proc/loadavg");  // 0.1 0.2 0.3 RUNNING/ALL PID
    const uint64_t threads = std::strtoull(load.c_str() + load.find('/') + 1, nullptr, 10);
    return std::bit_ceil(std::clamp<uint64_t>(4 * threads, 1 << 15, 1 << 20));
}

}  // namespace

StartedSource start_sched(const SourceRequest& request) {
    abi::ledger_settings settings{
        .switch_has_state = request.kernel.tracepoint_arguments("sched_switch").size() > 3,
        .all_sleeps = request.settings.all_sleeps,
        .wants_wall = request.events.contains("wall"_event) && own_pid_namespace() == 0,
        .wants_sleeps = request.events.contains("offcpu"_event),
        .wants_futexes = request.events.contains("futex"_event),
        .thread_slots = request.events.empty() ? 1 : thread_slots(),
        .jiffy_ns = static_cast<uint32_t>(absl::ToInt64Nanoseconds(jiffy()))};
    classify_syscalls(settings);

    // Only the ledger's own hooks rest under the hook cap: other sources need the switches.
    const bool passes_on = !request.served.empty();
    std::vector<Hook> hooks = {{.program = "visit_thread"}};
    if (!request.events.empty()) {
        const char* wake_hook = request.kernel.has_tracepoint("sched_exit_tp") ? "on_scheduler_exit"
                                : request.kernel.function_hooks().ok() ? "on_schedule_return"
                                                                       : nullptr;
        settings.wake_hook = wake_hook != nullptr;
        if (wake_hook) hooks.push_back({.program = wake_hook, .tables = 3});
        hooks.push_back({.program = "on_waking", .tables = 3});
    }
    hooks.push_back({.program = "on_switch", .meters = true, .on_demand = passes_on, .tables = 3});

    ASSIGN_OR_RETURN(BpfObject object, request.open<abi::sched_bpf>());
    object.set_constants(".rodata.settings", settings);
    object.set_entries("threads", settings.thread_slots);
    const uint32_t rows = request.settings.stack_limit() + 4 * abi::ROWS_PER_ALLOWANCE;
    ASSIGN_OR_RETURN(Probe probe, Probe::start(std::move(object),
                                               {.stacks = request.events.empty() ? 0 : rows,
                                                .rows_per_stack = 2,
                                                .series = 32},
                                               hooks));
    ASSIGN_OR_RETURN(const std::span<std::byte> state, probe.object().share(".data.state"));
    ASSIGN_OR_RETURN(Link passing_on, passes_on ? probe.object().attach("on_switch") : Link());
    return std::make_unique<SchedSource>(std::move(probe), settings,
                                         *reinterpret_cast<abi::ledger_state*>(state.data()),
                                         std::move(passing_on));
}

}  // namespace iolens
