#pragma once

#include <functional>
#include <memory>

#include "lib/base/address.h"
#include "lib/base/moment.h"
#include "lib/base/tls.h"
#include "lib/query/locks.h"

namespace iolens {

namespace v1 {
class Alert;
class DaemonStatus;
}  // namespace v1

using TakeProfile = std::function<Status(Profile)>;

using TakeAlert = std::function<Status(const v1::Alert&)>;

struct ClientOptions {
    TlsFiles tls;
    bool insecure = false;
    std::function<void(std::string_view)> note;  // gets warnings, from any thread
};

struct WatchSpec {
    Selection selection;
    std::optional<Duration> period;  // by default the daemon's interval
};

/// A recording in progress.
class Recording {
  public:
    virtual ~Recording() = default;

    /// False once the daemon has gone.
    virtual bool active() const = 0;

    /// Ends it. All that arrived is merged into `profile`, even if the result is a failure.
    virtual Status finish(Profile& profile) = 0;
};

/// One daemon, without gRPC's headers. Every failure says what to do about it.
class DaemonClient {
  public:
    static StatusOr<DaemonClient> create(const std::string& address, const ClientOptions& options);

    const std::string& address() const;

    Status status(v1::DaemonStatus& status) const;

    /// The range in up to `steps` profiles, in order of time.
    Status query(const Selection& selection, TimeRange range, uint32_t steps,
                 const TakeProfile& take) const;

    /// One connection's worth: until `take` fails, the daemon goes, or cancel(). It starts after
    /// `cursor`, if that is not empty, and keeps it up to date. `connected` is called first.
    Status watch(const WatchSpec& spec, std::string& cursor, const std::function<void()>& connected,
                 const TakeProfile& take) const;

    /// Ends this watch and any later one. For any thread.
    void cancel() const;

    /// Returns once the daemon is measuring. `process_tree` is 0 for the whole host.
    StatusOr<std::unique_ptr<Recording>> record(const Selection& selection,
                                                uint32_t process_tree) const;

    /// With `connected`, it calls that, and goes on with each change until the daemon goes.
    Status alerts(TimeRange range, const std::function<void()>& connected,
                  const TakeAlert& take) const;
    /// Without a `name`, of the daemon's own rules.
    Status replay(TimeRange range, const std::string& rules, const std::string& name,
                  const TakeAlert& take) const;
    StatusOr<LockBaselines> lock_baselines() const;

    struct Connection;

  private:
    std::shared_ptr<Connection> connection_;
};

/// Connects to a Unix socket and hangs up, to learn why that fails.
Status probe_socket(const std::string& path);

}  // namespace iolens
