#include "lib/base/text.h"
#include "lib/diagnose/known_facts.h"
#include "lib/diagnose/scene.h"

namespace iolens {
namespace {

constexpr uint64_t kLeastRequests = 20;
constexpr double kLeastLatency = 1e6;
constexpr double kTimesItsPast = 4;
constexpr double kTimesItsPeers = 8;

/// How a device does at one operation.
struct Pace {
    std::string device, op;
    double latency;  // the mean
    double depth;    // of the whole device
    double request_bytes;

    /// A deeper queue or larger requests are slower on any device.
    double expected_from(const Pace& other) const {
        return other.latency * std::max(std::max(depth, 1.0) / std::max(other.depth, 1.0), 1.0) *
               std::max(request_bytes / other.request_bytes, 1.0);
    }
    std::string_view driver() const {
        return std::string_view(device).substr(0,
                                               device.starts_with("sd") || device.starts_with("vd")
                                                   ? 2
                                                   : device.find_first_of("0123456789"));
    }
};

std::vector<Pace> paces(const Report& block) {
    std::map<std::string, double> depths;
    for (const ReportRow& row : block.rows)
        depths[row.keys[0]] += static_cast<double>(row.self.sum) / 1e9 / seconds_of(block);
    std::vector<Pace> all;
    for (const ReportRow& row : block.rows)
        if (row.self.count >= kLeastRequests &&
            (row.keys[1] == "read" || row.keys[1] == "write" || row.keys[1] == "flush"))
            all.push_back(
                {row.keys[0], row.keys[1], row.self.mean(), depths[row.keys[0]],
                 std::max(static_cast<double>(row.self.bytes) / static_cast<double>(row.self.count),
                          65536.0)});
    return all;
}

/// Devices of the same driver. Failing those, and a past of its own, any other will do. A device
/// that has kept its pace is likelier a slower kind than broken, so it takes two to outvote it.
const Pace* typical_peer(const Pace& pace, const std::vector<Pace>& all, bool has_past) {
    std::vector<const Pace*> peers;
    for (const bool same_driver : {true, false}) {
        for (const Pace& other : all)
            if (other.device != pace.device && other.op == pace.op &&
                (same_driver ? other.driver() == pace.driver() : !has_past))
                peers.push_back(&other);
        if (!peers.empty()) break;
    }
    std::ranges::sort(peers, {}, &Pace::latency);
    return peers.size() < (has_past ? 2 : 1) ? nullptr : peers[(peers.size() - 1) / 2];
}

/// Of the same model. Virtual disks have none, and can stand on anything.
std::vector<Pace> of_its_model(const Pace& pace, std::vector<Pace> all, const KnownFacts& facts) {
    const std::string model = facts.setting("device.model", pace.device);
    std::erase_if(all, [&](const Pace& other) {
        return model.empty() || facts.setting("device.model", other.device) != model;
    });
    return all;
}

}  // namespace

void find_slow_devices(const Scene& scene, Findings& findings) {
    const Scene everyone = scene.with_everyone();
    const Report block =
        everyone.report(scene.profile, "block"_table, {"device"_label, "op"_label});
    const std::vector<Pace> now = paces(block),
                            before = paces(everyone.report(scene.previous, "block"_table,
                                                           {"device"_label, "op"_label}));
    const Report stuck = everyone.report(scene.profile, "block.stuck"_table, {"device"_label});
    const KnownFacts facts(
        scene.profile,
        std::ranges::find(scene.conditions(), "host"_label, &Condition::label)->value);
    Names done;
    for (const ReportRow& row : stuck.rows) done.insert(row.keys[0]);

    for (const Pace& pace : now) {
        const auto past = std::ranges::find_if(before, [&](const Pace& other) {
            return other.device == pace.device && other.op == pace.op;
        });
        const std::vector<Pace> peers = scene.has_wall() ? of_its_model(pace, now, facts) : now;
        const Pace* peer = typical_peer(pace, peers, past != before.end() && !scene.has_wall());
        const bool than_before =
            past != before.end() && pace.latency > kTimesItsPast * pace.expected_from(*past);
        const bool than_peers = peer && pace.latency > kTimesItsPeers * pace.expected_from(*peer);
        // Its other operations can fill it, with requests of any size.
        const bool flooded = scene.has_wall() && past != before.end() &&
                             pace.depth >= 3 * std::max(past->depth, 1.0);
        if (flooded || pace.latency < kLeastLatency || !(than_before || than_peers)) continue;
        const Tally requests = scene.tally("block"_table, [&](const Observed& io) {
            return io.label("device"_label) == pace.device && io.label("op"_label) == pace.op;
        });
        if (requests.rate() < kWorthMentioning || !done.insert(pace.device).second) continue;

        const Pace& usual = than_before ? *past : *peer;
        Finding& finding = findings.emplace_back(finding_from("slow-device", requests));
        // Requests in flight overlap, so the time that is lost is at most that of the device.
        finding.cost =
            requests.rate() * (1 - usual.latency / pace.latency) / std::max(pace.depth, 1.0);
        finding.summary = fmt::format("A {} takes {} on {}, against {} {}.", pace.op,
                                      format_nanoseconds(pace.latency), pace.device,
                                      format_nanoseconds(usual.latency),
                                      than_before ? "in the period before" : "on " + usual.device);
        finding.evidence.push_back(
            fmt::format("Load does not explain it: {:.1f} requests are in flight, against {:.1f}",
                        pace.depth, usual.depth));
        if (!than_before && usual.driver() != pace.driver())
            finding.evidence.emplace_back("That is a device of another kind, so this may be usual");
        if (!than_before && past != before.end() && !scene.has_wall())
            finding.evidence.push_back(
                fmt::format("It took {} in the period before, so it may be a slower model",
                            format_nanoseconds(past->latency)));
        finding.advice =
            "Check the kernel log, the device's health and, for a stacked device, its layers";
        finding.suspect_device = pace.device;
        finding.shows_others = true;
        finding.trace = {"block"_table, {{"device"_label, pace.device}}};
        finding.command = "iolens latency --heatmap --where " + shell_word("device=" + pace.device);
    }
}

}  // namespace iolens
