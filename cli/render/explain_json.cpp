#include "cli/render/json.h"
#include "cli/render/json_parts.h"
#include "lib/base/json.h"

namespace iolens {
namespace {

Json chain_json(const Finding& finding) {
    Json links = Json::array();
    for (const ChainLink& link : finding.chain)
        links.push_back({{"comm", link.comm},
                         {"pid", link.pid},
                         {"wait", link.wait},
                         {"file", link.file},
                         {"device", link.device},
                         {"share", link.share}});
    return links;
}

Json sufferers_json(const Finding& finding) {
    constexpr size_t kMost = 100;
    Json processes = Json::array();
    for (const Sufferer& one : finding.sufferers | std::views::take(kMost))
        processes.push_back(
            {{"comm", one.comm}, {"pid", one.pid}, {"cgroup", one.cgroup}, {"cost", one.cost}});
    return processes;
}

}  // namespace

std::string explain_json(const Diagnosis& diagnosis) {
    const auto overview_json = [](const Overview& overview) {
        Json out{{"time", Json::object()}, {"devices", Json::array()}};
        for (const auto& [kind, rate] : overview.time) out["time"][std::string(kind)] = rate;
        for (const DeviceLoad& load : overview.devices)
            out["devices"].push_back({{"device", load.device},
                                      {"iops", load.iops},
                                      {"depth", load.depth},
                                      {"p99", load.p99},
                                      {"matching_iops", load.matching_iops.value_or(load.iops)}});
        return out;
    };
    Json out{{"findings", Json::array()},
             {"not_measured", diagnosis.not_measured},
             {"caveats", diagnosis.caveats},
             {"healthy", diagnosis.healthy},
             {"idle", !diagnosis.idleness.empty()},
             {"now", overview_json(diagnosis.now)},
             {"before", diagnosis.before ? overview_json(*diagnosis.before) : Json()}};
    add_coverage(diagnosis.coverage, out);
    for (const Finding& one : diagnosis.findings)
        out["findings"].push_back({{"cause", one.cause},
                                   {"summary", one.summary},
                                   {"evidence", one.evidence},
                                   {"advice", one.advice},
                                   {"host", one.host},
                                   {"cost", one.cost},
                                   {"victims", one.victims},
                                   {"culprit", one.culprit},
                                   {"stack", one.stack},
                                   {"command", one.command},
                                   {"since", one.since ? Json(format_rfc3339(*one.since)) : Json()},
                                   {"ongoing", one.ongoing ? Json(*one.ongoing) : Json()},
                                   {"chain", chain_json(one)},
                                   {"sufferers", sufferers_json(one)}});
    return to_line(out);
}

}  // namespace iolens
