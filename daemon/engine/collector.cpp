#include "daemon/engine/collector.h"

#include <linux/capability.h>
#include <malloc.h>
#include <sys/utsname.h>

#include <algorithm>

#include <absl/cleanup/cleanup.h>
#include <spdlog/spdlog.h>

#include "daemon/engine/wall_rows.h"
#include "daemon/kernel/privileges.h"
#include "lib/base/pid_namespace.h"
#include "lib/profile/files.h"

namespace iolens {
namespace {

constexpr Duration kPatienceForMappings = absl::Milliseconds(200);
// Frames can be named later, but not a label that is made from one.
constexpr Duration kPatienceForSymbols = absl::Milliseconds(30);
constexpr size_t kMaxSources = 32;
constexpr size_t kFilesPerDrain = 100;
constexpr Duration kClockStep = absl::Milliseconds(100);

/// A verifier between those of the tested kernels may follow only the plainer programs.
StartedSource start_source(const SourcePlan& plan, SourceRequest request) {
    StartedSource source = plan.start(request);
    if (!source.ok() && std::exchange(request.dialect, Dialect::kBasic) == Dialect::kFull)
        if (StartedSource plainer = plan.start(request); plainer.ok()) {
            spdlog::warn("{} runs on the basic programs: {}", fmt::join(plan.events, ", "),
                         message(source.status()));
            source = std::move(plainer);
        }
    if (source.ok()) (*source)->probe().control().reenters = request.kernel.programs_reenter();
    return source;
}

}  // namespace

StatusOr<std::unique_ptr<Collector>> Collector::create(const std::string& host_name,
                                                       SourcePlanner planner,
                                                       BpfObject late_unwind) {
    RETURN_IF_ERROR(check_privileges());
    RETURN_IF_ERROR(best_dialect().status());
    RETURN_IF_ERROR(KernelFeatures::check_types());
    ASSIGN_OR_RETURN(GracePeriod grace, GracePeriod::create());
    ASSIGN_OR_RETURN(auto unwind, UnwindMaps::create());
    ASSIGN_OR_RETURN(auto news, NewsMaps::create());
    ASSIGN_OR_RETURN(LateUnwinder late_unwinder,
                     LateUnwinder::start(std::move(late_unwind), *unwind));
    utsname names{};
    uname(&names);
    return std::unique_ptr<Collector>(new Collector(
        {host_name.empty() ? names.nodename : host_name, names.release}, planner, std::move(grace),
        std::move(unwind), std::move(news), std::move(late_unwinder)));
}

StatusOr<Collector::Started> Collector::start(const std::vector<std::string>& events,
                                              const SourceSettings& settings,
                                              size_t running) const {
    const std::vector<SourcePlan> plans = planner_(events);
    if (running + plans.size() > kMaxSources)
        return error(Code::kResourceExhausted,
                     "at most {} sources can run at once, and that would be {}", kMaxSources,
                     running + plans.size());

    const absl::Cleanup trim = [] { malloc_trim(0); };  // loading parses the BTF several times
    ASSIGN_OR_RETURN(const KernelFeatures kernel, KernelFeatures::load(settings.function_hooks));
    ASSIGN_OR_RETURN(const Dialect dialect, settings.basic_bpf ? Dialect::kBasic : best_dialect());
    Started started;
    for (const SourcePlan& plan : plans) {
        StartedSource source = start_source(
            plan, {plan.events, settings, kernel, *unwind_, *news_, plan.served, dialect});
        for (const std::string& event : plan.events)
            if (const Status refusal = source.ok() ? (*source)->refusal(event) : source.status();
                !refusal.ok())
                started.refused[event] = refusal;
        if (source.ok())
            started.channels.push_back(
                std::make_shared<Channel>(*std::move(source), plan, settings));
        else  // which would silently miss a part
            for (const std::string& event : plan.served)
                started.refused.emplace(event, source.status());
    }
    Names refused;
    for (const auto& [event, reason] : started.refused) refused.insert(event);
    for (const auto& channel : started.channels) channel->give_up(refused);
    return started;
}

/// Whoever had one of their events before leaves it to them, so that nothing is counted twice.
void Collector::enlist(const Channels& newcomers) {
    for (const auto& newcomer : newcomers) {
        for (const auto& channel : channels_) {
            channel->give_up(newcomer->events());
            channel->stop_serving(newcomer->served());
        }
        newcomer->mark_trees(trees_);
        channels_.push_back(newcomer);
    }
}

/// A source's programs stay attached until the result goes.
Collector::Channels Collector::retire_unwanted() {
    Channels retired;
    const auto any_leased = [&](const Names& events) {
        return std::ranges::any_of(events, [&](const auto& one) { return leased_.contains(one); });
    };
    for (auto& channel : std::exchange(channels_, {})) {
        const bool wanted = std::ranges::count(standing_.channels, channel) > 0 ||
                            any_leased(channel->events()) || any_leased(channel->served());
        (wanted ? channels_ : retired).push_back(std::move(channel));
    }
    return retired;
}

Status Collector::configure(const std::vector<std::string>& events,
                            const SourceSettings& settings) {
    const std::scoped_lock one_at_a_time(starting_);
    StatusOr<HookCap> hook_cap = HookCap::create(settings.hook_cap);
    RETURN_IF_ERROR(in_context("hook_cap", hook_cap.status()));
    ASSIGN_OR_RETURN(Started started, start(events, settings, 0));
    for (const auto& [event, reason] : started.refused)
        if (reason.code() == Code::kInvalidArgument) return in_context(event, reason);
    const bool all_off = std::ranges::all_of(
        started.channels, [](const auto& channel) { return channel->events().empty(); });
    for (const auto& [event, reason] : started.refused)
        if (all_off) return in_context(event, reason);
    settings_ = settings;

    const std::scoped_lock lock(mutex_);
    incoming_ = std::move(started);
    hook_cap_ = *std::move(hook_cap);
    governor_.configure(settings.stack_budget, settings.stack_limit());
    symbols_.kernel.invalidate();  // for the names of the new programs
    return {};
}

void Collector::take_over(Started incoming) {
    enlist(incoming.channels);
    standing_ = std::move(incoming);
    retire_unwanted();
}

bool Collector::runs_always(const std::vector<std::string>& events) {
    const std::scoped_lock lock(mutex_);
    return std::ranges::all_of(events, [&](const std::string& event) {
        return std::ranges::any_of(standing_.channels, [&](const auto& channel) {
            return channel->events().contains(event);
        });
    });
}

StatusOr<Collector::Lease> Collector::lease(const std::vector<std::string>& events) {
    const std::scoped_lock one_at_a_time(starting_);
    Lease lease;
    lease.events = std::shared_ptr<void>(this, [events](Collector* self) {
        Channels retired;  // detached once the lock is free
        const std::scoped_lock relock(self->mutex_);
        for (const std::string& event : events) self->leased_.erase(self->leased_.find(event));
        retired = self->retire_unwanted();
    });
    std::vector<std::string> missing = events;
    std::unique_lock lock(mutex_);
    leased_.insert(events.begin(), events.end());
    for (const auto& channel : channels_)
        std::erase_if(missing,
                      [&](const auto& event) { return channel->events().contains(event); });
    if (missing.empty()) return lease;
    const size_t sources = channels_.size();
    lock.unlock();

    ASSIGN_OR_RETURN(const Started started, start(missing, settings_, sources));
    for (const auto& [event, reason] : started.refused) return in_context(event, reason);
    lock.lock();
    // A reload may have started some of them meanwhile.
    for (const auto& channel : started.channels)
        for (const auto& standing : standing_.channels) channel->give_up(standing->events());
    enlist(started.channels);
    symbols_.kernel.invalidate();
    return lease;
}

StatusOr<uint32_t> Collector::mark_tree(uint32_t root, uint32_t pid_namespace, Lease& lease) {
    constexpr uint32_t kPastEveryPid = 1U << 22;
    const std::scoped_lock lock(mutex_);
    if (trees_.size() == abi::MAX_TREES)
        return error(Code::kResourceExhausted,
                     "{} commands are being recorded already, which is the limit", trees_.size());
    // Every namespace has the same small numbers.
    abi::tree tree{pid_namespace ? kPastEveryPid + inner_trees_++ : root, root, pid_namespace};
    for (const abi::tree& other : trees_)
        if (other.pid == root && other.pid_namespace == pid_namespace) tree.id = other.id;
    const auto place = trees_.insert(trees_.end(), tree);
    for (const auto& channel : channels_) channel->mark_trees(trees_);
    lease.tree = std::shared_ptr<void>(this, [place](Collector* self) {
        const std::scoped_lock relock(self->mutex_);
        self->trees_.erase(place);
        for (const auto& channel : self->channels_) channel->mark_trees(self->trees_);
    });
    return tree.id;
}

/// Once a second, it returns all the CPU time that the host has had since it last did.
std::optional<Duration> Collector::end_epoch() {
    const Duration now = monotonic_time();
    if (now - epoch_started_ < absl::Milliseconds(900)) return std::nullopt;
    return (now - std::exchange(epoch_started_, now)) * sysconf(_SC_NPROCESSORS_ONLN);
}

void Collector::govern_stacks(const Channels& channels, Duration capacity) {
    Duration time;
    uint64_t most = 0;
    for (const auto& channel : channels) {
        time += channel->spent().time;
        most = std::max(most, channel->spent().stacks);
    }
    governor_.observe(absl::FDivDuration(time, capacity), most);
    for (const auto& channel : channels) channel->advance_epoch(governor_.limit());
}

StackCost Collector::stack_cost() {
    const std::scoped_lock lock(mutex_);
    return governor_.cost();
}

HookCost Collector::hook_cost() {
    const std::scoped_lock lock(mutex_);
    return hook_cap_.cost();
}

Profile Collector::drain(bool thorough) {
    const std::scoped_lock lock(mutex_);
    const Channels channels = channels_;
    std::optional<Started> incoming = std::exchange(incoming_, std::nullopt);
    const Channels newcomers = incoming ? incoming->channels : Channels{};
    const std::optional<Duration> capacity = end_epoch();
    if (capacity) hook_cap_.advance(channels, *capacity);
    Channels all = channels;
    all.insert(all.end(), newcomers.begin(), newcomers.end());
    for (const auto& channel : all) channel->survey(thorough);
    for (const auto& channel : all) channel->book_ongoing();
    for (const auto& channel : all) channel->flip();

    // Spans join up, unless the wall clock has been stepped: then this one keeps its true length.
    const Time now = wall_time();
    const Duration now_monotonic = monotonic_time();
    Time start = now - (now_monotonic - std::exchange(drained_at_monotonic_, now_monotonic));
    if (absl::AbsDuration(start - drained_at_) < kClockStep && drained_at_ < now)
        start = drained_at_;
    drained_at_ = now;

    Profile profile;
    profile.coverage = {{{start, now}}, {host_}, now - start};
    if (const Status waited = grace_.wait(); !waited.ok()) spdlog::error("{}", message(waited));

    symbols_.kernel.refresh();
    UserStacks user;
    namers_.titles.advance(now_monotonic);
    namers_.files.advance(now_monotonic);
    for (const auto& channel : all) channel->harvest(symbols_.kernel, namers_, user);
    if (capacity) govern_stacks(channels, *capacity);
    symbols_.processes.prepare(user.to_name, kPatienceForMappings);
    late_unwinder_.complete(std::move(user.to_complete), symbols_, now_monotonic);

    symbols_.binaries->wait_for_new(kPatienceForSymbols);
    StackBuilder stacks(symbols_, profile.dictionary);
    Assembly assembly{profile, stacks, namers_, host_.name};
    for (const auto& channel : channels) channel->publish(assembly);
    for (const auto& channel : channels) channel->complete(profile);
    fold_rare_files(profile, kFilesPerDrain);
    add_running_stacks(profile);
    // What newcomers have seen so far is not published: the sources that they replace saw it too.
    if (incoming) take_over(*std::move(incoming));
    user_stacks_.add(profile);
    return profile;
}

std::vector<EventState> Collector::states() {
    std::vector<EventState> states;
    const auto state_of = [&](const std::string& event) -> EventState& {
        const auto known = std::ranges::find(states, event, &EventState::event);
        return known != states.end() ? *known : states.emplace_back(EventState{event});
    };
    for (const std::string& event : schema::events()) state_of(event).detail = "not in --events";
    const std::scoped_lock lock(mutex_);
    for (const auto& [event, reason] : standing_.refused) state_of(event).detail = message(reason);
    for (const auto& channel : channels_)
        for (const std::string& event : channel->events())
            state_of(event) = {event, true, channel->detail(event), channel->losses(event),
                               channel->shift().rota().length()};
    return states;
}

std::vector<TableHeader> Collector::tables() {
    const std::scoped_lock lock(mutex_);
    std::vector<TableHeader> tables;
    for (const auto& channel : channels_)
        std::ranges::move(channel->tables(), std::back_inserter(tables));
    return tables;
}

StackQuality Collector::user_stacks() {
    const std::scoped_lock lock(mutex_);
    return user_stacks_;
}

std::vector<std::string> Collector::warnings() {
    std::vector<std::string> warnings;
    const std::scoped_lock lock(mutex_);
    if (!symbols_.kernel.has_addresses())
        warnings.emplace_back(
            "kernel frames have no names: that needs CAP_SYSLOG, and kernel.kptr_restrict below 2");
    if (!has_capability(CAP_SYS_PTRACE) ||
        !(has_capability(CAP_SYS_ADMIN) || has_capability(CAP_CHECKPOINT_RESTORE)))
        warnings.emplace_back(
            "user stacks are cut short and have no names: that needs CAP_SYS_PTRACE and "
            "CAP_CHECKPOINT_RESTORE");
    if (!proc_is_the_hosts())
        warnings.emplace_back(
            "there are no user stacks, and pids are the host's: iolensd is in a PID namespace, and "
            "needs the host's (hostPID, or --pid=host)");
    return warnings;
}

}  // namespace iolens
