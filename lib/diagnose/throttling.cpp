// io-throttled, writeback-throttled and dirty-throttling.
#include "lib/base/text.h"
#include "lib/diagnose/scene.h"

namespace iolens {
namespace {

struct Throttle {
    std::string_view by;
    const char* cause;
    const char* description;
    const char* advice;
};

// The last is for a sleep in a profile that does not tell which of them it was.
constexpr Throttle kThrottles[] = {
    {"limit", "io-throttled", "a cgroup's limit",
     "Raise io.max (or blkio.throttle.*) of the cgroup"},
    {"wbt", "writeback-throttled", "writeback throttling (wbt)",
     "Write less at once, or to a faster device. wbt protects the latency of reads: raise "
     "queue/wbt_lat_usec only if they can wait"},
    {"iocost", "io-throttled", "iocost",
     "Raise io.weight of the cgroup, or loosen the device's io.cost.qos"},
    {"io.latency", "io-throttled", "another cgroup's io.latency",
     "Loosen io.latency of the cgroup that is being protected, or give this one a target too"},
    {"", "io-throttled", "wbt, iocost or io.latency",
     "Look at queue/wbt_lat_usec, and at io.cost.qos, io.weight and io.latency of the cgroups"}};

/// Without function hooks, only the length of a limit's queue is seen.
bool is_of_no_task(const Observed& io) {
    return io.label("stage"_label) == "throttle" && io.measure.count == 0 &&
           io.label("pid"_label).empty();
}

const Throttle& throttle_named(std::string_view by) {
    return *std::ranges::find(kThrottles, std::end(kThrottles) - 1, by, &Throttle::by);
}

/// Profiles without `by` have a sleep's throttle only in the stacks of offcpu.
std::string_view main_throttle_of_sleeps(const Scene& scene) {
    const auto throttles = scene.tally_by("offcpu"_table, [](const Observed& sleep) {
        return std::string(sleep.is_user() ? throttle_in(sleep.dictionary, sleep.key.stack) : "");
    });
    const auto most = std::ranges::max_element(
        throttles, {}, [](const auto& entry) { return entry.second.rate(); });
    return most == throttles.end() ? "" : throttle_named(most->first).by;
}

Finding throttled(const Throttle& throttle, const Tally& waits) {
    Finding finding = finding_from(throttle.cause, waits);
    finding.summary = fmt::format("I/O to {} is held back {} by {}.", waits.most("device"_label),
                                  per_second(waits.rate()), throttle.description);
    if (const std::string cgroup = waits.most("cgroup"_label);
        !cgroup.empty() && throttle.by != "wbt")
        finding.evidence.push_back("The cgroup is " + cgroup);
    finding.advice = throttle.advice;
    finding.place = waits.most("device"_label);
    finding.trace = {"block.stage"_table,
                     {{"stage"_label, "throttle"}, {"device"_label, waits.most("device"_label)}}};
    finding.command =
        "iolens report -e block.stage --where stage=throttle --sort device,cgroup,comm";
    return finding;
}

void find_throttled_tasks(const Scene& scene, Findings& findings) {
    std::optional<std::string_view> of_sleeps;
    const auto throttle_of = [&](const Observed& io) -> const Throttle& {
        if (const Throttle& named = throttle_named(io.label("by"_label)); !named.by.empty())
            return named;
        const std::string_view in_stack = throttle_in(io.dictionary, io.key.stack);
        if (!of_sleeps) of_sleeps = main_throttle_of_sleeps(scene);
        return throttle_named(in_stack.empty() ? *of_sleeps : in_stack);
    };
    const auto group = [&](const Observed& io) {
        if (io.label("stage"_label) != "throttle" || !io.is_user() || is_of_no_task(io))
            return std::string();
        return fmt::format("{} {}", throttle_of(io).by, io.label("device"_label));
    };
    for (const auto& [name, waits] : scene.tally_by("block.stage"_table, group)) {
        const Throttle& throttle = throttle_named(name.substr(0, name.find(' ')));
        // A limit parks the bio; the other throttles put the submitter to sleep.
        if (waits.rate() >= kWorthMentioning &&
            (throttle.by == "limit" || !is_link_of_a_lock(scene, Wait::kQos, waits.rate())))
            findings.push_back(throttled(throttle, waits));
    }
}

/// A kernel worker submits what a limit has held back, so its victims wait for I/O far longer than
/// their own requests take. With `device`, they must have got some request through to that.
Tally waiting_without_requests(const Scene& scene, const std::string& op,
                               const std::optional<std::string>& device) {
    const auto process = [](const Observed& io) { return io.label("pid"_label); };
    std::map<std::string, Tally> requests = scene.tally_by("block"_table, process);
    const auto users = scene.tally_by("block"_table, [&](const Observed& io) {
        return io.label("device"_label) == device ? process(io) : "";
    });
    const auto sleeps_for_it = [&](const Observed& sleep) {
        const std::string& call = sleep.label("syscall"_label);
        const bool writes =
            call.find("write") != std::string::npos || call.find("sync") != std::string::npos;
        const Wait wait = sleep.wait();
        return sleep.is_user() && sleep.label("state"_label) == "io" && writes == (op == "write") &&
               (wait == Wait::kOther || wait >= Wait::kDirectIo);
    };
    const Scene::Test is_it = [&](const Observed& io) { return io.label("op"_label) == op; };
    for (const auto& way : {std::pair("offcpu"_table, Scene::Test(sleeps_for_it)),
                            std::pair("aio"_table, is_it), std::pair("uring"_table, is_it)}) {
        const Scene::Test& test = way.second;
        Names victims;
        for (const auto& [pid, waits] : scene.tally_by(
                 way.first, [&](const Observed& io) { return test(io) ? process(io) : ""; }))
            if (waits.rate() > 2 * requests[pid].rate() && (!device || users.contains(pid)))
                victims.insert(pid);
        Tally waits = scene.tally(way.first, [&](const Observed& io) {
            return test(io) && victims.contains(process(io));
        });
        if (waits.rate() >= kWorthMentioning) return waits;
    }
    return {};
}

/// Such rows have no task that a condition could match.
void find_queues_of_limits(const Scene& scene, Findings& findings) {
    const auto device = [](const Observed& io) {
        return is_of_no_task(io) ? io.label("device"_label) : "";
    };
    const auto chosen = scene.tally_by("block.stage"_table, device);
    auto queues = scene.with_everyone().tally_by("block.stage"_table, device);
    std::erase_if(queues, [](const auto& queue) { return queue.second.rate() < kWorthMentioning; });
    for (const auto& [name, queue] : queues) {
        const Tally victims = waiting_without_requests(
            scene, queue.most("op"_label), queues.size() > 1 ? std::optional(name) : std::nullopt);
        Finding& finding = findings.emplace_back(throttled(throttle_named("limit"), queue));
        finding.evidence.emplace_back(
            "Without function hooks this is from the length of the throttle's queue, and the "
            "victim is whoever waits for I/O far longer than its own requests take");
        finding.victims = victims.who();
        finding.sufferers = victims.sufferers();
        finding.stack = victims.stack();
        finding.shows_others = true;
        if (chosen.contains(name)) continue;
        finding.cost = std::min(finding.cost, victims.rate());
        if (victims.rate() == 0)
            finding.doubt = "Without function hooks, it is not known whether that is theirs.";
    }
}

}  // namespace

void find_throttling(const Scene& scene, Findings& findings) {
    find_throttled_tasks(scene, findings);
    find_queues_of_limits(scene, findings);
}

void find_dirty_throttling(const Scene& scene, Findings& findings) {
    const Tally waits = scene.sleeps(Wait::kDirty);
    if (waits.rate() < kWorthMentioning || is_link_of_a_lock(scene, Wait::kDirty, waits.rate()))
        return;
    Finding& finding = findings.emplace_back(finding_from("dirty-throttling", waits));
    finding.summary = fmt::format(
        "Writers are paused {} because they dirty pages faster than the device takes them.",
        per_second(waits.rate()));
    const Tally written = scene.with_everyone().tally(
        "block"_table, [](const Observed& io) { return io.label("op"_label) == "write"; });
    if (written.rate() > 0)
        finding.evidence.push_back("Most writing goes to " + written.most("device"_label));
    finding.advice =
        "Write less or to a faster device; for bursts, raise vm.dirty_bytes, the device's "
        "bdi/max_ratio or the cgroup's memory";
    finding.command = "iolens report -e offcpu --focus " + std::string(wait_pattern(Wait::kDirty));
}

}  // namespace iolens
