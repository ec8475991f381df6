#pragma once

#include "daemon/export/http_server.h"
#include "daemon/rpc/backend.h"
#include "daemon/rpc/server.h"

namespace iolens {

/// The parts of the daemon, started and stopped in order.
class Daemon {
  public:
    /// Returns once it answers.
    static StatusOr<std::unique_ptr<Daemon>> start(const Options& options);

    /// Drains once more, lets clients have that, and writes it to the history.
    ~Daemon();

    /// Keeps the options in force if the new ones are a failure, or cannot be applied.
    void reload(StatusOr<Options> wanted);

    /// Call it every few seconds. It waits for nothing.
    void check_health();

  private:
    Status start_parts(const Options& options);
    Status apply(const Options& wanted, const Options& current);
    void log_refusals();
    PprofScraper pprof_scraper();
    std::vector<Gauge> gauges();

    LiveOptions options_;
    std::unique_ptr<Certificates> certificates_;
    CallersMemory memory_;
    std::unique_ptr<Collector> collector_;
    std::shared_ptr<Timeline> timeline_ = std::make_shared<Timeline>();
    std::unique_ptr<History> history_;
    std::unique_ptr<Shipper> shipper_;
    std::unique_ptr<DrainLoop> drains_;
    AlertLog alerts_;
    Delivery delivery_{alerts_};
    std::unique_ptr<Monitor> monitor_;
    std::unique_ptr<HttpServer> http_;
    std::unique_ptr<Backend> backend_;
    std::unique_ptr<Server> server_;
};

}  // namespace iolens
