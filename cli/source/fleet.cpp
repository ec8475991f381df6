#include "cli/source/fleet.h"

#include "lib/fleet/schema.h"

namespace iolens {
namespace {

constexpr Duration kPatienceForFleet = absl::Minutes(2);
constexpr Duration kTimeToShip = absl::Seconds(20);

Span span_of(TimeRange range) {
    const auto [start, end] = range.resolve(wall_time());
    return {start, end};
}

}  // namespace

StatusOr<Fleet> Fleet::create(const FleetAddress& address) {
    ASSIGN_OR_RETURN(ClickHouse server, ClickHouse::create(address, kPatienceForFleet));
    return Fleet(std::move(server));
}

StatusOr<Profile> Fleet::query(const Selection& selection, TimeRange range) const {
    ASSIGN_OR_RETURN(std::vector<Profile> profiles, query_steps(selection, range, 1));
    return std::move(profiles.front());
}

StatusOr<std::vector<Profile>> Fleet::query_steps(const Selection& selection, TimeRange range,
                                                  uint32_t steps) const {
    return ask({selection, span_of(range), steps});
}

StatusOr<std::vector<Profile>> Fleet::query_each(const Selection& selection,
                                                 TimeRange range) const {
    return ask({.selection = selection, .span = span_of(range), .by_host = true});
}

StatusOr<std::vector<Profile>> Fleet::ask(FleetQuery query) const {
    ASSIGN_OR_RETURN(query.static_labels, find_static_labels(server_, query.selection, query.span));
    return query_fleet(server_, query);
}

StatusOr<std::vector<Condition>> Fleet::on_hosts(const std::vector<Condition>& where,
                                                 TimeRange range) const {
    ASSIGN_OR_RETURN(const Names labels,
                     find_static_labels(server_, {.where = where}, span_of(range)));
    return iolens::on_hosts(where, labels);
}

Status Fleet::watch(const Selection& selection, const std::function<void(std::string_view)>& note,
                    const TakeProfile& take) const {
    constexpr Duration kMinute = absl::Minutes(1);
    Time end =
        absl::UnixEpoch() + absl::Floor(wall_time() - kTimeToShip - absl::UnixEpoch(), kMinute);
    for (bool answered = false;; answered = true) {
        absl::SleepFor(end + kTimeToShip - wall_time());
        StatusOr<Profile> minute =
            query(selection, {absl::ToUnixNanos(end - kMinute), absl::ToUnixNanos(end)});
        if (minute.ok()) {
            RETURN_IF_ERROR(take(*std::move(minute)));
        } else if (minute.status().code() == Code::kNotFound) {
            note(fmt::format("until {}: {}", format_time(end), message(minute.status())));
        } else if (!answered || minute.status().code() != Code::kUnavailable) {
            return minute.status();
        } else {
            note(message(minute.status()));
            absl::SleepFor(kTimeToShip);
            continue;
        }
        end += kMinute;
    }
}

StatusOr<std::vector<FleetHost>> Fleet::hosts() const {
    return list_fleet(server_, wall_time() - absl::Hours(24));
}

}  // namespace iolens
