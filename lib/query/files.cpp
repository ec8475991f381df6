#include "lib/query/files.h"

#include "lib/base/text.h"
#include "lib/profile/files.h"
#include "lib/query/prefixes.h"
#include "lib/query/samples.h"

namespace iolens {
namespace {

constexpr std::array kEvents = {"wall"_event,  "offcpu"_event, "block"_event, "aio"_event,
                                "uring"_event, "fsync"_event,  "cache"_event};
constexpr auto kAmounts = {&FileUse::waited, &FileUse::read,   &FileUse::written,
                           &FileUse::fsyncs, &FileUse::missed, &FileUse::refaulted};

using Place = std::array<std::string, 4>;    // host, file, mount and fs_dev
using Process = std::array<std::string, 2>;  // host and pid

struct Seen {
    const Dictionary& dictionary;
    RowKey key;
    const Measure& measure;
    bool chosen;

    const std::string& operator[](LabelName label) const {
        return dictionary.label(key.labels, label);
    }
    /// With --no-names there is only the mount.
    Place place() const {
        const Seen& row = *this;
        return {row["host"_label],
                row["file"_label].empty() ? row["mount"_label] : row["file"_label],
                row["mount"_label], row["fs_dev"_label]};
    }
    bool has_place() const { return !place()[1].empty(); }
    Process process() const {
        const Seen& row = *this;
        return {row["host"_label],
                row[row["dirtier_pid"_label].empty() ? "pid"_label : "dirtier_pid"_label]};
    }
};

class Counter {
  public:
    Counter(const Profile& profile, const std::vector<Condition>& where)
        : profile_(profile), where_(where) {}

    void count(FileView& view) {
        add_transfers(view);
        add_waits();
        for_each("fsync"_table, [&](const Seen& row) {
            add(row, &FileUse::fsyncs, row.measure.count);
            if (row.chosen && row["seen"_label] == "sleeps" && row["fs"_label] != "xfs" &&
                row["fs"_label] != "btrfs" && row["fs"_label] != "overlay")
                uncounted_.insert(row["fs"_label]);
        });
        for_each("cache"_table, [&](const Seen& row) {
            add(row, &FileUse::missed, row.measure.sum);
            if (row["refault"_label] == "yes") add(row, &FileUse::refaulted, row.measure.sum);
        });
        if (!uncounted_.empty())
            view.caveats.push_back(
                fmt::format("Without function hooks, fsyncs are not counted on {}",
                            fmt::join(uncounted_, ", ")));
        view.samples = samples_;
        list(view);
    }

  private:
    void for_each(TableName name, const std::function<void(const Seen&)>& take) {
        const Table* table = profile_.find(name);
        if (!table) return;
        std::vector<Condition> where = conditions_on(*table, where_);
        // A sleep's device is only that of the interrupt that ended it.
        if (name == "wall"_table)
            std::erase_if(where, [](const Condition& one) { return one.label == "device"_label; });
        takes_all_conditions_ = where.size() == where_.size();
        RowFilter filter(profile_.dictionary, where);
        for (const auto& [key, measure] : table->samples)
            take({profile_.dictionary, key, measure, filter(key)});
    }

    void add(const Seen& row, uint64_t FileUse::* amount, uint64_t value) {
        if (!row.chosen || !row.has_place() || !value) return;
        uses_[{row.place(), row.process()}].*amount += value;
        samples_ += row.measure.samples;
        if (takes_all_conditions_) found_.insert(row.place());
        std::string& name = names_[row.process()];
        if (const std::string& title = row["title"_label]; title.find(' ') != std::string::npos)
            name = title;
        else if (name.empty())
            name = row[row["dirtier"_label].empty() ? "comm"_label : "dirtier"_label];
    }

    /// Of stacked devices, the one that the file system is on counts: a mirror writes twice.
    void add_transfers(FileView& view) {
        std::map<Place, std::string> levels;
        uint64_t all = 0, nameless = 0;
        for_each("block"_table, [&](const Seen& row) {
            if (!row.chosen) return;
            std::string& level = levels[row.place()];
            level = std::max(level, row["level"_label]);
        });
        for_each("block"_table, [&](const Seen& row) {
            const bool reads = row["op"_label] == "read";
            if (!reads && row["op"_label] != "write") return;
            if (row.chosen && row["level"_label] == levels[row.place()]) {
                add(row, reads ? &FileUse::read : &FileUse::written, row.measure.bytes);
                all += row.measure.bytes;
                nameless += row.has_place() ? 0 : row.measure.bytes;
            }
        });
        if (nameless * 20 > all)
            view.caveats.push_back(fmt::format(
                "{} of I/O is for no file that is known, such as swap and compressed extents",
                format_bytes(static_cast<double>(nameless))));
    }

