#include "lib/query/slow.h"

#include <absl/strings/numbers.h>

#include "lib/base/text.h"
#include "lib/profile/slowest.h"
#include "lib/query/layers.h"

namespace iolens {
namespace {

struct Row {
    std::string_view event;
    Span span;
    RowKey key;
    const Measure* measure;
    std::optional<RowKey> sleep;  // that waited for it
    bool absorbed = false;
};

class Lister {
  public:
    explicit Lister(const Dictionary& dictionary) : dictionary_(dictionary) {}

    void add(const Table& table) {
        for (const auto& [key, measure] : table.samples)
            if (Time start;
                absl::ParseTime(absl::RFC3339_full, label(key, "start"_label), &start, nullptr))
                rows_.push_back(
                    {table.event, {start, start + absl::Nanoseconds(measure.max)}, key, &measure});
    }

    void absorb_sleeps() {
        std::ranges::sort(rows_, {}, [](const Row& row) { return row.span.end; });
        for (Row& call : rows_) {
            if (call.event == "wall"_event) continue;
            const bool request = call.event == "block"_event;
            const Time from = request ? call.span.end : call.span.start;
            std::vector<Row*> sleeps;
            for (auto row = std::ranges::lower_bound(rows_, from - kSkew, {},
                                                     [](const Row& one) { return one.span.end; });
                 row != rows_.end() &&
                 row->span.end <= call.span.end + kSkew + call.span.length() / 10;
                 ++row)
                if (row->event == "wall"_event &&
                    label(row->key, "host"_label) == label(call.key, "host"_label) &&
                    (request ? waits_for_request(*row, call) : is_inside(*row, call)))
                    sleeps.push_back(&*row);
            if (request && sleeps.size() != 1) continue;
            for (Row* sleep : sleeps) sleep->absorbed = true;
            if (request) call.sleep = sleeps.front()->key;
        }
    }

    std::vector<Operation> slowest(const std::vector<Condition>& where, size_t most) {
        std::ranges::sort(rows_, std::greater{},
                          [](const Row& row) { return std::pair(row.span.length(), row.key); });
        std::map<std::string, std::vector<Condition>> by_label;
        for (const Condition& condition : where) by_label[condition.label].push_back(condition);
        std::vector<RowFilter> filters;
        filters.reserve(by_label.size());
        for (const auto& [name, conditions] : by_label)
            filters.emplace_back(dictionary_, conditions);
        std::vector<Operation> operations;
        for (const Row& row : rows_) {
            const auto passes = [&](RowFilter& filter) {
                return filter(row.key) || (row.sleep && filter(*row.sleep));
            };
            if (!row.absorbed && operations.size() < most && std::ranges::all_of(filters, passes))
                operations.push_back(describe(row));
        }
        return operations;
    }

  private:
    // Between the clocks of two drains.
    static constexpr Duration kSkew = absl::Microseconds(50);

    const std::string& label(RowKey key, LabelName name) const {
        return dictionary_.label(key.labels, name);
    }

    bool is_inside(const Row& sleep, const Row& call) const {
        return label(sleep.key, "tid"_label) == label(call.key, "tid"_label) &&
               sleep.span.start >= call.span.start - kSkew &&
               sleep.span.end <= call.span.end + kSkew;
    }

    /// They begin and end together, and nothing says that they are of different threads or files.
    bool waits_for_request(const Row& sleep, const Row& request) const {
        const auto agree = [&](LabelName name) {
            return !label(sleep.key, name).empty() &&
                   label(sleep.key, name) == label(request.key, name);
        };
        const auto differ = [&](LabelName name) {
            return !label(sleep.key, name).empty() && !label(request.key, name).empty() &&
                   !agree(name);
        };
        static const Prefixes for_requests(
            "direct-io$ cache-miss$ writeback$ flush$ device$ swap$");
        return for_requests.match(label(sleep.key, "wait"_label)) &&
               absl::AbsDuration(sleep.span.start - request.span.start) <=
                   kSkew + request.span.length() / 10 &&
               !differ("tid"_label) && !differ("file"_label) &&
               (agree("tid"_label) || agree("file"_label) || agree("device"_label) ||
                label(sleep.key, "syscall"_label).ends_with("getevents"));
    }

