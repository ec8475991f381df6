#include "daemon/export/shipper.h"

namespace iolens {
namespace {

constexpr Duration kPatience = absl::Seconds(30);
constexpr Duration kSlow = absl::Seconds(5);
constexpr Duration kFirstPause = absl::Seconds(1);
constexpr Duration kLongestPause = absl::Seconds(30);
// Every host's minute ends at the same moment.
constexpr int kSpreadMilliseconds = 10'000;
constexpr size_t kBatchBytes = 8 << 20;

}  // namespace

Shipper::Shipper(FleetOptions options, std::string host, History& history)
    : options_(std::move(options)),
      host_(std::move(host)),
      history_(history),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

void Shipper::catch_up() {
    const std::scoped_lock lock(mutex_);
    asked_ = true;
    woken_.notify_all();
}

ShippingState Shipper::state() const {
    const std::scoped_lock lock(mutex_);
    ShippingState state = state_;
    if (const Duration waited = monotonic_time() - busy_since_; waited > kSlow)
        state.health = error(Code::kDeadlineExceeded, "{} has not answered for {}",
                             options_.address.url, format_duration(waited));
    return state;
}

void Shipper::set_busy_since(Duration time) {
    const std::scoped_lock lock(mutex_);
    busy_since_ = time;
}

void Shipper::pause(const std::stop_token& stop, Duration length, bool until_asked) {
    std::unique_lock lock(mutex_);
    woken_.wait_for(lock, stop, absl::ToChronoNanoseconds(length),
                    [&] { return until_asked && std::exchange(asked_, false); });
}

void Shipper::run(const std::stop_token& stop) {
    for (Duration retry = kFirstPause; !stop.stop_requested();) {
        const Status result = ship_backlog(stop);
        if (stop.stop_requested()) return;
        std::unique_lock lock(mutex_);
        busy_since_ = absl::InfiniteDuration();
        const Status before = std::exchange(state_.health, result);
        lock.unlock();

        if (result.ok()) {
            if (!before.ok()) spdlog::info("profiles are being shipped again");
            retry = kFirstPause;
            pause(stop, absl::Hours(1), true);
            continue;
        }
        if (before.code() != result.code())
            spdlog::error("profiles are not being shipped: {}", message(result));
        shipment_ = {};
        known_hosts_.clear();
        pause(stop, std::exchange(retry, std::min(2 * retry, kLongestPause)));
    }
}

/// Ten minutes stand in for minutes that have expired, unless any of those was shipped.
bool Shipper::is_shipped(const Entry& entry) const {
    const auto next = shipped_.lower_bound(entry.span.start);
    return next != shipped_.end() &&
           (*next == entry.span.start || (entry.tier > 1 && *next < entry.span.end));
}

void Shipper::note_progress(const std::vector<Entry>& roll_ups) {
    const std::scoped_lock lock(mutex_);
    state_.backlog = 0;
    for (const Entry& entry : roll_ups)
        if (!is_shipped(entry))
            ++state_.backlog;
        else if (state_.backlog == 0)
            state_.shipped_until = entry.span.end;
}

Status Shipper::ship_backlog(const std::stop_token& stop) {
    const StatusOr<std::vector<Entry>> roll_ups = history_.roll_ups();
    RETURN_IF_ERROR(in_context("the history cannot be read", roll_ups.status()));
    Time oldest = wall_time();
    for (const Entry& entry : *roll_ups) oldest = std::min(oldest, entry.span.start);
    shipped_.erase(shipped_.begin(), shipped_.lower_bound(oldest));
    note_progress(*roll_ups);
    const bool in_step = !known_hosts_.empty();
    if (in_step && state().backlog == 0) return {};
    if (in_step)
        pause(stop, absl::Milliseconds(std::hash<std::string>()(host_) % kSpreadMilliseconds));

    // Made anew each time, so that the credentials can change.
    ASSIGN_OR_RETURN(const ClickHouse server, ClickHouse::create(options_.address, kPatience));
    const std::stop_callback cancel(stop, [&] { server.cancel(); });
    const auto begin_call = [&] {
        set_busy_since(monotonic_time());
        return stop.stop_requested() ? absl::CancelledError() : Status();
    };
    const auto ask_about = [&](const std::string& host) -> Status {
        if (known_hosts_.contains(host)) return {};
        RETURN_IF_ERROR(begin_call());
        ASSIGN_OR_RETURN(std::set<Time> starts, shipped_starts(server, host, oldest));
        shipped_.merge(starts);
        known_hosts_.insert(host);
        return {};
    };
    if (known_hosts_.empty()) shipped_.clear();
    RETURN_IF_ERROR(ask_about(host_));

    std::vector<Time> batch;
    for (const Entry& entry : *roll_ups) {
        if (!is_shipped(entry)) {
            set_busy_since(absl::InfiniteDuration());  // a slow disk is not the server's fault
            ASSIGN_OR_RETURN(const Profile profile, history_.profile_of(entry));
            // One that is damaged, or has just expired, is a gap.
            if (!profile.coverage.hosts.empty()) {
                RETURN_IF_ERROR(
                    ask_about(profile.coverage.hosts.begin()->name));  // perhaps a former name
                if (!is_shipped(entry)) shipment_.add(profile, options_.labels);
            }
            batch.push_back(entry.span.start);
        }
        if (shipment_.bytes() < kBatchBytes && &entry != &roll_ups->back()) continue;
        RETURN_IF_ERROR(begin_call());
        RETURN_IF_ERROR(shipment_.send(server));
        for (const Time start : std::exchange(batch, {})) shipped_.insert(start);
        note_progress(*roll_ups);
    }
    return {};
}

}  // namespace iolens
