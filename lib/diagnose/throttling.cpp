// io-throttled and dirty-throttling.
#include "lib/diagnose/scene.h"

namespace iolens {

void find_throttling(const Scene& scene, Findings& findings) {
    // A limit parks the bio; the other throttles put the submitter to sleep.
    const auto throttle = [](const Observed& io) {
        if (io.label("stage") != "throttle" || !io.is_user()) return std::string();
        return (io.wait() == Wait::kQos ? "sleep " : "limit ") + io.label("device");
    };
    for (const auto& [kind, waits] : scene.tally_by("block.stage", throttle)) {
        const bool limit = kind.starts_with("limit");
        if (waits.rate() < kWorthMentioning ||
            (!limit && is_link_of_a_lock(scene, Wait::kQos, waits)))
            continue;
        Finding& finding = findings.emplace_back(finding_from("io-throttled", waits));
        finding.summary = fmt::format("I/O to {} is held back {} by {}.", waits.most("device"),
                                      per_second(waits.rate()),
                                      limit ? "a cgroup's limit" : "wbt, iocost or io.latency");
        if (const std::string cgroup = waits.most("cgroup"); !cgroup.empty())
            finding.evidence.push_back("The cgroup is " + cgroup);
        if (finding.victims.empty()) {
            const Tally sleepers = scene.tally("offcpu", [](const Observed& sleep) {
                return sleep.is_user() && sleep.label("state") == "io";
            });
            finding.evidence.emplace_back(
                "Without function hooks this is from the length of the throttle's queue, and the "
                "victim is whoever waits most for I/O");
            finding.victims = sleepers.who();
            finding.stack = sleepers.stack();
        }
        finding.advice = limit ? "Raise io.max (or blkio.throttle.*) of the cgroup"
                               : "Look at queue/wbt_lat_usec, and at io.cost.qos, io.weight and "
                                 "io.latency of the cgroups";
        finding.command =
            "iolens report -e block.stage --where stage=throttle --sort device,cgroup,comm";
    }
}

void find_dirty_throttling(const Scene& scene, Findings& findings) {
    const Tally waits = scene.sleeps(Wait::kDirty);
    if (waits.rate() < kWorthMentioning || is_link_of_a_lock(scene, Wait::kDirty, waits)) return;
    Finding& finding = findings.emplace_back(finding_from("dirty-throttling", waits));
    finding.summary = fmt::format(
        "Writers are paused {} because they dirty pages faster than the device takes them.",
        per_second(waits.rate()));
    const Tally written = scene.with_everyone().tally(
        "block", [](const Observed& io) { return io.label("op") == "write"; });
    if (written.rate() > 0)
        finding.evidence.push_back("Most writing goes to " + written.most("device"));
    finding.advice =
        "Write less or to a faster device; for bursts, raise vm.dirty_bytes, the device's "
        "bdi/max_ratio or the cgroup's memory";
    finding.command = "iolens report -e offcpu --focus " + std::string(wait_pattern(Wait::kDirty));
}

}  // namespace iolens
