#include <cmath>

#include "cli/render/latency_text.h"
#include "cli/render/phrases.h"
#include "lib/base/text.h"

namespace iolens {
namespace {

/// One character's width of time, summed over hosts.
struct Stripe {
    bool measured = false;
    bool stuck = false;
    std::map<uint32_t, double> rates;  // by octave
};

std::vector<Stripe> stripes_of(const Heatmap& heatmap) {
    const Span extent = heatmap.coverage.extent();
    std::vector<Stripe> stripes(kHeatmapColumns);
    const auto position = [&](Time time) {
        return static_cast<size_t>(std::lround(
            absl::FDivDuration(time - extent.start, extent.length()) * kHeatmapColumns));
    };
    for (const Heatmap::Column& column : heatmap.columns) {
        // However short it is, a column gets a stripe.
        const size_t first = std::min<size_t>(position(column.span.start), kHeatmapColumns - 1);
        const size_t end = std::max(position(column.span.end), first + 1);
        const double seconds = absl::ToDoubleSeconds(
            std::max(column.span.length(), extent.length() / kHeatmapColumns));
        for (Stripe& stripe : std::span(stripes).subspan(first, end - first)) {
            stripe.measured = true;
            stripe.stuck |= column.stuck;
            for (const auto& [octave, count] : column.latency.octaves())
                stripe.rates[octave] += static_cast<double>(count) / seconds;
        }
    }
    return stripes;
}

/// A shade per factor of ten, so that one slow request shows beside a million fast ones.
const char* shade(const Stripe& stripe, uint32_t octave, double most) {
    constexpr std::array kShades = {"█", "▓", "▒", "░", "·"};
    const auto rate = stripe.rates.find(octave);
    if (rate == stripe.rates.end()) return stripe.measured ? " " : "/";
    return kShades[static_cast<size_t>(std::min(std::log10(most / rate->second), 4.0))];
}

}  // namespace

std::string heatmap_text(const Heatmap& heatmap) {
    if (heatmap.columns.empty()) return "Nothing was measured in that time.\n";
    const std::vector<Stripe> stripes = stripes_of(heatmap);
    std::set<uint32_t> octaves;
    double most = 0;
    for (const Stripe& stripe : stripes) {
        for (const auto& [octave, rate] : stripe.rates) {
            octaves.insert(octave);
            most = std::max(most, rate);
        }
    }

    std::string text = describe_coverage(heatmap.coverage) + '\n';
    const auto add_row = [&](const std::string& title, const auto& glyph) {
        text += fmt::format("{:>8} │", title);
        for (const Stripe& stripe : stripes) text += glyph(stripe);
        text += "│\n";
    };
    if (std::ranges::any_of(stripes, &Stripe::stuck))
        add_row("stuck", [](const Stripe& stripe) { return stripe.stuck ? '!' : ' '; });
    else if (octaves.empty())
        return text + "No I/O completed.\n";
    for (uint32_t next = octaves.empty() ? 0 : *octaves.rbegin() + 8;
         next > 0 && next > *octaves.begin(); next -= 8)
        add_row(format_nanoseconds(static_cast<double>(Histogram::lower_bound(next - 8))),
                [&](const Stripe& stripe) { return shade(stripe, next - 8, most); });

    const Span extent = heatmap.coverage.extent();
    text += fmt::format("{:8} └{}┘\n{:9}{}{:>{}}\n", "", repeat("─", kHeatmapColumns), "",
                        format_time(extent.start), format_time(extent.end), kHeatmapColumns - 17);
    return text + fmt::format(
                      "{:9}█ up to {} a second; ▓ ▒ ░ · each a tenth of the last; / not measured\n",
                      "", format_rate(most));
}

}  // namespace iolens
