#pragma once

#include <functional>
#include <memory>

#include "lib/query/selection.h"

namespace iolens {

namespace v1 {
class DaemonStatus;
}

/// Nanoseconds, as in QueryRequest.
struct TimeRange {
    int64_t since = 0;
    int64_t until = 0;
};

/// A recording in progress.
class Recording {
  public:
    virtual ~Recording() = default;

    /// False once the daemon has gone.
    virtual bool active() const = 0;

    /// Ends it. `profile` gets all that arrived, even if the result is a failure.
    virtual Status finish(Profile& profile) = 0;
};

/// One daemon, without gRPC's headers. Every failure says what to do about it.
class DaemonClient {
  public:
    explicit DaemonClient(std::string address);
    ~DaemonClient();

    Status status(v1::DaemonStatus& status);
    StatusOr<Profile> query(const Selection& selection, TimeRange range);

    /// The range in up to `steps` profiles, in order of time.
    Status query_steps(const Selection& selection, TimeRange range, uint32_t steps,
                       const std::function<Status(Profile)>& take);

    /// Until `take` fails or the daemon goes.
    Status watch(const Selection& selection, const std::function<Status(Profile)>& take);

    /// Returns once the daemon is measuring. `process_tree` is 0 for the whole host.
    StatusOr<std::unique_ptr<Recording>> record(const Selection& selection, uint32_t process_tree);

  private:
    struct Connection;
    std::unique_ptr<Connection> connection_;
};

/// Connects to a Unix socket and hangs up, to learn why that fails.
Status probe_socket(const std::string& path);

}  // namespace iolens
