#include "cli/tui/views.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include "cli/render/alerts_text.h"
#include "cli/render/files_text.h"
#include "cli/render/latency_text.h"
#include "cli/render/locks_text.h"
#include "cli/render/phrases.h"
#include "cli/render/report_text.h"
#include "cli/render/threads_text.h"
#include "cli/render/time_chart_text.h"
#include "lib/base/text.h"

namespace iolens {
namespace {

using Tone = Line::Tone;

constexpr size_t kMostLines = 50'000;

bool contains(const std::string& text, const std::string& search) {
    return search.empty() ||
           absl::AsciiStrToLower(text).find(absl::AsciiStrToLower(search)) != std::string::npos;
}

Tone tone_of(double share) {
    return share >= kHotPercent ? Tone::kHot : share >= kWarmPercent ? Tone::kWarm : Tone::kPlain;
}

/// Adds a line that may open, and says whether it is open.
bool add_fold(Line line, const std::string& indent, const Folds& folds, std::vector<Line>& lines) {
    const bool open = line.opens && folds.is_open(line.id) && lines.size() < kMostLines;
    line.text = indent + (!line.opens ? "  " : open ? "- " : "+ ") + line.text;
    lines.push_back(std::move(line));
    return open;
}

/// A report's rows, and under each its call graph, as perf's browser shows them.
class Tree {
  public:
    explicit Tree(Report report)
        : report_(std::move(report)), columns_(report_columns(report_, {})) {}

    std::string titles() const { return "  " + columns_.titles(); }

    void add_rows(const Line& above, const std::string& indent, const Folds& folds,
                  const std::string& search, std::vector<Line>& lines) const {
        for (size_t i = 0; i < report_.rows.size(); ++i) {
            const ReportRow& row = report_.rows[i];
            Line line{columns_.row(i), tone_of(percent(row.children, report_.listed)),
                      fmt::format("{}{}\n{}\n", above.id, fmt::join(row.keys, "\n"), row.namesake),
                      !row.call_graph.branches.empty()};
            if (!contains(line.text, search)) continue;
            line.root = above.root.empty() ? line.id : above.root;
            for (size_t key = 0; key < row.keys.size(); ++key)
                line.zooms.push_back({report_.spec.keys[key], row.keys[key]});
            if (add_fold(line, indent, folds, lines))
                add_branches(row.call_graph, row.children, line, indent + "   ", folds, lines);
        }
    }

  private:
    void add_branches(const CallNode& node, uint64_t weight, const Line& above,
                      const std::string& indent, const Folds& folds,
                      std::vector<Line>& lines) const {
        const bool fractal = report_.spec.call_graph.mode == CallGraphOptions::Mode::kFractal;
        for (const CallNode& branch : node.branches) {
            const double share = percent(branch.weight, fractal ? weight : report_.listed);
            const std::string name = printable(report_.functions[branch.functions.front()]);
            Line line{fmt::format("{:.2f}% {}", share, name),
                      Tone::kPlain,
                      above.id + name + '\n',
                      branch.functions.size() > 1 || !branch.branches.empty(),
                      above.root,
                      above.zooms};
            if (!add_fold(line, indent, folds, lines)) continue;
            for (const uint32_t function : branch.functions | std::views::drop(1))
                lines.push_back({indent + "     " + printable(report_.functions[function]),
                                 Tone::kPlain,
                                 line.id + std::to_string(&function - branch.functions.data()),
                                 false, above.root, above.zooms});
            add_branches(branch, branch.onward_weight, line, indent + "   ", folds, lines);
        }
    }

