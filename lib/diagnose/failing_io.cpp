// stuck-io and io-errors.
#include "lib/base/text.h"
#include "lib/diagnose/scene.h"

namespace iolens {

void find_stuck_io(const Scene& scene, Findings& findings) {
    for (const auto& [device, stuck] : scene.tally_by(
             "block.stuck"_table, [](const Observed& io) { return io.label("device"_label); })) {
        Finding& finding = findings.emplace_back(finding_from("stuck-io", stuck));
        finding.summary =
            fmt::format("A {} on {} was in flight for {} or more.", stuck.most("op"_label), device,
                        format_nanoseconds(static_cast<double>(stuck.measure().max)));
        finding.evidence = {fmt::format("It started at {}; requests that were stuck: {}",
                                        stuck.most("since"_label),
                                        std::max<uint64_t>(stuck.measure().count, 1))};
        finding.advice =
            "Check the kernel log, the paths to the device, and whether it or a file system below "
            "it is suspended or frozen";
        finding.trace = {"block.stuck"_table, {{"device"_label, device}}};
        finding.command = "iolens latency --where " + shell_word("device=" + device);
    }
}

/// Devices refuse discards and passthrough commands that they lack, and that is no fault.
void find_io_errors(const Scene& scene, Findings& findings) {
    const Report block = scene.report(scene.profile, "block"_table, {"device"_label, "op"_label});
    Names done;
    for (const ReportRow& row : block.rows) {
        const std::string &device = row.keys[0], &op = row.keys[1];
        if (row.self.errors == 0 || (op != "read" && op != "write" && op != "flush") ||
            !done.insert(device).second)
            continue;
        const Tally failed = scene.tally("block"_table, [&](const Observed& io) {
            return io.measure.errors > 0 && io.label("device"_label) == device;
        });
        Finding& finding = findings.emplace_back(finding_from("io-errors", failed));
        finding.cost = row.self.mean() * static_cast<double>(row.self.errors) / seconds_of(block);
        finding.summary = fmt::format("{} of {} {} requests on {} failed.", row.self.errors,
                                      row.self.count, op, device);
        finding.evidence = {"An error matters more than the time that it took"};
        finding.trace = {"block"_table, {{"device"_label, device}}};
        finding.advice = "Read the kernel log for the errors, and check the device and its paths";
        finding.command =
            "iolens report -e block --sort device,op --where " + shell_word("device=" + device);
    }
}

}  // namespace iolens