    /// A wait for completions is for all that are in flight, so a process's files share it.
    void add_waits() {
        static const Prefixes reaps("io_getevents$ io_pgetevents$ io_uring_enter$");
        std::map<Process, uint64_t> reaping;
        for_each(profile_.find("wall"_table) ? "wall"_table : "offcpu"_table, [&](const Seen& row) {
            if (!is_of_a_program(row.dictionary, row.key)) return;
            if (row.has_place())
                add(row, &FileUse::waited, row.measure.sum);
            else if (reaps.match(row["syscall"_label]))
                reaping[row.process()] += row.measure.sum;
        });
        for (const TableName event : {"uring"_table, "aio"_table, "block"_table}) {
            std::map<Process, uint64_t> in_flight;
            for_each(event, [&](const Seen& row) { in_flight[row.process()] += row.measure.sum; });
            for_each(event, [&](const Seen& row) {
                const auto waited = reaping.find(row.process());
                if (waited == reaping.end()) return;
                const double share =
                    static_cast<double>(waited->second) /
                    static_cast<double>(std::max(in_flight[row.process()], waited->second + 1));
                add(row, &FileUse::waited,
                    static_cast<uint64_t>(share * static_cast<double>(row.measure.sum)));
            });
            for (const auto& [process, time] : in_flight) reaping.erase(process);
        }
    }

    void list(FileView& view) {
        std::map<std::array<std::string, 4>, FileUse> files, directories, processes;
        for (const auto& [key, use] : uses_) {
            const auto& [place, process] = key;
            const auto& [host, file, mount, fs_dev] = place;
            if (!found_.contains(place)) continue;
            const auto add_to = [&](auto& rows, std::string_view name, const std::string& on,
                                    const std::string& pid) {
                const FileUse blank{host, std::string(name), on, on.empty() ? "" : fs_dev, pid};
                FileUse& row = rows.try_emplace({host, blank.name, on, blank.fs_dev + pid}, blank)
                                   .first->second;
                for (const auto amount : kAmounts) row.*amount += use.*amount;
            };
            add_to(files, file, mount, "");
            if (file != mount && !directory_of(file).empty())
                add_to(directories, directory_of(file), mount, "");
            add_to(processes, names_[process], "", process[1]);
        }
        for (const auto& [rows, into] : {std::pair(&files, &view.files),
                                         {&directories, &view.directories},
                                         {&processes, &view.processes}}) {
            std::ranges::move(*rows | std::views::values, std::back_inserter(*into));
            std::ranges::sort(*into, std::greater{}, [](const FileUse& one) {
                return std::tuple(one.waited, one.read + one.written, one.fsyncs,
                                  std::string_view(one.name));
            });
        }
    }

    const Profile& profile_;
    const std::vector<Condition>& where_;
    bool takes_all_conditions_ = false;
    std::map<std::pair<Place, Process>, FileUse> uses_;
    std::set<Place> found_;
    std::map<Process, std::string> names_;
    Names uncounted_;
    uint64_t samples_ = 0;
};

}  // namespace

std::vector<std::string> file_events() {
    return {kEvents.begin(), kEvents.end()};
}

std::vector<std::string> file_keys() {
    return {"host"_label,    "comm"_label,       "pid"_label,     "title"_label, "kind"_label,
            "file"_label,    "dir"_label,        "mount"_label,   "fs"_label,    "fs_dev"_label,
            "op"_label,      "level"_label,      "syscall"_label, "seen"_label,  "refault"_label,
            "dirtier"_label, "dirtier_pid"_label};
}

std::vector<Condition> conditions_for_path(std::string path) {
    namespace fs = std::filesystem;
    if (path == "." || path.starts_with("./") || path.starts_with("../") || path == "..")
        path = fs::current_path() / path;
    path = fs::path(path).lexically_normal();
    while (path.size() > 1 && path.ends_with('/')) path.pop_back();
    if (path == "/") return {{"file"_label, "/*"}};
    if (!path.starts_with('/') && !path.starts_with('[') && !path.starts_with('*'))
        path.insert(0, "*/");
    return {{"file"_label, path}, {"file"_label, path + "/*"}};
}

StatusOr<FileView> make_file_view(const Profile& profile, const std::vector<Condition>& where) {
    if (profile.tables.empty()) return error(Code::kNotFound, "nothing was measured in that time");
    std::vector<TableHeader> tables;
    FileView view{profile.coverage};
    for (const TableName event : kEvents) {
        const Table* table = profile.find(event);
        if (table && table->labels.contains("dir"_label)) {
            tables.push_back(*table);
            view.thinned |= table->thinned > Duration();
            if (const auto absence = describe_absence(*table, profile.coverage))
                view.caveats.push_back(*absence);
        } else if (event != "offcpu"_table && event != "aio"_table && event != "uring"_table) {
            view.not_measured.emplace_back(event);
        }
    }
    if (tables.empty())
        return error(Code::kNotFound,
                     "nothing in that profile has files: they come with the events wall, block, "
                     "fsync and cache of this release");
    RETURN_IF_ERROR(check_keys({.where = where}, tables));
    Counter(profile, where).count(view);
    return view;
}

std::vector<Report> file_stacks(const Profile& profile, ReportSpec spec) {
    spec.children = false;
    const std::vector<Condition> where = spec.where;
    std::vector<Report> reports;
    for (const auto& [event, key] :
         {std::pair(profile.find("wall"_table) ? "wall"_table : "offcpu"_table, "wait"_label),
          {"block"_table, "op"_label}}) {
        const Table* table = profile.find(event);
        if (!table) continue;
        spec.event = event;
        spec.keys = {"comm"_label, key};
        spec.where = conditions_on(*table, where);
        if (StatusOr<Report> report = make_report(profile, spec);
            report.ok() && !report->rows.empty())
            reports.push_back(*std::move(report));
    }
    return reports;
}

}  // namespace iolens
