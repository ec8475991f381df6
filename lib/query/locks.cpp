#include "lib/query/locks.h"

#include "lib/query/layers.h"

namespace iolens {
namespace {

/// Scales the parts' estimates to add up to `total`. If there is room, none shrinks below what its
/// samples prove, which is `seen`.
void fit(const std::vector<Measure*>& parts, uint64_t Measure::* estimate, uint64_t Measure::* seen,
         uint64_t total) {
    uint64_t estimated = 0, proven = 0;
    for (const Measure* part : parts) {
        estimated += part->*estimate;
        proven += std::min(part->*seen, part->*estimate);
    }
    if (estimated == 0) return;
    const bool keeps_proven = proven <= total && total < estimated;
    if (!keeps_proven) proven = 0;
    const double scale =
        static_cast<double>(total - proven) / static_cast<double>(estimated - proven);
    for (Measure* part : parts) {
        const uint64_t kept = keeps_proven ? std::min(part->*seen, part->*estimate) : 0;
        part->*estimate = kept + std::llround(static_cast<double>(part->*estimate - kept) * scale);
    }
}

/// The count and time of each type are exact, so its samples need only say how they divide.
void fit_to_totals(const Report& types, std::vector<ReportRow>& rows) {
    constexpr size_t kType = 3;
    std::map<std::vector<std::string>, std::vector<Measure*>> by_type;
    for (ReportRow& row : rows) by_type[{row.keys[0], row.keys[kType]}].push_back(&row.self);
    for (const ReportRow& total : types.rows) {
        const std::vector<Measure*>& parts = by_type[total.keys];
        fit(parts, &Measure::count, &Measure::samples, total.self.count);
        fit(parts, &Measure::sum, &Measure::max, total.self.sum);
    }
}

Status add_event(const Profile& profile, const std::string& event,
                 const std::vector<Condition>& where, LockView& view) {
    ASSIGN_OR_RETURN(
        Report types,
        make_report(profile, ReportSpec::flat(event, where, {"host"_label, "type"_label})));
    std::vector<std::string> keys = {"host"_label, "lock"_label, "class"_label, "type"_label,
                                     "caller"_label};
    if (types.table.labels.contains("holder"_label)) keys.emplace_back("holder"_label);
    ASSIGN_OR_RETURN(Report samples, make_report(profile, ReportSpec::flat(event, where, keys)));
    if (types.from_totals) fit_to_totals(types, samples.rows);

    std::map<std::vector<std::string>, LockRow> rows;
    std::map<std::pair<std::string, std::string>, double> class_rates;
    for (ReportRow& sample : samples.rows) {
        std::vector<std::string>& values = sample.keys;
        values.resize(6);
        LockRow& row =
            rows.try_emplace({values.begin(), values.end() - 1},
                             LockRow{event, values[0], values[1], values[2], values[3], values[4]})
                .first->second;
        if (row.holder.empty()) row.holder = values[5];
        row.waits.merge(sample.self);
        row.waits.max = std::max(row.waits.max, static_cast<uint64_t>(row.waits.mean()));
        class_rates[{row.host, row.lock_class}] +=
            static_cast<double>(sample.self.sum) / types.seconds_of(row.host);
    }
    for (auto& [key, row] : rows) {
        row.class_rate = class_rates[{row.host, row.lock_class}];
        view.rows.push_back(std::move(row));
    }
    view.types.push_back(std::move(types));
    return {};
}

std::vector<Spinning> find_spinning(const Profile& profile, const Table& cpu,
                                    const std::vector<Condition>& where) {
    const Dictionary& dictionary = profile.dictionary;
    RowFilter filter(dictionary, conditions_on(cpu, where));
    std::map<std::string, Measure> by_caller;
    double total = 0;
    for (const auto& [key, measure] : cpu.samples) {
        total += static_cast<double>(measure.sum);
        if (filter(key) && is_in_lock_slow_path(dictionary, key.stack))
            by_caller[lock_caller(dictionary, key.stack)].merge(measure);
    }
    std::vector<Spinning> spinning;
    spinning.reserve(by_caller.size());
    for (const auto& [caller, measure] : by_caller)
        spinning.push_back({caller, static_cast<double>(measure.sum) / total, measure.samples});
    std::ranges::sort(spinning, std::greater{}, &Spinning::share);
    return spinning;
}

}  // namespace

void LockBaselines::apply(LockView& view) const {
    for (LockRow& row : view.rows)
        if (ready && row.host == host && row.event == "lock"_table)
            row.baseline = by_class.contains(row.lock_class) ? by_class.at(row.lock_class) : 0;
}

Selection lock_selection() {
    return {.events = {"lock"_table, "futex"_table, "cpu"_table}};
}

StatusOr<LockView> make_lock_view(const Profile& profile, const std::string& event,
                                  const std::vector<Condition>& where) {
    if (profile.coverage.hosts.empty() && profile.find("lock"_table))
        return error(Code::kInvalidArgument,
                     "this file does not name its locks' holders or its time: use iolens report");
    LockView view;
    Status refusal;
    for (const std::string name : {"lock"_table, "futex"_table}) {
        if (!event.empty() && name != event) continue;
        if (profile.find(name))
            refusal.Update(add_event(profile, name, where, view));
        else
            view.not_measured.push_back(name);
    }
    if (view.types.empty()) {
        RETURN_IF_ERROR(refusal);
        return error(
            Code::kNotFound,
            "nothing was measured of {} in that time; iolens status shows which events are on",
            fmt::join(view.not_measured, " or "));
    }
    std::ranges::sort(view.rows, std::greater{}, [](const LockRow& row) {
        return std::tie(row.waits.sum, row.lock, row.caller);
    });
    if (event == "futex"_table) return view;
    if (const Table* cpu = profile.find("cpu"_table))
        view.spinning = find_spinning(profile, *cpu, where);
    else
        view.not_measured.emplace_back("cpu"_table);
    return view;
}

std::vector<Report> lock_stacks(const Profile& profile, ReportSpec spec, const Names& locks) {
    spec.children = false;
    for (const std::string& lock : locks) spec.where.push_back({"lock"_label, lock});

    const std::pair<TableName, std::vector<std::string>> kinds[] = {
        {"lock"_table, {"comm"_label, "type"_label}},
        {"futex"_table, {"comm"_label, "pid"_label}},
        {"lock.holder"_table, {"comm"_label, "pid"_label, "state"_label}}};
    std::vector<Report> reports;
    for (const auto& [event, keys] : kinds) {
        spec.event = event;
        spec.keys = keys;
        // A condition on the waiters, such as comm, says nothing of whom they waited for.
        if (spec.event == "lock.holder"_table)
            std::erase_if(spec.where, [](const Condition& one) {
                return one.label != "lock"_label && one.label != "host"_label;
            });
        if (StatusOr<Report> report = make_report(profile, spec);
            report.ok() && !report->rows.empty())
            reports.push_back(*std::move(report));
    }
    return reports;
}

Holding main_holding(const Profile& profile, const std::vector<Condition>& where) {
    Holding holding;
    if (const auto waits =
            make_report(profile, ReportSpec::flat("lock"_table, where, {"holder"_label}));
        waits.ok())
        for (const ReportRow& row : waits->rows)
            if (holding.comm.empty()) holding.comm = row.keys.front();

    const Table* table = profile.find("lock.holder"_table);
    if (!table) return holding;
    const Dictionary& dictionary = profile.dictionary;
    RowFilter filter(dictionary, where);
    // A running holder's time is spread over many stacks, so first find the task and its state.
    struct Activity {
        uint64_t time = 0;
        std::pair<uint64_t, StackId> heaviest;
    };
    std::map<std::pair<std::string, std::string>, Activity> activities;
    for (const auto& [key, measure] : table->samples) {
        if (!filter(key)) continue;
        Activity& activity = activities[{dictionary.label(key.labels, "comm"_label),
                                         dictionary.label(key.labels, "state"_label)}];
        activity.time += measure.sum;
        activity.heaviest = std::max(activity.heaviest, {measure.sum, key.stack});
    }
    const auto most = std::ranges::max_element(activities, {},
                                               [](const auto& entry) { return entry.second.time; });
    return most == activities.end()
               ? holding
               : Holding{most->first.first, most->first.second, most->second.heaviest.second};
}

}  // namespace iolens
