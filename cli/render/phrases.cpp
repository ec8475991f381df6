#include "cli/render/phrases.h"

#include <fmt/ranges.h>

#include "cli/render/stacking.h"
#include "iolens/v1/status.pb.h"
#include "lib/base/text.h"

namespace iolens {

std::string describe_losses(const Losses& losses) {
    std::vector<std::string> parts;
    for (const auto& [cause, count] : losses)
        parts.push_back(fmt::format("{} {}", printable(cause), count));
    return parts.empty() ? "none" : fmt::to_string(fmt::join(parts, ", "));
}

std::string describe_coverage(const Coverage& coverage) {
    constexpr size_t kGapsListed = 5;
    constexpr size_t kHostsListed = 6;
    std::vector<std::string> hosts;
    for (const Host& host : coverage.hosts | std::views::take(kHostsListed))
        hosts.push_back(printable(host.name + " (" + host.kernel + ")"));
    if (coverage.hosts.size() > kHostsListed)
        hosts.push_back(fmt::format("and {} more", coverage.hosts.size() - kHostsListed));
    std::string text = hosts.empty() ? "" : fmt::format("# Host: {}\n", fmt::join(hosts, ", "));
    for (const std::string& address : coverage.unanswered)
        text += printable("# No answer from " + address) + '\n';
    if (coverage.spans.empty()) return text;

    const auto describe = [](Span span) {
        return fmt::format("{} to {} ({})", format_time(span.start), format_time_and_zone(span.end),
                           format_duration(span.length()));
    };
    text += fmt::format("# Time: {}, resolution {}\n", describe(coverage.extent()),
                        format_duration(coverage.resolution));
    const std::vector<Span> gaps = coverage.gaps();
    for (size_t i = 0; i < std::min(gaps.size(), kGapsListed); ++i)
        text += fmt::format("# Gap, not measured: {}\n", describe(gaps[i]));
    if (gaps.size() > kGapsListed)
        text += fmt::format("# And {} more gaps\n", gaps.size() - kGapsListed);
    return text;
}

std::string describe_part_time(const Report& report) {
    const auto absence = describe_absence(report.table, report.coverage);
    return absence ? "# " + printable(*absence) + '\n' : "";
}

std::string describe_accuracy(const Report& report) {
    if (report.pasted())
        return fmt::format("As printed in the pasted report, whose rows add up to {:.2f}%",
                           percent(report.total.sum, report.listed));
    if (!report.from_totals && report.total.samples == 0 && report.total.sum > 0)
        return "From a file that does not say how many samples it has";
    if (report.table.name.starts_with("fact.")) return "Read from /proc and /sys, once an interval";
    if (report.has_sleeps_alone)
        return "Of some calls only the sleeps could be seen, which have no percentiles: --sort "
               "seen,mount";
    if (report.table.name.ends_with(".slow")) return "Only the slowest operations are kept";
    if (report.exact()) return "Exact: every event was counted";
    const char* capped = report.table.capped > Duration() ? ", under --hook-cap" : "";
    if (report.from_totals && report.table.uncounted == 0) return fmt::format("Estimate{}", capped);
    if (report.from_totals)
        return fmt::format("Not exact: up to {} events were not counted{}", report.table.uncounted,
                           capped);
    return fmt::format("Estimate from {}{}{}", plural(report.total.samples, "sample"), capped,
                       report.table.thinned > Duration() ? ", thinned by --stack-budget for " +
                                                               format_duration(report.table.thinned)
                                                         : "");
}

std::string describe_stacks(const StackQuality& quality) {
    return fmt::format(
        "User stacks: {:.1f}% of {} are whole, and {:.1f}% are named throughout ({:.1f}% of their "
        "frames)",
        percent(quality.whole, quality.stacks), quality.stacks,
        percent(quality.named, quality.stacks), percent(quality.named_frames, quality.frames));
}

StackQuality quality_of(const v1::UserStacks& stacks) {
    return {stacks.stacks(), stacks.whole(), stacks.named(), stacks.frames(),
            stacks.named_frames()};
}

std::string describe_frames(const std::vector<std::string>& frames, size_t most) {
    return fmt::format("{}{}", fmt::join(frames | std::views::take(most), " < "),
                       frames.size() > most ? " < ..." : "");
}

std::string stack_text(const std::vector<std::string>& stack, size_t margin, size_t most_lines) {
    const std::string indent(margin, ' ');
    std::string text, line;
    size_t lines = 0;
    for (const std::string& frame : stack) {
        const std::string item = (&frame == stack.data() ? "" : "< ") + printable(frame) + ' ';
        if (!line.empty() && margin + display_width(line + item) > kScreenWidth + 1) {
            if (++lines == most_lines) break;
            line.pop_back();
            text += indent + std::exchange(line, "") + '\n';
        }
        line += item;
    }
    return line.empty() ? text : text + indent + line.substr(0, line.size() - 1) + '\n';
}

double percent(uint64_t part, uint64_t whole) {
    return whole ? 100 * static_cast<double>(part) / static_cast<double>(whole) : 0;
}

}  // namespace iolens
