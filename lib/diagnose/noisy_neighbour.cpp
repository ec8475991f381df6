#include "lib/base/text.h"
#include "lib/diagnose/crowding.h"

namespace iolens {
namespace {

/// The same program's requests in the period before.
Tally earlier(const Scene& scene, const std::string& device, const Tally& now) {
    const std::string comm = now.most("comm"_label), cgroup = now.most("cgroup"_label);
    return scene.with_everyone().before().tally("block"_table, [&](const Observed& io) {
        return io.label("device"_label) == device && io.label("comm"_label) == comm &&
               io.label("cgroup"_label) == cgroup;
    });
}

Traffic traffic_in(const Tally& requests) {
    const Measure& all = requests.measure();
    if (all.count == 0) return {};
    const double depth = requests.rate() / 1e9, per_second = requests.events_per_second();
    return {depth,
            per_second,
            per_second * static_cast<double>(all.bytes) / static_cast<double>(all.count),
            {{requests.most("op"_label), depth}}};
}

bool find_among(const Scene& scene, const std::string& device, const Scene::Namer& tenant,
                Findings& findings) {
    const auto on_device = [&](const Observed& io) {
        return io.label("device"_label) == device ? tenant(io) : "";
    };
    const std::map<std::string, Tally> tenants =
        scene.with_everyone().tally_by("block"_table, on_device);
    const auto loudest = std::ranges::max_element(
        tenants, {}, [](const auto& entry) { return entry.second.rate(); });
    if (loudest == tenants.end() || loudest->second.rate() < kLeastDepth * 1e9) return false;
    const Tally& noise = loudest->second;

    // A writer's own writeback is no neighbour.
    const bool is_writeback = noise.most("comm"_label).starts_with("kworker");
    const auto is_victim = [&](const Observed& io) {
        const std::string name = on_device(io);
        return io.is_user() && !name.empty() && name != loudest->first &&
               tenants.at(name).rate() * kTimesTheVictims < noise.rate() &&
               !(is_writeback && io.label("op"_label) != "read");
    };
    const Tally victims = scene.tally("block"_table, is_victim);
    const Tally queued = scene.tally("block.stage"_table, [&](const Observed& io) {
        return io.label("stage"_label) == "tag" && tenants.contains(on_device(io)) && is_victim(io);
    });
    if (victims.rate() + queued.rate() < kWorthMentioning) return false;
    const Traffic own = traffic_in(victims), loud = traffic_in(noise),
                  own_then = traffic_in(earlier(scene, device, victims)),
                  loud_then = traffic_in(earlier(scene, device, noise));
    const bool has_past = own_then.requests > 0;
    if (has_past && own.latency() >= kClearSlowdown * own_then.latency() &&
        asks_no_more(loud, loud_then, own.bytes - own_then.bytes))
        return false;
    const bool is_new = has_past && loud_then.depth * kTimesTheVictims <= loud.depth;
    if (queued.rate() < kWorthMentioning &&
        own.latency() < (is_new ? kLeastSlowdown * own_then.latency() : kFastAnyway))
        return false;

    Finding& finding = findings.emplace_back(finding_from("noisy-neighbour", victims));
    finding.cost =
        (victims.rate() + queued.rate()) * noise.rate() / (noise.rate() + victims.rate());
    finding.culprit = noise.who();
    finding.summary =
        fmt::format("{} waits {} on {}, behind {}, which keeps {:.0f} requests in flight.",
                    victims.most("comm"_label), per_second(victims.rate() + queued.rate()), device,
                    noise.most("comm"_label), noise.rate() / 1e9);
    finding.evidence.push_back(
        fmt::format("The neighbour, in the cgroup {}, sends {} requests a second, mostly {}s",
                    noise.most("cgroup"_label), format_rate(noise.events_per_second()),
                    noise.most("op"_label)));
    if (is_new)
        finding.evidence.push_back(
            fmt::format("In the period before, when it kept {:.1f} in flight, a request took {}",
                        loud_then.depth, format_nanoseconds(own_then.latency())));
    if (const std::string unit = noise.most("unit"_label);
        !unit.empty() && unit == victims.most("unit"_label))
        finding.evidence.push_back("Both belong to " + unit +
                                   ", so the cure may be in its own settings");
    finding.shows_others = true;
    finding.trace = {"block"_table, {{"device"_label, device}}};
    finding.advice =
        "Limit the neighbour with io.max or io.weight, protect the victim with io.latency, or give "
        "them a device each";
    finding.command = "iolens report -e block --sort cgroup,comm,pid -g none --where " +
                      shell_word("device=" + device);
    return true;
}

}  // namespace

void find_noisy_neighbours(const Scene& scene, Findings& findings) {
    const Report block = scene.report(scene.profile, "block"_table, {"device"_label});
    for (const ReportRow& row : block.rows)
        if (!find_among(
                scene, row.keys[0],
                [](const Observed& io) {
                    return io.label("cgroup"_label) + " " +
                           (io.is_user() ? io.label("comm"_label) : "");
                },
                findings))
            find_among(
                scene, row.keys[0], [](const Observed& io) { return io.label("pid"_label); },
                findings);
}

}  // namespace iolens
