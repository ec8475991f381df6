#include "lib/diagnose/scene.h"

namespace iolens {

void find_tag_exhaustion(const Scene& scene, Findings& findings) {
    // block.stage knows the device, and offcpu sees the wait even without that.
    const Tally staged = scene.tally("block.stage", [](const Observed& io) {
        return io.label("stage") == "tag" && io.is_user();
    });
    const Tally slept = scene.sleeps(Wait::kTag);
    const Tally& waits = scene.profile.find("offcpu") ? slept : staged;
    if (waits.rate() < kWorthMentioning || is_link_of_a_lock(scene, Wait::kTag, waits)) return;
    const std::string device = staged.rate() > 0 ? staged.most("device") : "a device";
    Finding& finding = findings.emplace_back(finding_from("tag-exhaustion", waits));
    finding.summary =
        fmt::format("Submitters wait {} for a free request on {}, whose queue is full.",
                    per_second(waits.rate()), device);
    finding.evidence.emplace_back(
        "That wait comes before a request exists, so iostat does not show it");
    finding.culprit =
        scene.with_everyone()
            .tally("block", [&](const Observed& io) { return io.label("device") == device; })
            .who();
    finding.advice = "Raise queue/nr_requests of the device, or keep fewer I/Os in flight";
    finding.command = "iolens report -e block.stage --where stage=tag --sort device,comm";
}

}  // namespace iolens
