#include "lib/diagnose/queues.h"

#include "lib/profile/files.h"
#include "lib/query/samples.h"

namespace iolens {
namespace {

// A process of the same role is a neighbour if it keeps in flight, or moves, so many times as much.
constexpr double kTimesItsKin = 6;
constexpr double kLargeShareOfQueue = 0.15;

std::pair<std::string, double> heaviest(const std::map<std::string, double>& weights) {
    if (weights.empty()) return {};
    return *std::ranges::max_element(weights, {}, [](const auto& one) { return one.second; });
}

/// The mount of a raw device's node says nothing.
bool is_raw(const Spell& wait) {
    return wait.fs == "devtmpfs" || wait.mount == "/dev";
}

}  // namespace

void Traffic::add(const Traffic& other) {
    depth += other.depth;
    requests += other.requests;
    bytes += other.bytes;
    for (const auto& [op, share] : other.by_op) by_op[op] += share;
    for (const auto& [file, share] : other.by_file) by_file[file] += share;
}

std::string Traffic::main_op() const {
    return heaviest(by_op).first;
}

std::string Traffic::main_place() const {
    std::map<std::string, double> places = by_file;
    while (!places.empty()) {
        if (const auto [place, share] = heaviest(places); share > depth / 2)
            return place == "/" ? "" : place;
        for (const auto& [place, share] : std::exchange(places, {}))
            if (place != "/" && !directory_of(place).empty())
                places[std::string(directory_of(place))] += share;
    }
    return "";
}

Traffic Queue::all() const {
    Traffic all = own;
    all.add(foreign);
    return all;
}

std::string Queue::describe_ops() const {
    const Traffic traffic = all();
    std::vector<std::pair<double, std::string>> ops;
    for (const auto& [op, depth] : traffic.by_op)
        if (depth >= 0.05 * traffic.depth) ops.emplace_back(100 * depth / traffic.depth, op);
    std::ranges::sort(ops, std::greater{});
    std::vector<std::string> parts;
    parts.reserve(ops.size());
    for (const auto& [percent, op] : ops)
        parts.push_back(fmt::format("{:.0f}% {}", percent, plural_of_op(op)));
    return fmt::to_string(fmt::join(parts, ", "));
}

Queues::Queues(const Ledger& ledger, const std::string& host) {
    const Profile& profile = ledger.profile;
    const Table* block = profile.find("block"_table);
    if (!block || block->covered <= Duration() || ledger.all().empty()) return;
    const double seconds = absl::ToDoubleSeconds(profile.coverage.per_host(block->covered));
    absl::flat_hash_map<LabelSetId, size_t> known;
    for (const auto& [key, measure] : block->samples) {
        const auto label = [&](LabelName name) -> auto& {
            return profile.dictionary.label(key.labels, name);
        };
        if (label("host"_label) != host) continue;
        const auto [place, fresh] = known.try_emplace(key.labels, flows_.size());
        if (fresh) {
            // Writeback is its dirtier's.
            const bool dirtied = !label("dirtier_pid"_label).empty();
            const std::string& pid = label(dirtied ? "dirtier_pid"_label : "pid"_label);
            Program process{pid,
                            label(dirtied ? "dirtier"_label : "comm"_label),
                            "",
                            label("cgroup"_label),
                            unit_of(profile.dictionary, key.labels),
                            !dirtied && !is_of_a_program(profile.dictionary, key)};
            process.role = process.cgroup + '\n' + process.comm;
            if (const Program* listed = ledger.process(pid)) process = *listed;
            const std::string& op = label("op"_label);
            const bool for_all = process.kernel && op != "discard" &&
                                 (label("file"_label).starts_with('[') || op == "flush" ||
                                  process.comm.starts_with("jbd2/"));
            flows_.push_back({label("device"_label), label("level"_label), label("mount"_label),
                              label("file"_label), op, std::move(process), for_all});
        }
        Flow& flow = flows_[place->second];
        const double depth = static_cast<double>(measure.sum) / 1e9 / seconds;
        flow.traffic.add({depth,
                          static_cast<double>(measure.count) / seconds,
                          static_cast<double>(measure.bytes) / seconds,
                          {{flow.op, depth}},
                          {{flow.file, depth}}});
    }
}

const Queues::Flow* Queues::busiest(const std::function<bool(const Flow&)>& test) const {
    std::map<std::pair<std::string_view, std::string_view>, std::pair<double, const Flow*>> devices;
    for (const Flow& flow : flows_) {
        if (!test(flow)) continue;
        auto& [depth, largest] = devices[{flow.level, flow.device}];
        depth += flow.traffic.depth;
        if (!largest || (!flow.mount.empty() &&
                         (largest->mount.empty() || flow.traffic.depth > largest->traffic.depth)))
            largest = &flow;
    }
    if (devices.empty()) return nullptr;
    return std::ranges::min_element(
               devices, {},
               [](const auto& one) { return std::pair(one.first.first, -one.second.first); })
        ->second.second;
}

std::string Queues::device_of(const Spells& waits) const {
    if (std::string device = waits.most(&Spell::device); !device.empty()) return device;
    const std::string file = waits.most(&Spell::file), mount = waits.most(&Spell::mount),
                      waker = waits.most(&Spell::waker_tid);
    const Spell& first = *waits.front();
    const std::function<bool(const Flow&)> clues[] = {
        [&](const Flow& flow) { return !file.empty() && flow.file == file; },
        [&](const Flow& flow) { return !mount.empty() && !is_raw(first) && flow.mount == mount; },
        [&](const Flow& flow) {
            return flow.for_all && flow.process.pid == waker &&
                   flow.process.comm.starts_with("jbd2/");
        },
        [&](const Flow& flow) {
            // What it sends through a file system is not for the raw device.
            const bool may_be_for_it =
                is_raw(first) ? flow.mount.empty() || flow.mount == "/dev" : mount.empty();
            return may_be_for_it && flow.process.role == first.process->role;
        }};
    for (const auto& clue : clues)
        if (const Flow* flow = busiest(clue)) return flow->device;
    return "";
}

std::string Queues::place_of(const Spell& wait) const {
    if (!wait.mount.empty())
        return std::string(is_raw(wait) && !wait.file.empty() ? wait.file : wait.mount);
    const bool by_journal = wait.waker.starts_with("jbd2/");
    const std::string_view pid = by_journal ? wait.waker_tid : wait.process->pid;
    const auto [place, fresh] = places_.try_emplace(fmt::format("{} {}", pid, wait.device));
    if (!fresh) return place->second;
    const Flow* flow = busiest([&](const Flow& one) {
        return one.process.pid == pid && (wait.device.empty() || one.device == wait.device);
    });
    return place->second = !flow || flow->mount.empty() ? std::string(wait.device)
                           : flow->mount == "/dev"      ? flow->file
                                                        : flow->mount;
}

Queue Queues::queue(const std::string& device, const Spells& waits) const {
    std::map<std::string_view, double> depths, bytes;
    for (const Flow& flow : flows_)
        if (flow.device == device) {
            depths[flow.process.pid] += flow.traffic.depth;
            bytes[flow.process.pid] += flow.traffic.bytes;
        }
    std::set<std::string_view> own;
    double most_of_own = 0, most_bytes = 0;
    for (const auto& [process, time] : waits.processes()) {
        own.insert(process->pid);
        most_of_own = std::max(most_of_own, depths[process->pid]);
        most_bytes = std::max(most_bytes, bytes[process->pid]);
    }
    const std::string& role = waits.front()->process->role;
    const std::string wait = waits.most(&Spell::wait);
    const bool reads =
        wait == "cache-miss" ||
        (wait == "direct-io" && waits.most(&Spell::syscall).find("read") != std::string::npos);

    Queue queue{device, waits};
    std::map<std::string_view, std::pair<Tenant, std::set<std::string_view>>> others;
    for (const Flow& flow : flows_) {
        if (flow.device != device) continue;
        const Program& process = flow.process;
        const bool kin = process.role == role &&
                         depths[process.pid] <= kTimesItsKin * most_of_own &&
                         bytes[process.pid] <= kTimesItsKin * most_bytes;
        // What a kernel worker submits may be the victim's own, unless that only reads.
        const bool may_be_own =
            process.kernel && flow.op != "discard" && (!reads || flow.op == "read");
        if (flow.for_all || kin || may_be_own || own.contains(process.pid)) {
            queue.own.add(flow.traffic);
            continue;
        }
        queue.foreign.add(flow.traffic);
        auto& [tenant, pids] = others[process.kernel ? std::string_view() : process.role];
        if (!process.kernel && depths[process.pid] >= depths[tenant.process.pid])
            tenant.process = process;
        pids.insert(process.pid);
        tenant.processes = pids.size();
        tenant.traffic.add(flow.traffic);
    }
    for (auto& [name, other] : others)
        if (other.first.traffic.depth >= kLargeShareOfQueue * queue.foreign.depth)
            queue.others.push_back(std::move(other.first));
    std::ranges::sort(queue.others, std::greater{},
                      [](const Tenant& one) { return one.traffic.depth; });
    return queue;
}

Traffic Queues::traffic_of(std::string_view role) const {
    Traffic traffic;
    for (const Flow& flow : flows_)
        if (flow.process.role == role) traffic.add(flow.traffic);
    return traffic;
}

Traffic Queues::traffic_on(std::string_view device) const {
    Traffic traffic;
    for (const Flow& flow : flows_)
        if (flow.device == device) traffic.add(flow.traffic);
    return traffic;
}

bool Queues::is_software(std::string_view device) const {
    return device.starts_with("loop") || std::ranges::any_of(flows_, [&](const Flow& flow) {
               return flow.device == device && !flow.level.empty();
           });
}

Names Queues::senders_to(std::string_view device) const {
    Names pids;
    for (const Flow& flow : flows_)
        if (flow.device == device) pids.insert(flow.process.pid);
    return pids;
}

}  // namespace iolens
