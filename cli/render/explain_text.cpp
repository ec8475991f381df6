#include "cli/render/explain_text.h"

#include "cli/render/columns.h"
#include "cli/render/phrases.h"
#include "lib/base/text.h"

namespace iolens {
namespace {

constexpr size_t kTimeBarWidth = 30;
constexpr size_t kDevicesListed = 5;
constexpr size_t kFramesShown = 10;
constexpr size_t kCaveatsListed = 8;

Columns time_columns(const Diagnosis& diagnosis) {
    const TimeSpent& now = diagnosis.now.time;
    const double most = std::max(std::ranges::max(now | std::views::values), 1.0);
    Columns table(
        {{"Threads' time"}, {"Now", kRight}, {diagnosis.before ? "Before" : "", kRight}, {""}});
    for (const auto& [kind, rate] : now) {
        std::string before;
        for (const auto& [earlier_kind, earlier] :
             diagnosis.before ? diagnosis.before->time : TimeSpent())
            if (earlier_kind == kind) before = format_value(earlier, "ns/s");
        table.add({std::string(kind), format_value(rate, "ns/s"), before,
                   repeat("█", std::lround(rate / most * kTimeBarWidth))});
    }
    return table;
}

Columns device_columns(const Diagnosis& diagnosis) {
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
    return table;
}

std::string describe_time(const Finding& finding) {
    if (!finding.since) return "";
    return fmt::format("{}{}{}", format_time_and_zone(*finding.since),
                       finding.began_earlier ? " or earlier" : "",
                       !finding.ongoing   ? ""
                       : *finding.ongoing ? ", and it goes on"
                                          : ", and it has ended");
}

}  // namespace

std::vector<Columns> overview_tables(const Diagnosis& diagnosis) {
    std::vector<Columns> tables;
    if (!diagnosis.now.time.empty()) tables.push_back(time_columns(diagnosis));
    if (!diagnosis.now.devices.empty()) tables.push_back(device_columns(diagnosis));
    return tables;
}

std::string verdict_text(const Diagnosis& diagnosis, bool of_file) {
    const auto missing = [&](TableName event) {
        return std::ranges::count(diagnosis.not_measured, event) > 0;
    };
    if (missing("block"_table) && missing("offcpu"_table) && missing("wall"_table))
        return "Too little was measured to tell whether anything is wrong.\n";
    if (diagnosis.has_doubts) return "No cause is certain, but the caveats above may hold one.\n";
    if (!diagnosis.has_all_time)
        return "No known pattern was found. Without wall for all of that time, waits for a CPU, a "
               "file lock or a server cannot be seen.\n";
    if (!diagnosis.idleness.empty()) return printable(diagnosis.idleness) + '\n';
    return std::string(
               "Nothing is wrong that iolens can see: the threads' time is accounted for. It "
               "cannot see\n"
               "waits for the network or for other hosts, which count as idle, nor slow code.\n") +
           (of_file || diagnosis.coverage.extent().length() < absl::Seconds(30)
                ? ""
                : "A short incident is diluted in a long time: narrow it with --since and "
                  "--until.\n");
}

std::string finding_title(const Diagnosis& diagnosis, const Finding& finding) {
    return printable(fmt::format(
        "{}{}: {}", finding.cause,
        diagnosis.coverage.host_names().size() > 1 ? " on " + finding.host : "", finding.summary));
}

std::vector<std::pair<std::string, std::string>> finding_lines(const Finding& finding) {
    std::vector<std::pair<std::string, std::string>> lines;
    const auto line = [&](const char* title, const std::string& value) {
        if (!value.empty()) lines.emplace_back(title, printable(value));
    };
    line("Since", describe_time(finding));
    for (const ChainLink& link : finding.chain)
        if (finding.chain.size() > 1)
            line(&link == finding.chain.data() ? "Chain" : "",
                 (&link == finding.chain.data() ? "" : "→ ") + link.text);
    for (const std::string& evidence : finding.evidence)
        line(&evidence == finding.evidence.data() ? "Evidence" : "", evidence);
    line("Suffers", finding.victims);
    line("Caused by", finding.culprit);
    line("Stack", describe_frames(finding.stack, kFramesShown));
    line("Try", finding.advice);
    line("See", finding.command);
    return lines;
}

std::string diagnosis_notes(const Diagnosis& diagnosis, bool of_file) {
    std::string text;
    if (!diagnosis.not_measured.empty())
        text += fmt::format("# Not measured, so nothing could be found in: {}{}\n",
                            fmt::join(diagnosis.not_measured, ", "),
                            of_file ? "" : " (iolens status says why)");
    for (const std::string& caveat : diagnosis.caveats | std::views::take(kCaveatsListed))
        text += "# " + printable(caveat) + '\n';
    if (diagnosis.caveats.size() > kCaveatsListed)
        text += fmt::format("# And {} more caveats, in --format json\n",
                            diagnosis.caveats.size() - kCaveatsListed);
    return text;
}

std::string explain_text(const Diagnosis& diagnosis, bool of_file) {
    std::string text = describe_coverage(diagnosis.coverage) + diagnosis_notes(diagnosis, of_file);
    for (const Columns& table : overview_tables(diagnosis)) text += '\n' + table.text();
    for (const std::string& wait : diagnosis.healthy | std::views::take(kDevicesListed))
        text += (&wait == diagnosis.healthy.data() ? "\nHealthy   " : "          ") +
                printable(wait) + '\n';
    if (diagnosis.findings.empty()) return text + '\n' + verdict_text(diagnosis, of_file);
    for (size_t i = 0; i < diagnosis.findings.size(); ++i) {
        const Finding& finding = diagnosis.findings[i];
        text += fmt::format("\n{}. {}\n", i + 1, finding_title(diagnosis, finding));
        for (const auto& [title, value] : finding_lines(finding))
            text += fmt::format("   {:<9} {}\n", title, value);
    }
    return text;
}

}  // namespace iolens
