#include "cli/render/latency_text.h"

#include <algorithm>
#include <cmath>

#include <fmt/ranges.h>

#include "cli/render/columns.h"
#include "cli/render/phrases.h"
#include "lib/base/text.h"

namespace iolens {
namespace {

constexpr size_t kBarWidth = 40;
constexpr size_t kStuckListed = 20;

std::string rate(uint64_t count, double seconds) {
    const double value = static_cast<double>(count) / seconds;
    return fmt::format("{:.{}f}", value, value < 10 ? 2 : 0);
}

std::string histogram_text(const Histogram& histogram) {
    std::map<uint32_t, uint64_t> octaves = histogram.octaves();
    if (octaves.empty()) return "";
    const uint64_t most = std::ranges::max(octaves | std::views::values);
    std::string text;
    for (uint32_t first = octaves.begin()->first, last = octaves.rbegin()->first; first <= last;
         first += 8) {
        const uint64_t count = octaves[first];
        if (count == 0) {
            if (octaves[first - 8] != 0) text += fmt::format("  {:>10}\n", "...");
            continue;
        }
        const size_t length = count * kBarWidth / most;
        text += fmt::format("  {:>7} to {:>7} {:>11} {}\n", time_of(Histogram::lower_bound(first)),
                            time_of(Histogram::lower_bound(first + 8)), count,
                            length ? repeat("█", length) : "▏");
    }
    return text;
}

std::string stages_text(const DeviceLatency& device) {
    constexpr std::array kGlyphs = {"░", "▒", "▓", "█"};
    if (device.stages.empty()) return "";
    const uint64_t total = device.total_time();
    std::string bar;
    std::vector<std::string> legend;
    uint64_t so_far = 0;
    for (size_t i = 0; i < kStageOrder.size(); ++i) {
        const auto stage = device.stages.find(kStageOrder[i]);
        if (stage == device.stages.end() || stage->second == 0) continue;
        so_far += stage->second;
        const auto end = static_cast<size_t>(std::lround(percent(so_far, total) * kBarWidth / 100));
        bar += repeat(kGlyphs[i], end - std::min(end, display_width(bar)));
        std::string text =
            fmt::format("{} {} {:.0f}%", kGlyphs[i], stage->first, percent(stage->second, total));
        if (device.requests.count)
            text += fmt::format(" ({})", time_of(stage->second / device.requests.count));
        legend.push_back(text);
    }
    return fmt::format("  Time per I/O  {}  from {}\n                {}\n", bar,
                       plural(device.stage_samples, "sample"), fmt::join(legend, "   "));
}

class LatencyWriter {
  public:
    explicit LatencyWriter(const LatencyView& view) : view_(view) {}

    std::string text() const {
        const Report& block = view_.block;
        std::string text = describe_coverage(block.coverage) + describe_part_time(block);
        text += fmt::format("# Requests: {}. Losses: {}\n", describe_accuracy(block),
                            describe_losses(block.table.losses));
        if (!view_.not_measured.empty())
            text += fmt::format("# Not measured: {} (iolens status says why)\n",
                                fmt::join(view_.not_measured, ", "));
        if (!view_.filtered_out.empty())
            text += fmt::format("# Left out, because --where does not apply to them: {}\n",
                                fmt::join(view_.filtered_out, ", "));
        for (const std::string& caveat : view_.caveats) text += "# " + caveat + '\n';
        text += stuck() + '\n' + summary() + async() + blocked_submits();
        for (const DeviceLatency& device : view_.devices) text += details(device);
        return text;
    }

  private:
    std::string place(const std::string& host, const std::string& device) const {
        return view_.block.coverage.host_names().size() > 1 ? host + ":" + device : device;
    }

    static void add_quantiles(std::vector<std::string>& cells, const Measure& measure) {
        for (const uint64_t ns :
             {measure.quantile(0.5), measure.quantile(0.99), measure.quantile(0.999), measure.max})
            cells.push_back(measure.count ? time_of(ns) : "-");
        cells.push_back(std::to_string(measure.errors));
    }

    Columns timing_table(const std::string& first, const std::string& last) const {
        return Columns({{first},
                        {"Op"},
                        {"IOPS", kRight},
                        {"Throughput", kRight},
                        {"p50", kRight},
                        {"p99", kRight},
                        {"p99.9", kRight},
                        {"Max", kRight},
                        {"Errors", kRight},
                        {last, kRight}});
    }

