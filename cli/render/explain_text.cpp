#include "cli/render/explain_text.h"

#include "cli/render/columns.h"
#include "cli/render/phrases.h"
#include "lib/base/text.h"

namespace iolens {
namespace {

constexpr auto kRight = Columns::Align::kRight;
constexpr size_t kBarWidth = 30;
constexpr size_t kDevicesListed = 5;
constexpr size_t kFramesShown = 10;
constexpr size_t kCaveatsListed = 8;

std::string time_text(const Diagnosis& diagnosis) {
    const TimeSpent& now = diagnosis.now.time;
    if (now.empty()) return "";
    const double most = std::max(std::ranges::max(now | std::views::values), 1.0);
    Columns table(
        {{"Threads' time"}, {"Now", kRight}, {diagnosis.before ? "Before" : "", kRight}, {""}});
    for (const auto& [kind, rate] : now) {
        std::string before;
        for (const auto& [earlier_kind, earlier] :
             diagnosis.before ? diagnosis.before->time : TimeSpent())
            if (earlier_kind == kind) before = format_value(earlier, "ns/s");
        table.add({std::string(kind), format_value(rate, "ns/s"), before,
                   repeat("█", std::lround(rate / most * kBarWidth))});
    }
    return '\n' + table.text();
}

std::string devices_text(const Diagnosis& diagnosis) {
    if (diagnosis.now.devices.empty()) return "";
    const bool narrowed = diagnosis.now.devices.front().matching_iops.has_value();
    std::vector<Columns::Column> columns = {
        {"Device"}, {"IOPS", kRight}, {"Depth", kRight}, {"p99", kRight}};
    if (narrowed) columns.push_back({"IOPS of --where", kRight});
    columns.push_back({diagnosis.before ? "Before" : ""});
    Columns table(std::move(columns));
    for (const DeviceLoad& load : diagnosis.now.devices | std::views::take(kDevicesListed)) {
        std::string before = !diagnosis.before ? "" : narrowed ? "-" : "idle";
        for (const DeviceLoad& earlier :
             diagnosis.before ? diagnosis.before->devices : std::vector<DeviceLoad>())
            if (earlier.device == load.device)
                before =
                    fmt::format("{} IOPS, p99 {}", format_rate(earlier.iops), time_of(earlier.p99));
        std::vector<std::string> cells = {load.device, format_rate(load.iops),
                                          fmt::format("{:.2f}", load.depth), time_of(load.p99)};
        if (narrowed) cells.push_back(format_rate(load.matching_iops.value_or(load.iops)));
        cells.push_back(before);
        table.add(std::move(cells));
    }
    return '\n' + table.text();
}

std::string finding_text(const Finding& finding, size_t number, bool many_hosts) {
    std::string text =
        '\n' +
        printable(fmt::format("{}. {}{}: {}", number, finding.cause,
                              many_hosts ? " on " + finding.host : "", finding.summary)) +
        '\n';
    const auto line = [&](std::string_view title, const std::string& value) {
        if (!value.empty()) text += fmt::format("   {:<9} {}\n", title, printable(value));
    };
    for (const std::string& evidence : finding.evidence)
        line(&evidence == finding.evidence.data() ? "Evidence" : "", evidence);
    line("Suffers", finding.victims);
    line("Caused by", finding.culprit);
    line("Stack", describe_frames(finding.stack, kFramesShown));
    line("Try", finding.advice);
    line("See", finding.command);
    return text;
}

}  // namespace

std::string explain_text(const Diagnosis& diagnosis, bool of_file) {
    std::string text = describe_coverage(diagnosis.coverage);
    if (!diagnosis.not_measured.empty())
        text += fmt::format("# Not measured, so nothing could be found in: {}{}\n",
                            fmt::join(diagnosis.not_measured, ", "),
                            of_file ? "" : " (iolens status says why)");
    for (const std::string& caveat : diagnosis.caveats | std::views::take(kCaveatsListed))
        text += "# " + printable(caveat) + '\n';
    if (diagnosis.caveats.size() > kCaveatsListed)
        text += fmt::format("# And {} more caveats, in --format json\n",
                            diagnosis.caveats.size() - kCaveatsListed);
    text += time_text(diagnosis) + devices_text(diagnosis);
    const auto missing = [&](TableName event) {
        return std::ranges::count(diagnosis.not_measured, event) > 0;
    };
    if (diagnosis.findings.empty() && missing("block"_table) && missing("offcpu"_table))
        return text + "\nToo little was measured to tell whether anything is wrong.\n";
    if (diagnosis.findings.empty() && diagnosis.has_doubts)
        return text + "\nNo cause is certain, but the caveats above may hold one.\n";
    if (diagnosis.findings.empty())
        return text + "\nNothing is wrong that iolens can see." +
               (of_file || diagnosis.coverage.extent().length() < absl::Seconds(30)
                    ? "\n"
                    : " A short incident is diluted in a long time: narrow it with --since and "
                      "--until.\n");
    for (size_t i = 0; i < diagnosis.findings.size(); ++i)
        text +=
            finding_text(diagnosis.findings[i], i + 1, diagnosis.coverage.host_names().size() > 1);
    return text;
}

}  // namespace iolens
