#include "lib/base/text.h"
#include "lib/diagnose/scene.h"

namespace iolens {

void find_tag_exhaustion(const Scene& scene, Findings& findings) {
    std::map<std::string, Tally> by_device =
        scene.tally_by("block.stage"_table, [](const Observed& io) {
            return io.label("stage"_label) == "tag" && io.is_user() ? io.label("device"_label) : "";
        });
    // offcpu sees the wait too, and its system call, but not the device.
    const Tally slept = scene.sleeps(Wait::kTag);
    if (!scene.profile.find("block.stage"_table)) by_device[""] = slept;

    for (const auto& entry : by_device) {
        const std::string& device = entry.first;
        const Tally& waits = entry.second;
        if (waits.rate() < kWorthMentioning || is_link_of_a_lock(scene, Wait::kTag, waits.rate()))
            continue;
        Finding& finding = findings.emplace_back(finding_from("tag-exhaustion", waits));
        finding.summary =
            fmt::format("Submitters wait {} for a free request on {}, whose queue is full.",
                        per_second(waits.rate()), device.empty() ? "a device" : device);
        if (slept.rate() > 0) finding.stack = slept.stack();  // which is taken inside the wait
        if (!device.empty()) note_blocked_submits(slept, finding);
        finding.evidence.emplace_back(
            "That wait comes before a request exists, so iostat does not show it");
        finding.culprit =
            scene.with_everyone()
                .tally("block"_table,
                       [&](const Observed& io) { return io.label("device"_label) == device; })
                .who();
        finding.advice = "Raise queue/nr_requests of the device, or keep fewer I/Os in flight";
        finding.command =
            device.empty() ? "iolens report -e offcpu --focus " + wait_pattern(Wait::kTag)
                           : "iolens report -e block.stage --where stage=tag --sort comm --where " +
                                 shell_word("device=" + device);
    }
}

}  // namespace iolens
