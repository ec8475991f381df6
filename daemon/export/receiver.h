#pragma once

#include "lib/alerts/alert.h"
#include "lib/base/worker.h"
#include "lib/http/url.h"

namespace iolens {

/// Delivers alerts to one address, with retries, on a thread of its own. No call here waits for it.
class Receiver {
  public:
    enum class Kind { kAlertmanager, kWebhook };
    static constexpr size_t kMostQueued = 256;

    struct Address {
        Kind kind;
        Url url;
        bool operator==(const Address&) const = default;
    };

    /// `firing` gives the alerts that Alertmanager must be reminded of.
    Receiver(Address address, std::function<std::vector<Alert>()> firing);
    ~Receiver();

    const Address& address() const { return address_; }

    /// If the queue is full, its oldest is dropped.
    void send(const Alert& alert);

    /// What is wrong, or nothing.
    std::string problem() const;

  private:
    struct Outbox;

    Address address_;
    std::shared_ptr<Outbox> outbox_;
    Worker worker_{1};
};

}  // namespace iolens