    Operation describe(const Row& row) const {
        const auto either = [&](LabelName name) {
            const std::string& own = label(row.key, name);
            return own.empty() && row.sleep ? label(*row.sleep, name) : own;
        };
        const RowKey of_thread = row.key.stack == StackId{} ? row.sleep.value_or(row.key) : row.key;
        Operation operation{thread_of(dictionary_, of_thread.labels),
                            std::string(row.event),
                            label(row.key, row.event == "wall"_event ? "wait"_label : "op"_label),
                            either("syscall"_label),
                            row.span.start,
                            row.span.length(),
                            either("file"_label),
                            either("mount"_label),
                            either("device"_label),
                            std::nullopt,
                            row.measure->bytes,
                            row.measure->errors > 0,
                            telling_frames(dictionary_, of_thread.stack)};
        // A request whose file is not known has an offset into the device.
        const bool borrows_file = row.sleep && label(row.key, "file"_label) != operation.file;
        if (uint64_t offset = 0;
            absl::SimpleAtoi(label(borrows_file ? *row.sleep : row.key, "offset"_label), &offset))
            operation.offset = offset;
        return operation;
    }

    const Dictionary& dictionary_;
    std::vector<Row> rows_;
};

/// What has not ended may be slower than all that has.
void note_unended(const Profile& profile, const std::vector<Condition>& where, SlowView& view) {
    for (const auto& [name, what] :
         {std::pair("block.stuck"_table, "A request was in flight for at least {}: iolens latency"),
          {"wall.stuck"_table, "A thread was blocked for at least {}: iolens threads"}}) {
        const Table* table = profile.find(name);
        if (!table) continue;
        RowFilter filter(profile.dictionary, where);
        Duration longest;
        for (const auto& [key, measure] : table->samples)
            if (filter(key) && profile.dictionary.label(key.labels, "kind"_label) != "kernel")
                longest = std::max(longest, absl::Nanoseconds(measure.max));
        if (longest > (view.operations.empty() ? Duration() : view.operations.front().duration))
            view.caveats.push_back(fmt::format(fmt::runtime(what), format_duration(longest)) +
                                   " shows what had not ended");
    }
}

void note_unseen_fsyncs(const Profile& profile, SlowView& view) {
    const Table* calls = profile.find("fsync"_table);
    if (!calls) return;
    Names mounts;
    for (const auto& [key, measure] : calls->samples)
        if (profile.dictionary.label(key.labels, "seen"_label) == "sleeps")
            mounts.insert(profile.dictionary.label(key.labels, "mount"_label));
    if (!mounts.empty())
        view.caveats.push_back(
            fmt::format("Of fsyncs on {}, only the waits can be seen, as the event wall",
                        fmt::join(mounts | std::views::take(5), ", ")));
}

}  // namespace

std::vector<std::string> slow_events() {
    return {"block"_event, "fsync"_event, "wall"_event};
}

std::vector<std::string> slow_tables(const std::vector<std::string>& events) {
    std::vector<std::string> tables;
    for (const schema::Table& table : schema::kTables)
        if ((table.of_slowest || table.name.ends_with(".stuck") || table.name == "fsync"_table) &&
            std::ranges::count(events, table.event))
            tables.emplace_back(table.name);
    return tables;
}

StatusOr<SlowView> make_slow_view(const Profile& profile, const std::vector<std::string>& events,
                                  const std::vector<Condition>& where, size_t most) {
    SlowView view{profile.coverage, {}, events};
    Lister lister(profile.dictionary);
    std::vector<TableHeader> tables;
    for (const Table& table : profile.tables) {
        if (!lists_slowest(table) || !std::erase(view.not_measured, table.event)) continue;
        tables.push_back(table);
        lister.add(table);
        if (const auto absence = describe_absence(table, profile.coverage))
            view.caveats.push_back(*absence);
    }
    if (tables.empty())
        return error(Code::kNotFound,
                     "no slow operations were kept of that time: they come with the events {} of "
                     "this release",
                     fmt::join(events, ", "));
    RETURN_IF_ERROR(check_keys({.where = where}, tables));
    lister.absorb_sleeps();
    view.operations = lister.slowest(where, most);
    if (!where.empty() || most > kSlowestKept)
        view.caveats.push_back(fmt::format(
            "Only the {} slowest of each event are sure to be kept, so others may be missing",
            kSlowestKept));
    note_unended(profile, where, view);
    if (std::ranges::count(events, "fsync"_event)) note_unseen_fsyncs(profile, view);
    return view;
}

}  // namespace iolens
