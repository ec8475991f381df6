#include "daemon/kernel/probe.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace iolens {
namespace {

template <typename T>
Status share(BpfObject& object, const char* map, std::span<T>& table) {
    if (!object.has_map(map)) return {};
    ASSIGN_OR_RETURN(const std::span<std::byte> memory, object.share(map));
    table = {reinterpret_cast<T*>(memory.data()), memory.size() / sizeof(T)};
    return {};
}

template <typename T>
std::span<T> half(std::span<T> table, uint32_t generation) {
    return table.subspan(generation * (table.size() / 2), table.size() / 2);
}

std::vector<abi::meter> take_meters(std::span<abi::meter> table) {
    std::vector<abi::meter> taken;
    for (abi::meter& meter : table)
        if (meter.key) taken.push_back(std::exchange(meter, {}));
    return taken;
}

std::vector<abi::sample_row> take_samples(std::span<abi::sample_row> table,
                                          std::span<uint64_t> claimed) {
    std::vector<abi::sample_row> taken;
    for (size_t word = 0; word < claimed.size(); ++word)
        for (uint64_t& bits = claimed[word]; bits; bits &= bits - 1)
            taken.push_back(std::exchange(table[64 * word + std::countr_zero(bits)], {}));
    return taken;
}

std::vector<SlowOperation> take_slowest(std::span<abi::slowest> groups) {
    std::vector<SlowOperation> taken;
    for (abi::slowest& group : groups) {
        group.floor = 0;
        for (size_t i = 0; i < abi::SLOWEST_KEPT; ++i)
            if (group.duration[i])
                taken.push_back({group.operation[i], std::exchange(group.duration[i], 0)});
    }
    return taken;
}

abi::limits limits_for(const Demand& demand) {
    constexpr uint32_t kOriginBytes = 640;  // more than most take
    constexpr uint32_t kMostWriters = 64;   // of one series' meters
    // Half empty, so that probing all but never fails.
    const auto slots = [](uint32_t used, uint32_t least, uint32_t most) {
        return std::bit_ceil(std::clamp(2 * used, least, most));
    };
    const uint32_t cpus = BpfObject::possible_cpus();
    return {.meters = slots(demand.series * std::min(cpus, kMostWriters), 32,
                            std::max(1U << 13, 2 * demand.series)),
            .samples = slots(demand.rows_per_stack * demand.stacks, 1024, 1U << 18),
            .origins = slots(demand.stacks, 1024, 1U << 18),
            .origin_log_bytes = std::clamp(demand.stacks, 512U, 1U << 17) * kOriginBytes,
            .tickets = slots(demand.queued_io ? 512 * cpus : 0, 1U << 15, 1U << 18),
            .page_bytes = static_cast<uint32_t>(sysconf(_SC_PAGESIZE))};
}

}  // namespace

StatusOr<Probe> Probe::start(BpfObject object, const Demand& demand, std::vector<Hook> hooks) {
    const abi::limits limits = limits_for(demand);
    object.set_constants(".rodata.limits", limits);
    object.set_entries("samples", 2 * limits.samples);
    object.set_entries("claimed_samples", 2 * limits.samples / 64);
    object.set_entries("origin_ids", 2 * limits.origins);
    object.set_value_size("origin_logs", limits.origin_log_bytes + kLogOverhead);
    if (object.has_map("meters")) object.set_entries("meters", 2 * limits.meters);
    if (object.has_map("tickets")) object.set_entries("tickets", limits.tickets);

    std::vector<std::string> programs(hooks.size());
    std::ranges::transform(hooks, programs.begin(), &Hook::program);
    RETURN_IF_ERROR(object.load(programs));

    Probe probe(std::move(object));
    probe.hooks_ = std::move(hooks);
    RETURN_IF_ERROR(probe.share_tables());
    probe.series_ = demand.series;
    probe.share_meters();
    RETURN_IF_ERROR(probe.attach());
    return probe;
}

