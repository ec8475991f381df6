#include "lib/diagnose/diagnose.h"

#include "lib/diagnose/scene.h"

namespace iolens {
namespace {

constexpr std::array kRules = {find_kernel_locks,   find_user_locks,     find_blocking_submits,
                               find_tag_exhaustion, find_throttling,     find_dirty_throttling,
                               find_journal_waits,  find_memory_reclaim, find_slow_devices,
                               find_stuck_io,       find_io_errors,      find_noisy_neighbours};

constexpr std::array kEvents = {"cpu", "block", "block.stage", "uring", "offcpu", "lock", "futex"};

std::string kind_of_wait(const Observed& sleep) {
    if (!sleep.is_user()) return "";
    switch (sleep.wait()) {
        case Wait::kTag:
            return "queue";
        case Wait::kQos:
        case Wait::kDirty:
            return "throttle";
        case Wait::kLock:
            return "locks";
        case Wait::kJournal:
            return "journal";
        default:
            return sleep.label("state") == "io"              ? "device"
                   : sleep.label("state") == "interruptible" ? ""
                                                             : "other waits";
    }
}

bool matches_anything(const Scene& scene) {
    return std::ranges::any_of(scene.profile.tables, [&](const Table& table) {
        return !scene.conditions_for(scene.profile, table.event).empty() &&
               !scene.report(scene.profile, table.event, {"host"}).rows.empty();
    });
}

Overview overview_of(const Scene& scene) {
    Overview overview;
    // Cycles cannot be told as time.
    if (const Table* cpu = scene.profile.find("cpu"); cpu && cpu->unit == "ns")
        overview.time.emplace_back(
            "CPU",
            scene.tally("cpu", [](const Observed& sample) { return sample.label("pid") != "0"; })
                .rate());
    std::map<std::string, double> waits;
    for (const auto& [kind, tally] : scene.tally_by("offcpu", kind_of_wait))
        waits[kind] = tally.rate();
    waits["locks"] +=
        scene.tally("futex", [](const Observed& wait) { return wait.label("type") != "other"; })
            .rate();
    for (const char* kind : {"device", "queue", "throttle", "journal", "locks", "other waits"})
        if (scene.profile.find("offcpu")) overview.time.emplace_back(kind, waits[kind]);

    const Report block = scene.report(scene.profile, "block", {"host", "device"});
    const bool many_hosts = scene.profile.coverage.host_names().size() > 1;
    for (const ReportRow& row : block.rows)
        overview.devices.push_back({many_hosts ? row.keys[0] + ":" + row.keys[1] : row.keys[1],
                                    static_cast<double>(row.self.count) / seconds_of(block),
                                    static_cast<double>(row.self.sum) / 1e9 / seconds_of(block),
                                    row.self.quantile(0.99)});
    return overview;
}

}  // namespace

StatusOr<Diagnosis> diagnose(const Profile& profile, const Profile& previous,
                             const std::vector<Condition>& where) {
    if (profile.tables.empty()) return error(Code::kNotFound, "nothing was measured in that time");
    if (profile.coverage.hosts.empty())
        return error(
            Code::kInvalidArgument,
            "only iolens's own profiles have the waits and locks that an explanation needs");
    RETURN_IF_ERROR(check_keys({.where = where}, {profile.tables.begin(), profile.tables.end()}));

    if (!where.empty() && !matches_anything({profile, previous, where}))
        return error(Code::kNotFound, "nothing that was measured matches --where");

    Diagnosis diagnosis{profile.coverage, overview_of({profile, previous, where})};
    if (!previous.tables.empty()) diagnosis.before = overview_of({previous, previous, where});
    for (const char* event : kEvents)
        if (!profile.find(event)) diagnosis.not_measured.emplace_back(event);

    for (const std::string& host : profile.coverage.host_names()) {
        std::vector<Condition> here = where;
        if (std::erase_if(here,
                          [](const Condition& condition) { return condition.label == "host"; }) &&
            std::ranges::count(where, Condition{"host", host}) == 0)
            continue;
        here.push_back({"host", host});
        Findings findings;
        for (const auto rule : kRules) rule({profile, previous, here}, findings);
        for (Finding& finding : findings) {
            finding.host = host;
            diagnosis.findings.push_back(std::move(finding));
        }
    }
    rank(diagnosis.findings);
    return diagnosis;
}

void rank(std::vector<Finding>& findings) {
    std::ranges::sort(findings, std::greater{}, [](const Finding& finding) {
        return std::tuple(finding.cause == "io-errors", finding.cost,
                          std::string_view(finding.summary));
    });
}

}  // namespace iolens
