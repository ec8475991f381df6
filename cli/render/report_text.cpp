#include "cli/render/report_text.h"

#include <algorithm>

#include "cli/render/graph_text.h"
#include "cli/render/phrases.h"
#include "lib/base/text.h"

namespace iolens {
namespace {

constexpr size_t kMostGraphBytes = 256 << 20;

std::string header(const Report& report) {
    if (report.pasted())
        return fmt::format("# {}\n#\n# Event '{}'\n#\n", describe_accuracy(report),
                           printable(report.table.name));
    uint64_t lost = 0;
    for (const auto& [cause, count] : report.table.losses) lost += count;
    const Measure& total = report.total;
    std::string text = describe_coverage(report.coverage) + describe_part_time(report);
    text += fmt::format("# {}\n#\n# Total Lost Samples: {}", describe_accuracy(report), lost);
    if (lost) text += fmt::format(" ({})", describe_losses(report.table.losses));
    text += fmt::format(
        "\n#\n# Samples: {} of event '{}'\n# Event count{}: {}",
        format_count(report.from_totals || total.samples == 0 ? total.count : total.samples),
        printable(report.table.name), report.exact() ? "" : " (approx.)",
        total.sum / report.table.scale);
    if (report.table.unit == "ns")
        text += fmt::format(" ns ({})", format_nanoseconds(static_cast<double>(total.sum)));
    if (report.table.timed > Duration() && report.table.timed == report.table.covered)
        text += fmt::format(" {} ({} of CPU time)", printable(report.table.unit),
                            format_nanoseconds(static_cast<double>(total.time)));
    if (report.idle)
        text += fmt::format("\n# Idle time, {}, is left out: --where state=idle shows it",
                            time_of(report.idle));
    if (report.has_upper_layers)
        text +=
            "\n# Totals leave out stacked devices (dm, md), whose I/O also passes the disks below";
    return text + "\n#\n";
}

/// The columns before the keys.
struct Layout {
    bool children;
    bool samples;
    bool time;
    bool amount;
    bool read;
    bool counts;
    bool timing;
    bool bytes;
    std::string (*format)(double);

    Layout(const Report& report, const TextStyle& style)
        : format(report.table.unit == "bytes" ? format_bytes : format_nanoseconds) {
        const bool by_frame = std::ranges::any_of(report.spec.keys, is_frame_key);
        children = report.spec.children && by_frame;
        samples = style.samples;
        timing = !by_frame && !report.total.histogram.empty();
        time = !by_frame &&
               ((report.table.event == "wall"_event && !report.table.name.starts_with("fact.")) ||
                report.table.name.ends_with(".slow") || report.has_sleeps_alone);
        amount = report.table.name == "fact.counter"_table;
        counts = report.has_sleeps_alone || (!time && (timing || report.from_totals));
        read = !by_frame && report.table.name == "cache"_table;
        counts &= !read;
        bytes = counts && report.total.bytes + report.total.errors > 0;
    }

    std::vector<Columns::Column> columns() const {
        std::vector<Columns::Column> columns{{children ? "Children" : "Overhead", kRight}};
        if (children) columns.push_back({"Self", kRight, 8});
        if (samples) columns.push_back({"Samples", kRight, 12});
        if (time || amount) columns.push_back({time ? "Time" : "Growth", kRight});
        if (read) columns.insert(columns.end(), {{"Read", kRight}, {"Pages", kRight}});
        if (counts) columns.push_back({"Count", kRight});
        if (timing)
            columns.insert(columns.end(),
                           {{"Avg", kRight}, {"p50", kRight}, {"p99", kRight}, {"Max", kRight}});
        if (bytes) columns.insert(columns.end(), {{"Bytes", kRight}, {"Errors", kRight}});
        return columns;
    }

