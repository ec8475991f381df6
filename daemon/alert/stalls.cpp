#include "daemon/alert/stalls.h"

#include "lib/query/prefixes.h"
#include "lib/query/samples.h"
#include "lib/query/wait_reason.h"

namespace iolens {
namespace {

constexpr Duration kHang = absl::Seconds(3);
// After that, it is how things are.
constexpr Duration kOldestBaseline = absl::Hours(1);

// Programs wait for these on purpose, or for each other as a matter of course.
const Prefixes kOrdinary(
    "pipe$ socket$ terminal$ child$ stopped$ cpu$ running$ timer$ condition$ dirty-limit$ "
    "unsampled$");

bool is_stall(const Finding& finding, Span interval) {
    if (finding.wait.empty() || kOrdinary.match(finding.wait) || finding.cause == "stuck-io" ||
        finding.cause == "cpu-saturated")
        return false;
    // A standby waits for its leader's lock for ever.
    if (finding.wait == "file-lock" && finding.since &&
        *finding.since < interval.start - kOldestBaseline)
        return false;
    static const Prefixes of_its_own_load(
        "tag-exhaustion writeback-throttled journal-wait sync-wait cache-miss blocking-submit "
        "lock-contention inode-lock user-lock memory-reclaim");
    if (finding.longest >= kHang)
        return finding.is_imposed || !finding.of_a_pattern || finding.wait.ends_with("lock");
    return finding.is_sudden &&
           (finding.is_imposed || !(of_its_own_load.match(finding.cause) ||
                                    (finding.cause == "blocked" && is_for_a_disk(finding.wait))));
}

/// Most intervals need no closer look.
bool anyone_waits(const Profile& interval, const Table& wall) {
    uint64_t time = 0;
    for (const auto& [key, measure] : wall.samples) {
        const auto label = [&](LabelName name) -> auto& {
            return interval.dictionary.label(key.labels, name);
        };
        if (label("state"_label) != "idle" && !kOrdinary.match(label("wait"_label)) &&
            is_of_a_program(interval.dictionary, key))
            time += measure.sum;
    }
    return absl::Nanoseconds(time) >= std::min(wall.covered / 4, kHang);
}

}  // namespace

Stalls StallFinder::observe(const Profile& interval) {
    const Table* wall = interval.find("wall"_table);
    if (!wall) return {};
    const Span span = interval.coverage.extent();
    Stalls stalls;
    const Profile* baseline = calm_ ? calm_.get() : last_.get();
    if (anyone_waits(interval, *wall))
        for (Finding& finding : diagnose({&interval, 1}, {baseline, baseline ? 1U : 0U}, {})
                                    .value_or(Diagnosis())
                                    .findings)
            if (is_stall(finding, span))
                stalls.try_emplace({finding.wait, finding.mount}, std::move(finding));

    // A hang needs no baseline, and must not keep later processes from getting one.
    const bool compared = std::ranges::any_of(
        stalls, [](const auto& one) { return !one.second.ongoing.value_or(false); });
    if (compared && baseline && span.start - baseline->coverage.extent().end < kOldestBaseline) {
        if (calm_) last_.reset();
        return stalls;
    }
    const auto kept = std::make_shared<Profile>();
    merge_selected(*kept, interval, {{"block"_table, "wall"_table}});
    if (last_) calm_ = last_;
    last_ = kept;
    return stalls;
}

}  // namespace iolens
