#include "daemon/export/metrics.h"

#include <prometheus/text_serializer.h>
#include <sys/resource.h>

#include <sstream>

#include <absl/strings/str_split.h>

#include "lib/base/file.h"
#include "lib/base/json.h"
#include "lib/profile/fold.h"

namespace iolens {
namespace {

using prometheus::MetricType;
using schema::Metric;

constexpr Duration kIdle = absl::Minutes(1);  // by when its last value has been scraped
constexpr Duration kForgotten = absl::Hours(24);

/// Prometheus refuses a whole scrape for one label that is not UTF-8.
std::string as_utf8(const std::string& text) {
    return nlohmann::json::parse(to_line(text));
}

class Exposition {
  public:
    prometheus::ClientMetric& add(const std::string& name, const std::string& help, MetricType type,
                                  const std::map<std::string, std::string>& labels) {
        prometheus::MetricFamily& family =
            families_.try_emplace(name, prometheus::MetricFamily{name, help, type}).first->second;
        prometheus::ClientMetric& metric = family.metric.emplace_back();
        for (const auto& [label, value] : labels) metric.label.push_back({label, as_utf8(value)});
        return metric;
    }

    void add(const Gauge& gauge) {
        prometheus::ClientMetric& metric = add(
            gauge.name, gauge.help,
            gauge.name.ends_with("_total") ? MetricType::Counter : MetricType::Gauge, gauge.labels);
        metric.counter.value = metric.gauge.value = gauge.value;
    }

    std::string text() const {
        const auto families = families_ | std::views::values;
        return prometheus::TextSerializer().Serialize({families.begin(), families.end()});
    }

  private:
    std::map<std::string, prometheus::MetricFamily> families_;
};

/// By powers of two, from 2 us to 34 s: our own buckets have edges there, so no count is a guess.
prometheus::ClientMetric::Histogram to_histogram(const Measure& measure) {
    prometheus::ClientMetric::Histogram histogram{measure.count,
                                                  static_cast<double>(measure.counted_sum()) / 1e9};
    auto bucket = measure.histogram.buckets().begin();
    uint64_t below = 0;
    for (uint64_t edge = 1 << 11; edge <= uint64_t{1} << 35; edge *= 2) {
        for (; bucket != measure.histogram.buckets().end() &&
               Histogram::lower_bound(bucket->index) < edge;
             ++bucket)
            below += bucket->count;
        histogram.bucket.push_back({below, static_cast<double>(edge) / 1e9});
    }
    return histogram;
}

double value_of(const Metric& counter, const Measure& measure) {
    if (counter.of == Metric::kSeconds) return static_cast<double>(measure.sum) / 1e9;
    return static_cast<double>(counter.of == Metric::kCount   ? measure.count
                               : counter.of == Metric::kBytes ? measure.bytes
                                                              : measure.errors);
}

}  // namespace

bool Metrics::make_room(Series& series) const {
    if (series.size() < kMostSeries) return true;
    const auto idlest =
        std::ranges::min_element(series, {}, [](const auto& one) { return one.second.grew_at; });
    if (measured_ - idlest->second.grew_at <= kIdle) return false;
    series.erase(idlest);
    return true;
}

void Metrics::add(const Profile& interval) {
    const std::scoped_lock lock(mutex_);
    measured_ += interval.coverage.extent().length();
    for (auto& [metric, series] : families_)
        std::erase_if(series,
                      [&](const auto& one) { return measured_ - one.second.grew_at > kForgotten; });
    for (const Table& table : interval.tables) {
        losses_.try_emplace({table.name, "samples_full"});  // so that a first loss is an increase
        for (const auto& [cause, count] : table.losses) losses_[{table.name, cause}] += count;
    }
    for (const schema::Table& table : schema::kTables)
        for (const Metric& metric : table.metrics)
            if (const StatusOr<Report> report = make_report(
                    interval, ReportSpec::flat(std::string(table.name), {},
                                               {metric.labels.begin(), metric.labels.end()}));
                report.ok())
                add_rows(*report, families_[&metric]);
}

void Metrics::add_rows(const Report& report, Series& series) const {
    // First, so that no series of this interval is taken for idle.
    for (const ReportRow& row : report.rows)
        if (const auto known = series.find(row.keys); known != series.end())
            known->second.grew_at = measured_;
    for (const ReportRow& row : report.rows) {
        const bool fits = series.contains(row.keys) || make_room(series);
        Total& total = series[fits ? row.keys : std::vector(row.keys.size(), std::string(kOther))];
        total.measure.merge(row.self);
        total.grew_at = measured_;
    }
}

std::string Metrics::text(const std::vector<Gauge>& gauges) const {
    Exposition out;
    for (const Gauge& gauge : gauges) out.add(gauge);
    const std::scoped_lock lock(mutex_);
    for (const auto& [what, count] : losses_)
        out.add({"iolens_losses_total",
                 "What was missed, by cause.",
                 static_cast<double>(count),
                 {{"event", what.first}, {"cause", what.second}}});
    for (const auto& [metric, series] : families_) {
        const std::string name = fmt::format("iolens_{}", metric->name), help(metric->help);
        for (const auto& [values, total] : series) {
            std::map<std::string, std::string> labels;
            for (size_t i = 0; i < values.size(); ++i)
                labels[metric->labels.begin()[i]] = values[i];
            if (metric->of == Metric::kHistogram)
                out.add(name, help, MetricType::Histogram, labels).histogram =
                    to_histogram(total.measure);
            else
                out.add({name, help, value_of(*metric, total.measure), labels});
        }
    }
    return out.text();
}

std::vector<Gauge> own_cost() {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    double pages = 0;
    std::istringstream(read_attribute("/proc/self/statm")) >> pages >> pages;
    std::map<std::string, double> bpf;
    // The maps that sources share have a descriptor in each, and those read alike.
    std::set<std::string> infos;
    for (const std::string& fd : list_directory("/proc/self/fdinfo"))
        infos.insert(read_attribute("/proc/self/fdinfo/" + fd));
    for (const std::string& info : infos) {
        for (const absl::string_view line : absl::StrSplit(info, '\n')) {
            const std::pair<std::string, absl::string_view> field = absl::StrSplit(line, ':');
            if (double value = 0; absl::SimpleAtod(field.second, &value)) bpf[field.first] += value;
        }
    }
    std::vector<Gauge> gauges = {
        {"process_cpu_seconds_total", "CPU time of the daemon.",
         absl::ToDoubleSeconds(absl::DurationFromTimeval(usage.ru_utime) +
                               absl::DurationFromTimeval(usage.ru_stime))},
        {"process_resident_memory_bytes",
         "Resident memory of the daemon, with the BPF arrays that it maps.", pages * getpagesize()},
        {"iolens_bpf_memory_bytes", "Memory of the BPF maps and programs.", bpf["memlock"]}};
    if (bpf["run_cnt"] > 0)
        gauges.push_back({"iolens_bpf_cpu_seconds_total",
                          "Run time of the BPF programs while kernel.bpf_stats_enabled was on.",
                          bpf["run_time_ns"] / 1e9});
    return gauges;
}

}  // namespace iolens