Status Probe::attach() {
    std::ranges::fill(tickets_, abi::ticket_slot{});
    control_->attached_at = absl::ToInt64Nanoseconds(monotonic_time());
    decltype(links_) links;
    for (const Hook& hook : hooks_) {
        if (hook.on_demand) continue;
        ASSIGN_OR_RETURN(Link link, object_.attach(hook.program));
        links.emplace_back(hook.program, std::move(link));
    }
    links_ = std::move(links);
    attached_ = true;
    return {};
}

void Probe::detach() {
    links_.clear();
    attached_ = false;
}

Status Probe::visit_threads() {
    for (const auto& [program, link] : links_)
        if (program == "visit_thread") return BpfObject::iterate(link);
    return {};
}

Duration Probe::run_time() const {
    Duration total;
    for (const Hook& hook : hooks_) total += object_.usage(hook.program).run_time;
    return total;
}

Status Probe::share_tables() {
    std::span<abi::control> control;
    RETURN_IF_ERROR(share(object_, ".data.control", control));
    control_ = control.data();
    RETURN_IF_ERROR(share(object_, "tickets", tickets_));
    RETURN_IF_ERROR(share(object_, "meters", meters_));
    RETURN_IF_ERROR(share(object_, "samples", samples_));
    RETURN_IF_ERROR(share(object_, "claimed_samples", claimed_samples_));
    RETURN_IF_ERROR(share(object_, "slowest", slowest_));
    RETURN_IF_ERROR(share(object_, "origin_ids", origin_ids_));
    return share(object_, "origin_logs", origin_logs_);
}

void Probe::share_meters() {
    const uint32_t last_cpu = BpfObject::possible_cpus() - 1;
    const size_t room = half(meters_, 0).size() / 2;
    const auto online = static_cast<uint32_t>(sysconf(_SC_NPROCESSORS_ONLN));
    uint32_t shift = 0;
    while (last_cpu >> shift && size_t{series_} * std::min((last_cpu >> shift) + 1, online) > room)
        ++shift;
    control_->meter_shift = shift;
}

void Probe::flip() {
    share_meters();
    control_->generation = !control_->generation;
}

Harvest Probe::harvest() {
    const uint32_t left = !control_->generation;
    Harvest harvest{take_meters(half(meters_, left)),
                    take_samples(half(samples_, left), half(claimed_samples_, left)),
                    take_origins(half(origin_logs_, left)), take_slowest(half(slowest_, left))};
    if (!harvest.origins.empty()) std::ranges::fill(half(origin_ids_, left), 0);
    count_losses(harvest);
    return harvest;
}

void Probe::count_losses(Harvest& harvest) {
    const std::vector<abi::losses> cpus = object_.read_per_cpu<abi::losses>("losses");
    for (size_t table = 0; table < abi::MAX_TABLES; ++table) {
        for (size_t cause = 0; cause < abi::LOSS_CAUSES; ++cause) {
            uint64_t total = 0;
            for (const abi::losses& cpu : cpus) total += cpu.count[table][cause];
            harvest.losses.count[table][cause] =
                total - std::exchange(losses_.count[table][cause], total);
        }
    }
    for (const auto counter : {&abi::losses::capture_ns, &abi::losses::captures}) {
        uint64_t total = 0;
        for (const abi::losses& cpu : cpus) total += cpu.*counter;
        harvest.losses.*counter = total - std::exchange(losses_.*counter, total);
    }
    for (const Hook& hook : hooks_) {
        const uint64_t total = object_.usage(hook.program).recursion_misses;
        const uint64_t missed = total - std::exchange(misses_[hook.program], total);
        for (Harvest::Misses& misses : std::span(harvest.misses).subspan(hook.table, hook.tables)) {
            misses.all += missed;
            if (hook.meters) misses.unmetered += missed;
        }
    }
}

std::vector<abi::ticket> Probe::tickets() const {
    std::vector<abi::ticket> tickets;
    for (const abi::ticket_slot& slot : tickets_)
        if (slot.key) tickets.push_back(slot.ticket);
    return tickets;
}

}  // namespace iolens