    std::vector<std::string> cells(const ReportRow& row, uint64_t total) const {
        const Measure& self = row.self;
        std::vector<std::string> cells;
        if (children) cells.push_back(fmt::format("{:.2f}%", percent(row.children, total)));
        cells.push_back(fmt::format("{:.2f}%", percent(self.sum, total)));
        if (samples) cells.push_back(std::to_string(self.samples ? self.samples : self.count));
        if (time || amount) cells.push_back(time ? time_of(self.sum) : std::to_string(self.sum));
        if (read)
            cells.insert(cells.end(),
                         {format(static_cast<double>(self.sum)), std::to_string(self.count)});
        if (counts) cells.push_back(std::to_string(self.count));
        if (timing)
            for (const uint64_t ns : {static_cast<uint64_t>(self.mean()), self.quantile(0.5),
                                      self.quantile(0.99), self.max})
                cells.push_back(self.histogram.empty() ? "-" : format(static_cast<double>(ns)));
        if (bytes)
            cells.insert(cells.end(), {format_bytes(static_cast<double>(self.bytes)),
                                       std::to_string(self.errors)});
        return cells;
    }
};

/// As in perf, a column that a filter leaves one value is named above the table instead.
std::optional<std::string> only_value(const ReportSpec& spec, const std::string& key) {
    const auto one = [&](const std::string& label) {
        return std::ranges::count(spec.only, label, &Condition::label) == 1;
    };
    if (!one(key) || std::ranges::all_of(spec.keys, one)) return std::nullopt;
    return std::ranges::find(spec.only, key, &Condition::label)->value;
}

std::string coloured(const std::string& line, std::span<const double> shares) {
    std::string text;
    size_t start = 0;
    for (const double share : shares) {
        const size_t end = line.find('%', start) + 1;
        const std::string cell = line.substr(start, end - start);
        text += share < kWarmPercent
                    ? cell
                    : fmt::format("\x1b[{}m{}\x1b[m", share < kHotPercent ? 32 : 31, cell);
        start = end;
    }
    return text + line.substr(start);
}

}  // namespace

std::string key_title(std::string key) {
    if (key == "comm"_label) return "Command";
    if (key == "dso"_label) return "Shared Object";
    if (key == "cpu") return "CPU";
    if (!key.empty()) key[0] = static_cast<char>(std::toupper(key[0]));
    return printable(key);
}

std::string key_cell(const std::string& key, const std::string& value, bool kernel) {
    return (key != "symbol"_label ? "" : kernel ? "[k] " : "[.] ") + (value.empty() ? "-" : value);
}

Columns report_columns(const Report& report, const TextStyle& style) {
    const std::vector<std::string>& keys = report.spec.keys;
    const Layout layout(report, style);
    std::vector<Columns::Column> titles = layout.columns();
    std::vector<size_t> shown;
    for (size_t i = 0; i < keys.size(); ++i) {
        if (only_value(report.spec, keys[i])) continue;
        shown.push_back(i);
        titles.push_back({key_title(keys[i])});
    }
    Columns columns(std::move(titles), style.separator);
    for (const ReportRow& row : report.rows) {
        std::vector<std::string> cells = layout.cells(row, report.listed);
        for (const size_t i : shown) cells.push_back(key_cell(keys[i], row.keys[i], row.kernel));
        columns.add(std::move(cells));
    }
    return columns;
}

void write_report(const Report& report, const TextStyle& style, Output& out) {
    out += header(report);
    write_report_rows(report, style, out);
    if (report.user_stacks.stacks) out += "# " + describe_stacks(report.user_stacks) + '\n';
}

void write_report_rows(const Report& report, const TextStyle& style, Output& out) {
    for (const std::string& key : report.spec.keys)
        if (const auto value = only_value(report.spec, key))
            out += printable(fmt::format("# {}: {}", key, *value)) + "\n#\n";
    const Columns columns = report_columns(report, style);
    const bool padded = style.separator.empty();
    out += padded ? fmt::format("# {}\n# {}\n#\n", columns.titles(), columns.dots())
                  : fmt::format("# {}\n", columns.titles());
    if (report.rows.empty())
        out += fmt::format("# No {}{}.\n", report.from_totals ? "events" : "samples",
                           report.spec.where.empty() && report.spec.only.empty()
                               ? ""
                               : " match; without the conditions, --sort LABEL lists the values");
    const size_t percentages = Layout(report, style).children ? 2 : 1;
    for (size_t i = 0; i < report.rows.size(); ++i) {
        const ReportRow& row = report.rows[i];
        const std::array shares = {percent(row.children, report.listed),
                                   percent(row.self.sum, report.listed)};
        out +=
            (padded ? "  " : "") +
            (style.colour && padded ? coloured(columns.row(i), std::span(shares).last(percentages))
                                    : columns.row(i)) +
            '\n';
        if (out.size() < kMostGraphBytes) append_graph(report, row, out);
    }
    if (report.graphs_cut_short || out.size() >= kMostGraphBytes)
        out +=
            "# The graphs were too large, so the later rows have none: raise the threshold of -g, "
            "or give --max-stack\n";
    out += "\n";
}

}  // namespace iolens