    static std::vector<std::string> timing_row(const std::string& what, const std::string& op,
                                               const Measure& measure, const std::string& last,
                                               double seconds) {
        std::vector<std::string> cells = {
            what, op, rate(measure.count, seconds),
            format_bytes(static_cast<double>(measure.bytes) / seconds) + "/s"};
        add_quantiles(cells, measure);
        cells.push_back(last);
        return cells;
    }

    std::string summary() const {
        if (view_.devices.empty())
            return view_.block.spec.where.empty() ? "No I/O completed.\n"
                                                  : "No I/O that matches --where completed; "
                                                    "without it, every device is listed.\n";
        Columns table = timing_table("Device", "Depth");
        for (const DeviceLatency& one : view_.devices) {
            const double seconds = view_.block.seconds_of(one.host);
            table.add(timing_row(
                place(one.host, one.device), one.op, one.requests,
                fmt::format("{:.2f}", static_cast<double>(one.requests.sum) / 1e9 / seconds),
                seconds));
        }
        return table.text();
    }

    std::string async() const {
        if (view_.async.empty()) return "";
        Columns table = timing_table("Interface", "Punted");
        for (const AsyncLatency& one : view_.async)
            table.add(
                timing_row(one.event, one.op, one.operations,
                           one.event == "uring"_table
                               ? fmt::format("{:.0f}%", percent(one.punted, one.operations.count))
                               : "-",
                           one.seconds));
        return '\n' + table.text();
    }

    std::string blocked_submits() const {
        if (view_.blocked_submits.empty()) return "";
        Columns table(
            {{"Command"}, {"Blocked", kRight}, {"Sleeps/s", kRight}, {"Max", kRight}, {"In"}});
        for (const BlockedSubmit& one : view_.blocked_submits)
            table.add({one.comm, time_of(static_cast<double>(one.sleeps.sum) / one.seconds) + "/s",
                       rate(one.sleeps.count, one.seconds), time_of(one.sleeps.max),
                       fmt::to_string(fmt::join(one.cause, " < "))});
        return "\nio_submit blocked\n" + table.text("  ");
    }

    std::string stuck() const {
        if (view_.stuck.empty()) return "";
        Columns table({{"Age", kRight},
                       {"State"},
                       {"Device"},
                       {"Op"},
                       {"Count", kRight},
                       {"Since"},
                       {"Submitter"}});
        for (const StuckRequest& one :
             std::span(view_.stuck).first(std::min(view_.stuck.size(), kStuckListed)))
            table.add(
                {time_of(absl::ToInt64Nanoseconds(one.age)), one.in_flight ? "in flight" : "ended",
                 place(one.host, one.device), one.op, std::to_string(one.count),
                 format_time(one.since),
                 one.comm.empty() ? "not sampled" : fmt::format("{} ({})", one.comm, one.pid)});
        std::string text = "\nStuck requests\n" + table.text("  ");
        if (view_.stuck.size() > kStuckListed)
            text += fmt::format("  and {} more: iolens report -e block.stuck --sort device,since\n",
                                view_.stuck.size() - kStuckListed);
        if (view_.unlisted_stuck)
            text += fmt::format("  and {} past the limit of the scan\n", view_.unlisted_stuck);
        return text;
    }

    std::string details(const DeviceLatency& device) const {
        std::string text = '\n' + printable(place(device.host, device.device) + " " + device.op) +
                           '\n' + stages_text(device);
        if (device.sizes.sum) {
            text += fmt::format("  Requests      {} on average, {} at most",
                                format_bytes(device.sizes.mean()),
                                format_bytes(static_cast<double>(device.sizes.max)));
            for (const auto& [action, count] : device.actions)
                text += fmt::format("; {} {}s/s", rate(count, view_.block.seconds_of(device.host)),
                                    action);
            text += '\n';
        }
        std::vector<std::string> submitters;
        submitters.reserve(device.submitters.size());
        for (const Submitter& one : device.submitters)
            submitters.push_back(
                printable(fmt::format("{} ({}) {:.0f}%", one.comm, one.pid, 100 * one.share)));
        if (!submitters.empty())
            text += fmt::format("  Submitters    {}\n", fmt::join(submitters, ", "));
        return text + histogram_text(device.requests.histogram);
    }

    const LatencyView& view_;
};

}  // namespace

std::string latency_text(const LatencyView& view) {
    return LatencyWriter(view).text();
}

}  // namespace iolens
