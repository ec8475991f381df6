#include "cli/render/locks_text.h"

#include "cli/render/columns.h"
#include "cli/render/phrases.h"
#include "cli/render/report_text.h"
#include "lib/base/text.h"

namespace iolens {
namespace {

constexpr size_t kLocksListed = 30;
constexpr size_t kCallersListed = 10;

std::vector<Columns::Column> wait_columns(const std::vector<Columns::Column>& more) {
    std::vector<Columns::Column> columns = {{"contended", kRight, 10},
                                            {"total wait", kRight},
                                            {"max wait", kRight},
                                            {"avg wait", kRight},
                                            {"type", kRight}};
    columns.insert(columns.end(), more.begin(), more.end());
    return columns;
}

std::vector<std::string> wait_cells(const Measure& waits, const std::vector<std::string>& more) {
    std::vector<std::string> cells = {std::to_string(waits.count), time_of(waits.sum),
                                      waits.count ? time_of(waits.max) : "-",
                                      waits.count ? time_of(waits.mean()) : "-"};
    for (const std::string& cell : more) cells.push_back(cell.empty() ? "-" : cell);
    return cells;
}

/// One C++ template must not push every name off the screen.
std::string shorten(const std::string& caller) {
    constexpr size_t kWidest = 40;
    return caller.size() <= kWidest ? caller : "..." + caller.substr(caller.size() - kWidest + 3);
}

std::string trend(const LockRow& row) {
    constexpr double kNegligible = 1e6;  // a millisecond a second
    if (!row.baseline) return "";
    if (*row.baseline < kNegligible / 10) return row.class_rate < kNegligible ? "low" : "new";
    const double ratio = row.class_rate / *row.baseline;
    return fmt::format("{:.{}f}x", ratio, ratio < 10 ? 1 : 0);
}

bool has_many_hosts(const LockView& view) {
    return view.types.front().coverage.host_names().size() > 1;
}

std::string types_text(const LockView& view) {
    const bool many_hosts = has_many_hosts(view);
    Columns table(wait_columns({{"per second", kRight}, {many_hosts ? "host" : ""}}));
    for (const Report& types : view.types) {
        for (const ReportRow& row : types.rows | std::views::take(kLocksListed)) {
            std::vector<std::string> cells = wait_cells(
                row.self,
                {(types.table.name == "futex"_table ? "user " : "") + row.keys[1],
                 time_of(static_cast<double>(row.self.sum) / types.seconds_of(row.keys[0])) +
                     "/s"});
            if (many_hosts) cells.push_back(row.keys[0]);
            table.add(std::move(cells));
        }
    }
    return "\nBy type\n" + table.text();
}

std::string spinning_text(const LockView& view) {
    if (view.spinning.empty()) return "";
    Columns table({{"CPU", kRight, 10}, {"samples", kRight}, {"caller"}});
    for (const Spinning& one : view.spinning | std::views::take(kCallersListed))
        table.add(
            {fmt::format("{:.2f}%", 100 * one.share), std::to_string(one.samples), one.caller});
    return "\nCPU time in lock slow paths, with spinning that the tracepoints miss\n" +
           table.text();
}

}  // namespace

Columns lock_columns(const LockView& view, size_t most_rows, bool name_first) {
    // After the number of waits and their total, where a narrow screen still shows it.
    const auto arranged = [&](auto cells) {
        if (name_first) std::rotate(cells.begin() + 2, cells.end() - 1, cells.end());
        return cells;
    };
    Columns table(arranged(wait_columns({{"caller"}, {"holder"}, {"trend", kRight}, {"name"}})));
    const bool many_hosts = has_many_hosts(view);
    for (const LockRow& row : std::span(view.rows).first(std::min(most_rows, view.rows.size())))
        table.add(arranged(wait_cells(
            row.waits,
            {row.event == "futex"_table ? "user " + row.type : row.type, shorten(row.caller),
             row.holder, trend(row), many_hosts ? row.host + ": " + row.lock : row.lock})));
    return table;
}

std::string lock_totals_text(const LockView& view) {
    return (view.rows.empty() ? "No lock was waited for.\n" : types_text(view)) +
           spinning_text(view);
}

std::string locks_text(const LockView& view, const std::vector<Report>& stacks) {
    const Coverage& coverage = view.types.front().coverage;
    std::string text = describe_coverage(coverage);
    for (const Report& types : view.types)
        text += describe_part_time(types) + fmt::format("# {}, by type: {}. Losses: {}\n",
                                                        types.table.name, describe_accuracy(types),
                                                        describe_losses(types.table.losses));
    if (!view.not_measured.empty())
        text += fmt::format("# Not measured: {} (iolens status says why)\n",
                            fmt::join(view.not_measured, ", "));
    text +=
        "# How a type divides between locks is from samples. iolens locks NAME shows waiters and "
        "holders\n\n";
    if (!view.rows.empty()) text += lock_columns(view, kLocksListed).text();
    if (view.rows.size() > kLocksListed)
        text += fmt::format("and {} more; --format json has them all\n",
                            view.rows.size() - kLocksListed);
    if (stacks.empty()) return text + lock_totals_text(view);

    for (const Report& report : stacks) {
        Output rows;
        write_report_rows(report, {}, rows);
        text +=
            fmt::format("\n# {}: {}, from {}\n",
                        report.table.name == "lock.holder"_table ? "Holders, while others waited"
                                                                 : "Waiters",
                        time_of(report.total.sum), plural(report.total.samples, "sample")) +
            rows.text();
    }
    if (stacks.back().table.name != "lock.holder"_table)
        text += "# No holder was seen. Only kernel mutexes and write-held rwsems record theirs.\n";
    return text;
}

}  // namespace iolens
