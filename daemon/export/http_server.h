#pragma once

#include "daemon/export/metrics.h"
#include "daemon/export/pprof_scrape.h"
#include "lib/base/allowance.h"

namespace iolens {

class HttpListener;

/// Serves /metrics, and follows the timeline to keep them.
class HttpServer {
  public:
    static StatusOr<std::unique_ptr<HttpServer>> bind(const std::string& address);
    ~HttpServer();

    /// Before start().
    void add_pprof(const PprofScraper& scraper);
    void start(const Timeline& timeline, std::function<std::vector<Gauge>()> gauges);

  private:
    HttpServer();

    Metrics metrics_;
    Allowance scrapes_;
    std::unique_ptr<HttpListener> server_;  // whose threads use those
    std::jthread listener_;
    std::jthread follower_;
};

}  // namespace iolens
