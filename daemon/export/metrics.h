#pragma once

#include "daemon/store/timeline.h"
#include "lib/query/report.h"

namespace iolens {

/// A value of the daemon's own, as it is at the time of a scrape.
struct Gauge {
    std::string name;  // one that ends with _total is a counter
    std::string help;
    double value;
    std::map<std::string, std::string> labels;
};

/// Adds up every interval since the start, for Prometheus. Safe for any thread.
class Metrics {
  public:
    /// Of each family. A new one takes the place of one that has been idle for a minute, or else is
    /// added up under the label value "[other]". Any goes after a day without events.
    static constexpr size_t kMostSeries = 500;

    void add(const Profile& interval);

    /// Prometheus's text format.
    std::string text(const std::vector<Gauge>& gauges) const;

  private:
    struct Total {
        Measure measure;
        Duration grew_at;
    };
    using Series = std::map<std::vector<std::string>, Total>;

    void add_rows(const Report& report, Series& series) const;
    bool make_room(Series& series) const;

    mutable std::mutex mutex_;
    Duration measured_;  // the clock, which no step of the wall's can confuse
    std::map<const schema::Metric*, Series> families_;
    std::map<std::pair<std::string, std::string>, uint64_t> losses_;  // by table and cause
};

/// CPU time and memory, of the process and of its BPF programs.
std::vector<Gauge> own_cost();

}  // namespace iolens
