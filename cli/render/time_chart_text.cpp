#include "cli/render/time_chart_text.h"

#include <cmath>

#include "cli/render/phrases.h"
#include "cli/render/stacking.h"

namespace iolens {
namespace {

constexpr size_t kAxisWidth = 12;
constexpr size_t kTickSpacing = 15;

/// One character's width of time, in amounts a second. Nothing if none of it was measured.
std::optional<Shares> stripe_of(const TimeChart& chart, Span span) {
    const Duration measured = measured_in(chart.coverage, span);
    if (measured <= Duration()) return std::nullopt;
    Shares rates;
    for (const TimeChart::Column& column : chart.columns) {
        if (!column.span.overlaps(span)) continue;
        const Span common{std::max(span.start, column.span.start),
                          std::min(span.end, column.span.end)};
        const double part = absl::FDivDuration(
            measured_in(chart.coverage, common),
            std::max(measured_in(chart.coverage, column.span), absl::Nanoseconds(1)));
        for (const auto& [name, amount] : column.values)
            rates[name] += static_cast<double>(amount) * part / absl::ToDoubleSeconds(measured);
    }
    return rates;
}

/// The least round number that is not smaller, or only by a little.
double round_up(double value) {
    const double decade = std::pow(10, std::floor(std::log10(value)));
    for (const double factor : {1.0, 1.5, 2.0, 2.5, 5.0})
        if (value <= 1.03 * factor * decade) return factor * decade;
    return 10 * decade;
}

std::string time_axis(Span extent) {
    const char* format = extent.length() > absl::Hours(24) ? "%m-%d %H:%M" : "%H:%M:%S";
    std::string ticks, times;
    for (size_t column = 0; column <= kChartColumns; column += kTickSpacing) {
        ticks += column == 0 ? "└" : repeat("─", kTickSpacing - 1) + "┬";
        const std::string time = absl::FormatTime(
            format, nearest_second(extent.start + extent.length() * column / kChartColumns),
            local_zone());
        times.resize(kAxisWidth + 1 + column - time.size() / 2, ' ');
        times += time;
    }
    return fmt::format("{:{}} {}\n{}\n", "", kAxisWidth, ticks, times);
}

}  // namespace

Duration measured_in(const Coverage& coverage, Span span) {
    Duration time;
    for (const Span& part : coverage.spans)
        time +=
            std::max(std::min(part.end, span.end) - std::max(part.start, span.start), Duration());
    return time;
}

std::string time_chart_text(const TimeChart& chart, size_t height) {
    const Span extent = chart.coverage.extent();
    std::vector<std::optional<Shares>> stripes;
    Shares totals;
    double tallest = 0;
    for (size_t i = 0; i < kChartColumns; ++i) {
        const auto edge = [&](size_t place) {
            return extent.start + extent.length() * place / kChartColumns;
        };
        double all = 0;
        for (const auto& [name, rate] :
             stripes.emplace_back(stripe_of(chart, {edge(i), edge(i + 1)})).value_or(Shares())) {
            totals[name] += rate;
            all += rate;
        }
        tallest = std::max(tallest, all);
    }

    const bool of_threads = chart.event == "wall"_table;
    std::string text = describe_coverage(chart.coverage);
    if (!chart.losses.empty()) text += "# Losses: " + describe_losses(chart.losses) + '\n';
    text += printable(fmt::format("{} by {}",
                                  of_threads ? "Threads, on average," : chart.event + ", a second,",
                                  fmt::join(chart.keys, " and "))) +
            '\n';
    if (tallest <= 0) return text + "Nothing matches in that time.\n";

    const double unit = round_up(tallest / static_cast<double>(height));
    const auto rows = std::min<size_t>(static_cast<size_t>(std::ceil(tallest / unit)), height);
    const Legend legend(totals);
    std::vector<std::string> bars;
    bars.reserve(stripes.size());
    for (const auto& stripe : stripes)
        bars.push_back(stripe ? legend.bar(*stripe, unit, rows) : "/");
    for (size_t row = rows; row > 0; --row) {
        const double level = unit * static_cast<double>(row);
        const std::string label =
            of_threads ? fmt::format("{:g}", level / 1e9) : format_value(level, chart.unit);
        const bool labelled = (rows - row) % 2 == 0;
        std::string line =
            fmt::format("{:>{}} {}", labelled ? label : "", kAxisWidth, labelled ? "┤" : "│");
        for (const std::string& bar : bars) line += row <= bar.size() ? bar[row - 1] : ' ';
        text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
    }
    text += time_axis(extent) + legend.text();
    return std::ranges::all_of(stripes, &std::optional<Shares>::has_value)
               ? text
               : text + "  / not measured\n";
}

}  // namespace iolens
