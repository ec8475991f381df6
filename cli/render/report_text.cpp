#include "cli/render/report_text.h"

#include <algorithm>

#include "cli/render/columns.h"
#include "cli/render/phrases.h"
#include "lib/base/text.h"

namespace iolens {
namespace {

using Mode = CallGraphOptions::Mode;
constexpr auto kRight = Columns::Align::kRight;

std::string title_of(std::string key) {
    if (key == "comm") return "Command";
    if (key == "dso") return "Shared Object";
    if (!key.empty()) key[0] = static_cast<char>(std::toupper(key[0]));
    return key;
}

class GraphWriter {
  public:
    GraphWriter(const Report& report, std::string& out)
        : report_(report), fractal_(report.spec.call_graph.mode == Mode::kFractal), out_(out) {}

    void write(const CallNode& root, uint64_t row_weight) {
        const size_t size_before = out_.size();
        const CallNode* node = &root;
        std::string indent = margin_;
        // A trunk that carries the whole row needs no percentage.
        if (root.branches.size() == 1 && root.branches.front().weight == row_weight) {
            node = &root.branches.front();
            const size_t repeats_row = report_.spec.keys.front() == "symbol" ? 1 : 0;
            for (size_t i = repeats_row; i < node->functions.size(); ++i) {
                out_ += i == repeats_row ? margin_ + "|\n" + margin_ + "---" : indent;
                out_ += name(node->functions[i]);
                indent = margin_ + "   ";
            }
        }
        write_branches(*node, fractal_ ? row_weight : report_.listed, indent);
        if (out_.size() != size_before) out_ += '\n';
    }

  private:
    std::string name(uint32_t function) const {
        return printable(report_.functions[function]) + '\n';
    }

    void write_branches(const CallNode& node, uint64_t whole, const std::string& indent) {
        uint64_t remaining = whole;
        for (const CallNode& branch : node.branches) {
            remaining -= branch.weight;
            const bool last = &branch == &node.branches.back() && (!fractal_ || remaining == 0);
            const std::string stem = indent + (last ? ' ' : '|');
            const std::string inner = stem + "          ";
            out_ += fmt::format("{}|          \n{}--{:.2f}%--", indent, stem,
                                percent(branch.weight, whole));
            for (size_t i = 0; i < branch.functions.size(); ++i)
                out_ += (i ? inner : "") + name(branch.functions[i]);
            write_branches(branch, fractal_ ? branch.onward_weight : whole, inner);
        }
        if (fractal_ && remaining != 0 && remaining != whole)
            out_ += fmt::format("{} --{:.2f}%--[...]\n", indent, percent(remaining, whole));
    }

    const Report& report_;
    const bool fractal_;
    const std::string margin_ = std::string(12, ' ');
    std::string& out_;
};

std::string header(const Report& report) {
    uint64_t lost = 0;
    for (const auto& [cause, count] : report.table.losses) lost += count;
    const Measure& total = report.total;
    std::string text = describe_coverage(report.coverage) + describe_part_time(report);
    text += fmt::format("# {}\n#\n# Total Lost Samples: {}", describe_accuracy(report), lost);
    if (lost) text += fmt::format(" ({})", describe_losses(report.table.losses));
    text +=
        fmt::format("\n#\n# Samples: {} of event '{}'\n# Event count{}: {}",
                    format_count(report.from_totals ? total.count : total.samples),
                    printable(report.table.name), report.exact() ? "" : " (approx.)", total.sum);
    if (report.table.unit == "ns")
        text += fmt::format(" ns ({})", format_nanoseconds(static_cast<double>(total.sum)));
    if (report.has_upper_layers)
        text +=
            "\n# Totals leave out stacked devices (dm, md), whose I/O also passes the disks below";
    return text + "\n#\n";
}

/// The columns before the keys.
struct Layout {
    bool children;
    bool counts;
    bool timing;
    bool bytes;
    std::string (*format)(double);

    explicit Layout(const Report& report)
        : format(report.table.unit == "bytes" ? format_bytes : format_nanoseconds) {
        const bool by_frame = std::ranges::any_of(report.spec.keys, is_frame_key);
        children = report.spec.children && by_frame;
        timing = !by_frame && !report.total.histogram.empty();
        counts = timing || report.from_totals;
        bytes = counts && report.total.bytes + report.total.errors > 0;
    }

    std::vector<Columns::Column> columns() const {
        std::vector<Columns::Column> columns{{children ? "Children" : "Overhead", kRight}};
        if (children) columns.push_back({"Self", kRight, 8});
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
        if (counts) cells.push_back(std::to_string(self.count));
        if (timing)
            for (const uint64_t ns : {static_cast<uint64_t>(self.mean()), self.quantile(0.5),
                                      self.quantile(0.99), self.max})
                cells.push_back(format(static_cast<double>(ns)));
        if (bytes)
            cells.insert(cells.end(), {format_bytes(static_cast<double>(self.bytes)),
                                       std::to_string(self.errors)});
        return cells;
    }
};

}  // namespace

std::string report_text(const Report& report) {
    return header(report) + report_rows_text(report);
}

std::string report_rows_text(const Report& report) {
    const std::vector<std::string>& keys = report.spec.keys;
    const Layout layout(report);
    std::vector<Columns::Column> titles = layout.columns();
    for (const std::string& key : keys) titles.push_back({title_of(printable(key))});

    Columns columns(std::move(titles));
    for (const ReportRow& row : report.rows) {
        std::vector<std::string> cells = layout.cells(row, report.listed);
        for (size_t i = 0; i < keys.size(); ++i) {
            const char* space = keys[i] != "symbol" ? "" : row.kernel ? "[k] " : "[.] ";
            cells.push_back(space + (row.keys[i].empty() ? "-" : row.keys[i]));
        }
        columns.add(std::move(cells));
    }

    std::string text = fmt::format("# {}\n# {}\n#\n", columns.titles(), columns.dots());
    if (report.rows.empty())
        text += fmt::format("# No {}{}.\n", report.from_totals ? "events" : "samples",
                            report.spec.where.empty()
                                ? ""
                                : " match; without --where, --sort LABEL lists the values");
    GraphWriter graphs(report, text);
    for (size_t i = 0; i < report.rows.size(); ++i) {
        text += "  " + columns.row(i) + '\n';
        graphs.write(report.rows[i].call_graph, report.rows[i].children);
    }
    return text + '\n';
}

}  // namespace iolens
