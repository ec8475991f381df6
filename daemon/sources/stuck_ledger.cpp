#include "daemon/sources/stuck_ledger.h"

namespace iolens {

void StuckLedger::add_rows(const DiskScan& scan, Duration now, Harvest& harvest) {
    const Time boot = wall_time() - monotonic_time();
    const auto nanoseconds_since = [&](Duration then) -> uint64_t {
        return absl::ToInt64Nanoseconds(now - then);
    };
    const std::map<uint64_t, Request> before = std::exchange(known_, {});
    by_kind_.clear();
    for (const abi::ticket& ticket : scan.stuck) {
        const Duration started = absl::Nanoseconds(ticket.started);
        const auto seen = before.find(ticket.mark);
        const bool fresh = seen == before.end();
        Request request =
            fresh ? Request{++numbered_, boot + started, started, started} : seen->second;

        abi::sample_row row{.series = ticket.series, .origin = ticket.origin, .taken = fresh};
        row.series.table = abi::BLOCK_STUCK;
        row.series.detail |= by_kind_.size() << abi::BLOCK_KIND_SHIFT;
        row.measure = {.count = fresh,
                       .sum = nanoseconds_since(request.seen_at),
                       .max = nanoseconds_since(request.started),
                       .bytes = fresh ? ticket.bytes : 0};
        harvest.samples.push_back(row);

        request.seen_at = now;
        by_kind_.push_back(known_[ticket.mark] = request);
    }
    harvest.losses.count[abi::BLOCK_STUCK][abi::LOSS_SAMPLES_FULL] +=
        scan.unlisted - std::min(scan.unlisted, unlisted_);
    unlisted_ = scan.unlisted;
}

void StuckLedger::describe(uint32_t kind, RowLabels& labels) const {
    labels.emplace_back("request"_label, std::to_string(by_kind_[kind].number));
    labels.emplace_back("since"_label, format_rfc3339(by_kind_[kind].since));
}

}  // namespace iolens
