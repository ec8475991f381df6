#include "lib/query/threads.h"

#include "lib/profile/fold.h"
#include "lib/query/layers.h"
#include "lib/query/samples.h"

namespace iolens {
namespace {

// From a drain's look at the threads to the end of its span.
constexpr Duration kDrainTime = absl::Milliseconds(250);

using ThreadKey = std::array<std::string, 4>;

/// A thread can change its name, but folded ones have nothing else.
ThreadKey key_of(const Thread& thread) {
    return {thread.host, thread.pid, thread.tid, thread.tid == kOther ? thread.comm : ""};
}

void add_blocked(const Profile& profile, const std::vector<Condition>& where, Time at,
                 ThreadView& view) {
    const Table* table = profile.find("wall.stuck"_table);
    if (!table) return;
    const Dictionary& dictionary = profile.dictionary;
    std::vector<Condition> others = where;
    if (!allows(where, "state"_label, "blocked")) return;
    std::erase_if(others, [](const Condition& one) { return one.label == "state"_label; });
    RowFilter filter(dictionary, others);

    // A wait has a row for each holder that it was seen with: take the first that reaches `at`.
    std::map<ThreadKey, std::pair<Time, BlockedThread>> found;
    for (const auto& [key, measure] : table->samples) {
        const auto label = [&](LabelName name) { return dictionary.label(key.labels, name); };
        Time since;
        if (!filter(key) ||
            !absl::ParseTime(absl::RFC3339_full, label("since"_label), &since, nullptr))
            continue;
        const Time last_seen = since + absl::Nanoseconds(measure.max);
        if (since > at || last_seen < at - kDrainTime) continue;
        const BlockedThread one{thread_of(dictionary, key.labels),
                                label("wait"_label),
                                label("syscall"_label),
                                label("file"_label),
                                label("mount"_label),
                                label("holder"_label),
                                label("holder_tid"_label),
                                since,
                                at - since,
                                telling_frames(dictionary, key.stack)};
        ThreadKey thread = key_of(one);
        if (one.tid == kOther) thread.back() += one.wait + label("since"_label);
        const auto [known, fresh] = found.try_emplace(thread, last_seen, one);
        const auto distance = [&](Time seen) { return absl::AbsDuration(seen - at); };
        if (distance(last_seen) < distance(known->second.first)) known->second = {last_seen, one};
    }
    for (auto& [key, seen] : found) view.blocked.push_back(std::move(seen.second));
}

Status add_times(const Profile& profile, const std::vector<Condition>& where, ThreadView& view) {
    ASSIGN_OR_RETURN(const Samples samples,
                     select_samples(profile, ReportSpec::flat("wall"_table, where,
                                                              {"state"_label, "tid"_label})));
    const Dictionary& dictionary = profile.dictionary;
    std::map<ThreadKey, std::pair<uint64_t, ThreadTime>> threads;
    for (const Samples::Row& row : samples.rows) {
        const Thread thread = thread_of(dictionary, row.key.labels);
        auto& [heaviest, time] = threads[key_of(thread)];
        const uint64_t sum = row.measure->sum;
        const std::string& state = dictionary.label(row.key.labels, "state"_label);
        time.states[state] += sum;
        if (state == "idle" && !ReportSpec{.where = where}.asks_for_idle_time()) {
            view.idle += sum;
            continue;
        }
        time.waits[dictionary.label(row.key.labels, "wait"_label)] += sum;
        time.busy += sum;
        const std::string title = time.title;
        if (sum > heaviest) static_cast<Thread&>(time) = thread;
        if (time.title.empty()) time.title = title.empty() ? thread.title : title;
        heaviest = std::max(heaviest, sum);
    }
    for (auto& [key, entry] : threads) {
        entry.second.covered = profile.coverage.per_host(samples.table.covered);
        if (entry.second.busy) view.threads.push_back(std::move(entry.second));
    }
    for (const auto& [cause, count] : samples.table.losses) view.losses[cause] += count;
    if (const auto absence = describe_absence(samples.table, profile.coverage))
        view.caveats.push_back(*absence);
    return {};
}

}  // namespace

Thread thread_of(const Dictionary& dictionary, LabelSetId labels) {
    const auto label = [&](LabelName name) { return dictionary.label(labels, name); };
    return {label("host"_label), label("comm"_label),  label("pid"_label),
            label("tid"_label),  label("title"_label), label("cgroup"_label)};
}

std::vector<std::string> thread_events() {
    return {"wall"_event};
}

StatusOr<ThreadView> make_thread_view(std::span<const Profile> hosts,
                                      const std::vector<Condition>& where, std::optional<Time> at) {
    ThreadView view{.filtered = !where.empty()};
    for (const Profile& profile : hosts) {
        view.coverage.merge(profile.coverage);
        if (profile.coverage.spans.empty()) continue;
        if (!profile.find("wall"_table)) {
            view.caveats.push_back(
                fmt::format("wall was off on {}", fmt::join(profile.coverage.host_names(), ", ")));
            continue;
        }
        const Time end =
            std::min(at.value_or(absl::InfiniteFuture()), profile.coverage.extent().end);
        view.at = std::max(view.at, end);
        RETURN_IF_ERROR(add_times(profile, where, view));
        add_blocked(profile, where, end, view);
    }
    if (view.at == absl::InfinitePast())
        return error(
            Code::kNotFound,
            "nothing was measured of wall in that time; iolens status shows which events are on");
    if (view.losses.contains("folded"))
        view.caveats.emplace_back("Some threads are folded into [other], and match no tid");
    std::ranges::sort(view.blocked, {}, [](const BlockedThread& one) {
        return std::tie(one.since, one.host, one.tid);
    });
    std::ranges::sort(view.threads, std::greater{},
                      [](const ThreadTime& one) { return std::tie(one.busy, one.host, one.tid); });
    return view;
}

}  // namespace iolens