    Report report_;
    Columns columns_;
};

std::vector<Line> lines_of(const std::string& text, const std::string& search = "") {
    std::vector<Line> lines;
    for (std::string& line :
         std::vector<std::string>(absl::StrSplit(absl::StripTrailingAsciiWhitespace(text), '\n')))
        if (!line.starts_with("# Host") && !line.starts_with("# Time") && contains(line, search))
            lines.push_back(
                {line, line.starts_with("# ") || line == "#" ? Tone::kDim : Tone::kPlain});
    return lines;
}

/// Broken at spaces. The later parts of an indented line go under its text, past its title.
std::vector<Line> wrapped(std::string text, size_t width) {
    const std::string margin(text.starts_with(' ') ? 11 : 0, ' ');
    std::vector<Line> lines;
    while (display_width(text) > width) {
        const size_t space = text.rfind(' ', width);
        if (space == std::string::npos || space <= margin.size()) break;
        lines.push_back({text.substr(0, space)});
        text.replace(0, space + 1, margin);
    }
    lines.push_back({text});
    return lines;
}

void append(std::vector<Line> more, const std::string& indent, const std::string& root,
            std::vector<Line>& lines) {
    for (Line& line : more) {
        line.text.insert(0, indent);
        line.root = root;
        lines.push_back(std::move(line));
    }
}

}  // namespace

View text_view(const std::string& text) {
    return {"", [text](const Folds&, const std::string& search) { return lines_of(text, search); }};
}

View threads_view(const Snapshot& snapshot, const ReportSpec& spec) {
    constexpr size_t kChartHeight = 6;
    constexpr size_t kMostThreads = 200;
    const StatusOr<ThreadView> threads =
        make_thread_view({snapshot.profile.get(), 1}, spec.where, {});
    if (!threads.ok()) return text_view(printable(message(threads.status())));
    std::string text;
    if (snapshot.steps)
        if (const StatusOr<TimeChart> chart = make_time_chart(
                *snapshot.steps, ReportSpec::flat(spec.event, spec.where, chart_keys(spec.event)));
            chart.ok())
            text = time_chart_text(*chart, kChartHeight);
    std::vector<Line> all = lines_of(text + threads_text(*threads, kMostThreads));
    for (Line& line : all)
        for (const ThreadTime& thread : threads->threads | std::views::take(kMostThreads))
            if (line.text.find(" " + thread.tid + " ") < line.text.find('|') &&
                line.text.find('|') != std::string::npos)
                line.zooms = {{"comm"_label, thread.comm}};
    return {"", [all](const Folds&, const std::string& search) {
                std::vector<Line> lines;
                std::ranges::copy_if(all, std::back_inserter(lines),
                                     [&](const Line& line) { return contains(line.text, search); });
                return lines;
            }};
}

View tree_view(const Profile& profile, const ReportSpec& spec) {
    StatusOr<Report> report = make_report(profile, spec);
    if (!report.ok()) return text_view(printable(message(report.status())));
    const std::string footer = fmt::format("# {}. Losses: {}", describe_accuracy(*report),
                                           describe_losses(report->table.losses));
    const auto tree = std::make_shared<const Tree>(*std::move(report));
    return {tree->titles(), [tree, footer](const Folds& folds, const std::string& search) {
                std::vector<Line> lines;
                tree->add_rows({}, "", folds, search, lines);
                lines.push_back({footer, Tone::kDim});
                return lines;
            }};
}

View latency_view(const Profile& profile, const ReportSpec& spec) {
    if (!profile.find("block"_table))
        return text_view(
            "nothing was measured of block in that time; iolens status shows which events are on");
    const StatusOr<LatencyView> view = make_latency_view(profile, spec.where);
    if (!view.ok()) return text_view(printable(message(view.status())));
    std::vector<Line> summary = lines_of(latency_text(*view));
    for (Line& line : summary)
        for (const DeviceLatency& one : view->devices)
            if (line.text.starts_with(one.device + " ") ||
                line.text.starts_with(one.host + ":" + one.device + " "))
                line.zooms = {{"device"_label, one.device}};
    ReportSpec submitters = spec;
    submitters.event = "block"_table;
    submitters.keys = {"comm"_label, "device"_label, "op"_label};
    const View tree = tree_view(profile, submitters);
    return {"", [summary, tree](const Folds& folds, const std::string& search) {
                std::vector<Line> lines;
                std::ranges::copy_if(summary, std::back_inserter(lines),
                                     [&](const Line& line) { return contains(line.text, search); });
                lines.insert(lines.end(), {{}, {"Submitters"}, {tree.titles, Tone::kTitle}});
                std::ranges::move(tree.lines(folds, search), std::back_inserter(lines));
                return lines;
            }};
}

View locks_view(const Snapshot& snapshot, const ReportSpec& spec) {
    StatusOr<LockView> view = make_lock_view(*snapshot.profile, "", spec.where);
    if (!view.ok()) return text_view(printable(message(view.status())));
    for (const LockBaselines& baselines : snapshot.baselines)
        if (spec.where.empty()) baselines.apply(*view);
    const Columns table = lock_columns(*view, SIZE_MAX, true);
    const auto lines = [table, view = *std::move(view), profile = snapshot.profile, spec](
                           const Folds& folds, const std::string& search) {
        std::vector<Line> lines;
        for (size_t i = 0; i < view.rows.size(); ++i) {
            const LockRow& row = view.rows[i];
            const std::string id =
                fmt::format("{}\n{}\n{}\n{}\n", row.host, row.lock, row.type, row.caller);
            if (!contains(table.row(i), search) ||
                !add_fold({table.row(i), Tone::kPlain, id, true, id}, "", folds, lines))
                continue;
            for (Report& report : lock_stacks(*profile, spec, {row.lock})) {
                const std::string title =
                    report.table.name == "lock.holder"_table ? "Holders" : "Waiters";
                lines.push_back({"    " + title, Tone::kDim, id + title, false, id});
                Tree(std::move(report))
                    .add_rows({.id = id + title, .root = id}, "    ", folds, "", lines);
            }
        }
        append(lines_of(lock_totals_text(view), search), "  ", "", lines);
        return lines;
    };
    return {"  " + table.titles(), lines};
}

View files_view(const Snapshot& snapshot, const ReportSpec& spec) {
    StatusOr<FileView> view = make_file_view(*snapshot.profile, spec.where);
    if (!view.ok()) return text_view(printable(message(view.status())));
    const Columns table = file_columns(view->files, "File", SIZE_MAX, view->coverage);
    const auto lines = [table, view = *std::move(view), profile = snapshot.profile, spec](
                           const Folds& folds, const std::string& search) {
        std::vector<Line> lines;
        for (size_t i = 0; i < view.files.size(); ++i) {
            const FileUse& file = view.files[i];
            const std::string id =
                fmt::format("{}\n{}\n{}\n", file.host, file.name, file.mount + file.fs_dev);
            if (!contains(table.row(i), search) ||
                !add_fold({table.row(i), Tone::kPlain, id, true, id}, "", folds, lines))
                continue;
            ReportSpec of_file = spec;
            of_file.where.insert(of_file.where.end(), {{"file"_label, file.name},
                                                       {"mount"_label, file.mount},
                                                       {"fs_dev"_label, file.fs_dev}});
            for (Report& report : file_stacks(*profile, of_file)) {
                const std::string title = report.table.name == "block"_table ? "Requests" : "Waits";
                lines.push_back({"    " + title, Tone::kDim, id + title, false, id});
                Tree(std::move(report))
                    .add_rows({.id = id + title, .root = id}, "    ", folds, "", lines);
            }
        }
        append(lines_of(file_notes(view)), "", "", lines);
        return lines;
    };
    return {"  " + table.titles(), lines};
}

View alerts_view(std::vector<Alert> alerts, size_t width) {
    if (alerts.empty()) return text_view("No alerts.");
    sort_alerts(alerts);
    const Columns table = alert_columns(alerts, false);
    const auto lines = [table, alerts = std::move(alerts), width](const Folds& folds,
                                                                  const std::string& search) {
        const std::string indent = "    ";
        std::vector<Line> lines;
        for (size_t i = 0; i < alerts.size(); ++i) {
            const std::string id = fmt::format("{}\n{}\n", alerts[i].host(), alerts[i].id());
            const std::string summary = printable(alerts[i].summary());
            if (!contains(table.row(i) + ' ' + summary, search)) continue;
            const bool open = add_fold(
                {table.row(i), is_firing(alerts[i]) ? Tone::kHot : Tone::kPlain, id, true, id}, "",
                folds, lines);
            for (const Line& line : lines_of(open ? alert_text(alerts[i]) : summary))
                append(wrapped(line.text, width - std::min(width, indent.size())), indent, id,
                       lines);
        }
        return lines;
    };
    return {"  " + table.titles(), lines};
}

}  // namespace iolens
