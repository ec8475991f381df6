#include "cli/render/files_text.h"

#include "cli/render/phrases.h"
#include "cli/render/report_text.h"

namespace iolens {
namespace {

std::string bytes_or_dash(uint64_t bytes) {
    return bytes ? format_bytes(static_cast<double>(bytes)) : "-";
}

std::string notes_of(const auto& view) {
    std::string text = describe_coverage(view.coverage);
    if (!view.not_measured.empty())
        text += fmt::format("# Not measured: {} (iolens status says why)\n",
                            fmt::join(view.not_measured, ", "));
    for (const std::string& caveat : view.caveats) text += "# " + printable(caveat) + '\n';
    return text;
}

std::string name_of(const FileUse& use) {
    if (!use.pid.empty()) return fmt::format("{} ({})", use.name, use.pid);
    return use.name.starts_with('[') && !use.mount.empty() ? use.name + " of " + use.mount
                                                           : use.name;
}

std::string describe_action(const Operation& one) {
    if (one.event == "wall"_event) return fmt::format("{} wait in {}", one.what, one.syscall);
    return one.what + (one.event == "block"_event ? " request" : "") +
           (one.failed ? ", which failed" : "");
}

std::string describe_target(const Operation& one) {
    std::vector<std::string> words;
    if (one.bytes) words.push_back(format_bytes(static_cast<double>(one.bytes)));
    const bool in_file = !one.file.empty() && !one.file.starts_with('[');
    if (one.offset && in_file) words.push_back(fmt::format("at {}", *one.offset));
    if (!one.file.empty())
        words.push_back((words.empty() ? "" : "of ") +
                        name_of({.name = one.file, .mount = one.mount}));
    if (!one.device.empty()) words.push_back("on " + one.device);
    if (one.offset && !in_file) words.push_back(fmt::format("at {}", *one.offset));
    return fmt::to_string(fmt::join(words, " "));
}

std::string describe_thread(const Operation& one) {
    if (one.tid.empty()) return "";
    return fmt::format("{} ({})", one.title.find(' ') == std::string::npos ? one.comm : one.title,
                       one.tid);
}

std::string describe_start(const SlowView& view, const Operation& one) {
    const bool many_days =
        !view.coverage.spans.empty() && view.coverage.extent().length() > absl::Hours(12);
    return absl::FormatTime(many_days ? "%Y-%m-%d %H:%M:%E3S" : "%H:%M:%E3S", one.start,
                            local_zone());
}

std::string host_prefix(const SlowView& view, const Operation& one) {
    return view.coverage.host_names().size() > 1 ? one.host + ": " : "";
}

}  // namespace

Columns file_columns(const std::vector<FileUse>& uses, const std::string& title, size_t most,
                     const Coverage& coverage) {
    const bool many_hosts = coverage.host_names().size() > 1;
    Columns table({{"Waited", kRight},
                   {"Read", kRight},
                   {"Written", kRight},
                   {"Fsyncs", kRight},
                   {"Missed", kRight},
                   {"Again", kRight},
                   {title}});
    std::map<std::string, int> namesakes;
    for (const FileUse& use : uses) ++namesakes[use.host + name_of(use)];
    for (const FileUse& use : uses | std::views::take(most))
        table.add({use.waited ? time_of(use.waited) : "-", bytes_or_dash(use.read),
                   bytes_or_dash(use.written), use.fsyncs ? std::to_string(use.fsyncs) : "-",
                   bytes_or_dash(use.missed),
                   use.missed ? fmt::format("{:.0f}%", percent(use.refaulted, use.missed)) : "-",
                   (many_hosts ? use.host + ":" : "") + name_of(use) +
                       (namesakes[use.host + name_of(use)] > 1 && !use.fs_dev.empty()
                            ? " on " + use.fs_dev
                            : "")});
    return table;
}

std::string file_notes(const FileView& view) {
    return notes_of(view) +
           fmt::format("# Estimates from {}{}\n", plural(view.samples, "sample"),
                       view.thinned ? ", thinned by --stack-budget" : "") +
           "# Missed: read into the page cache. Again: the share of that which had been evicted\n";
}

std::string files_text(const FileView& view, size_t most,
                       const std::optional<std::vector<Report>>& stacks) {
    std::string text = file_notes(view);
    if (view.files.empty())
        return text + "\nNo file that matches was waited for, or had I/O on a device.\n";
    const auto add = [&](const std::vector<FileUse>& uses, const std::string& title, size_t lines) {
        if (uses.empty()) return;
        text += '\n' + file_columns(uses, title, lines, view.coverage).text();
        if (uses.size() > lines) text += fmt::format("# And {} more\n", uses.size() - lines);
    };
    add(view.files, "File", most);
    if (!stacks) {
        add(view.directories, "Directory", (most + 1) / 2);
        return text;
    }
    add(view.processes, "Process", most);
    for (const Report& report : *stacks) {
        Output rows;
        write_report_rows(report, {}, rows);
        text += fmt::format("\n# {}: {}, from {}\n",
                            report.table.name == "block"_table ? "Requests" : "Waits",
                            time_of(report.total.sum), plural(report.total.samples, "sample")) +
                rows.text();
    }
    return text;
}

std::string slow_notes(const SlowView& view) {
    return notes_of(view);
}

Columns slow_columns(const SlowView& view) {
    constexpr size_t kFrames = 4;
    Columns table({{"Took", kRight}, {"Began"}, {"What"}, {"Thread"}, {"Where"}, {"Stack"}});
    for (const Operation& one : view.operations)
        table.add({time_of(absl::ToInt64Nanoseconds(one.duration)), describe_start(view, one),
                   host_prefix(view, one) + describe_action(one), describe_thread(one),
                   describe_target(one), describe_frames(one.stack, kFrames)});
    return table;
}

std::string slow_text(const SlowView& view) {
    constexpr size_t kIndent = 11;
    std::string text = notes_of(view) + '\n';
    if (view.operations.empty()) return text + "None of the slowest operations matches.\n";
    for (const Operation& one : view.operations) {
        text += printable(fmt::format(
                    "{:>9}  {}  {}{}{}{}", time_of(absl::ToInt64Nanoseconds(one.duration)),
                    describe_start(view, one), host_prefix(view, one), describe_action(one),
                    one.tid.empty() ? "" : ", ", describe_thread(one))) +
                '\n';
        if (const std::string target = describe_target(one); !target.empty())
            text += std::string(kIndent, ' ') + printable(target) + '\n';
        text += stack_text(one.stack, kIndent, 2);
    }
    return text;
}

}  // namespace iolens
