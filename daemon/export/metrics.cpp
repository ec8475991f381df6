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

constexpr Duration kIdle = absl::Minutes(1);  // by when its last value has been scraped
constexpr Duration kForgotten = absl::Hours(24);

struct Counter {
    std::string name;
    std::string help;
    uint64_t Measure::* field;
};

struct Family {
    std::string_view name;
    std::string event;
    std::vector<std::string> keys;
    std::string histogram_help;  // empty for no histogram
    std::vector<Counter> counters;
};

const Family kFamilies[] = {
    {"block_latency_seconds",
     "block",
     {"device", "op"},
     "Latency of block requests.",
     {{"block_bytes_total", "Bytes of completed requests.", &Measure::bytes},
      {"block_errors_total", "Requests that failed.", &Measure::errors}}},
    {"block_stage",
     "block.stage",
     {"device", "op", "stage"},
     "",
     {{"block_stage_seconds_total", "Time that I/O spent in each stage, estimated.",
       &Measure::sum}}},
    {"aio_latency_seconds", "aio", {"op"}, "Native AIO, from submission to completion."},
    {"uring_latency_seconds", "uring", {"op"}, "io_uring file I/O, from submission to completion."},
    {"offcpu",
     "offcpu",
     {"state", "syscall"},
     "",
     {{"offcpu_seconds_total", "Time that threads were blocked.", &Measure::sum}}},
    {"lock_wait_seconds", "lock", {"type"}, "Waits for kernel locks."},
    {"lock_class",
     "lock",
     {"class", "type"},
     "",
     {{"lock_class_wait_seconds_total", "Time waited for each class of kernel lock, estimated.",
       &Measure::sum},
      {"lock_class_waits_total", "Waits for each class of kernel lock, estimated.",
       &Measure::count}}},
    {"futex_wait_seconds", "futex", {"type"}, "Waits for user-space locks."},
};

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
                                                  static_cast<double>(measure.sum) / 1e9};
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
    for (auto& [name, series] : families_)
        std::erase_if(series,
                      [&](const auto& one) { return measured_ - one.second.grew_at > kForgotten; });
    for (const Table& table : interval.tables) {
        losses_.try_emplace({table.name, "samples_full"});  // so that a first loss is an increase
        for (const auto& [cause, count] : table.losses) losses_[{table.name, cause}] += count;
    }
    for (const Family& family : kFamilies) {
        const StatusOr<Report> report =
            make_report(interval, ReportSpec::flat(family.event, {}, family.keys));
        if (!report.ok()) continue;
        Series& series = families_[family.name];
        // First, so that no series of this interval is taken for idle.
        for (const ReportRow& row : report->rows)
            if (const auto known = series.find(row.keys); known != series.end())
                known->second.grew_at = measured_;
        for (const ReportRow& row : report->rows) {
            const bool fits = series.contains(row.keys) || make_room(series);
            Total& total =
                series[fits ? row.keys : std::vector(row.keys.size(), std::string(kOther))];
            total.measure.merge(row.self);
            total.grew_at = measured_;
        }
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
    for (const auto& [name, series] : families_) {
        const Family& family = *std::ranges::find(kFamilies, name, &Family::name);
        for (const auto& [values, total] : series) {
            const Measure& measure = total.measure;
            std::map<std::string, std::string> labels;
            for (size_t i = 0; i < values.size(); ++i) labels[family.keys[i]] = values[i];
            if (!family.histogram_help.empty())
                out.add(fmt::format("iolens_{}", name), family.histogram_help,
                        MetricType::Histogram, labels)
                    .histogram = to_histogram(measure);
            for (const Counter& counter : family.counters)
                out.add({"iolens_" + counter.name, counter.help,
                         static_cast<double>(measure.*counter.field) /
                             (counter.field == &Measure::sum ? 1e9 : 1),
                         labels});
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
