#include "daemon/export/receiver.h"

#include <deque>

#include "lib/base/json.h"
#include "lib/http/client.h"

namespace iolens {
namespace {

using Json = nlohmann::ordered_json;

constexpr Duration kFirstRetry = absl::Milliseconds(250);
constexpr Duration kLongestRetry = absl::Seconds(30);
constexpr Duration kResend = absl::Seconds(30);
// Alertmanager resolves an alert by itself at its end, which is what should happen if we die.
constexpr Duration kLease = absl::Minutes(5);

Json alertmanager_json(const Alert& alert) {
    Json labels{{"alertname", alert.rule()}, {"host", alert.host()}, {"event", alert.event()}};
    for (const v1::Label& label : alert.labels()) labels[label.name()] = label.value();
    Json annotations{{"summary", alert.summary()}, {"command", alert.command()}};
    if (!alert.lock().empty()) annotations["lock"] = alert.lock();
    if (!alert.holder().empty()) annotations["holder"] = alert.holder();
    if (!alert.stacks().empty())
        annotations["stack"] = fmt::to_string(fmt::join(alert.stacks(0).frames(), " < "));
    const Span span = span_of(alert);
    const Time end = std::max(span.start, is_firing(alert) ? wall_time() + kLease : span.end);
    return {{"labels", labels},
            {"annotations", annotations},
            {"startsAt", format_rfc3339(span.start)},
            {"endsAt", format_rfc3339(end)}};
}

Status post(const Receiver::Address& address, const std::vector<Alert>& alerts) {
    Json list = Json::array();
    const bool webhook = address.kind == Receiver::Kind::kWebhook;
    for (const Alert& alert : alerts)
        list.push_back(webhook ? alert_json(alert) : alertmanager_json(alert));
    if (webhook) return post_json(address.url, to_line({{"alerts", list}}));

    constexpr std::string_view kApi = "/api/v2/alerts";
    Url url = address.url;
    if (url.path.ends_with('/')) url.path.pop_back();
    if (!url.path.ends_with(kApi)) url.path += kApi;
    return post_json(url, to_line(list));
}

}  // namespace

struct Receiver::Outbox {
    std::mutex mutex;
    std::condition_variable changed;
    std::function<std::vector<Alert>()> firing;  // null once the receiver has gone
    std::deque<Alert> queue;
    uint64_t taken = 0;  // off the queue's front
    uint64_t dropped = 0;
    Status health;

    void serve(const Address& address) {
        const bool reminds = address.kind == Kind::kAlertmanager;
        std::unique_lock lock(mutex);
        for (Duration retry = kFirstRetry, pause = absl::Seconds(1);;) {
            changed.wait_for(lock, absl::ToChronoNanoseconds(pause),
                             [&] { return !firing || (health.ok() && !queue.empty()); });
            if (!firing) return;
            std::vector<Alert> alerts(queue.begin(), queue.end());
            const uint64_t end = taken + queue.size();
            if (reminds) std::ranges::move(firing(), std::back_inserter(alerts));
            pause = kResend;
            if (alerts.empty()) continue;

            lock.unlock();
            const Status result = post(address, alerts);
            lock.lock();
            if (!result.ok() && health.ok())
                spdlog::error("alerts are not being delivered: {}", message(result));
            health = result;
            if (result.ok()) {
                for (; taken < end; ++taken) queue.pop_front();
                retry = kFirstRetry;
            } else {
                pause = std::exchange(retry, std::min(2 * retry, kLongestRetry));
            }
        }
    }
};

Receiver::Receiver(Address address, std::function<std::vector<Alert>()> firing)
    : address_(std::move(address)), outbox_(std::make_shared<Outbox>()) {
    outbox_->firing = std::move(firing);
    worker_.post([outbox = outbox_, address = address_] { outbox->serve(address); });
}

Receiver::~Receiver() {
    const std::scoped_lock lock(outbox_->mutex);
    outbox_->firing = nullptr;
    outbox_->changed.notify_all();
}

void Receiver::send(const Alert& alert) {
    const std::scoped_lock lock(outbox_->mutex);
    if (outbox_->queue.size() == kMostQueued) {
        outbox_->queue.pop_front();
        ++outbox_->taken;
        ++outbox_->dropped;
    }
    outbox_->queue.push_back(alert);
    outbox_->changed.notify_all();
}

std::string Receiver::problem() const {
    const std::scoped_lock lock(outbox_->mutex);
    std::vector<std::string> parts;
    if (!outbox_->health.ok())
        parts.push_back(fmt::format("alerts are not being delivered, and {} wait: {}",
                                    outbox_->queue.size(), message(outbox_->health)));
    if (outbox_->dropped)
        parts.push_back(fmt::format("{} were never delivered to {}; iolens alerts has them",
                                    outbox_->dropped, address_.url.origin));
    return fmt::to_string(fmt::join(parts, "; "));
}

}  // namespace iolens
