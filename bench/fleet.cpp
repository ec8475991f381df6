// An hour of 1,000 generated hosts in a real ClickHouse: its size, and the time of some questions.
#include <future>

#include "bench/judge.h"
#include "lib/fleet/shipment.h"
#include "tests/support/clickhouse.h"
#include "tests/support/generated_host.h"

namespace iolens::test {
namespace {

constexpr int kHosts = 1000;
constexpr int kMinutes = 60;
constexpr int kSize = 4;

/// As a daemon ships after an outage: a host's hour at a time.
void load(const FleetStore& store, Time start, int first, int count) {
    // Generating is slow, so loads repeat, but too far apart for the store's compression to gain.
    constexpr int kLoads = 20;
    const ClickHouse server =
        must(ClickHouse::create({FleetStore::url(), store.credentials()}, absl::Minutes(1)));
    std::array<std::vector<Profile>, kLoads> hours;
    for (int number = first; number < first + count; ++number) {
        const Host host{fmt::format("db{:04}", number), number % 10 ? "6.1.0" : "6.12.0"};
        std::vector<Profile>& hour = hours[number % kLoads];
        GeneratedHost generated(host, number, kSize);
        for (Time from = start; hour.size() < kMinutes; from += absl::Minutes(1))
            hour.push_back(generated.interval({from, from + absl::Minutes(1)}));
        Shipment shipment;
        for (Profile& minute : hour) {
            minute.coverage.hosts = {host};
            shipment.add(minute, {{"rack", fmt::format("r{}", number / 20)}});
        }
        if (const Status sent = shipment.send(server); !sent.ok())
            throw std::runtime_error(message(sent));
    }
}

bool queries() {
    const FleetStore store(1);
    const Duration began = monotonic_time();
    const Time start = wall_time() - absl::Minutes(kMinutes);
    std::future<void> other_half =
        std::async(std::launch::async, load, std::cref(store), start, kHosts / 2, kHosts / 2);
    load(store, start, 0, kHosts / 2);
    other_half.get();
    fmt::print("loaded in {}\n", format_duration(monotonic_time() - began));
    // As merges in the background would leave it.
    for (const char* table : {"measures", "shipments", "stacks"})
        FleetStore::sql(fmt::format("OPTIMIZE TABLE iolens.{} FINAL", table));

    const auto total = [](const char* column) {
        return std::stod(FleetStore::sql(fmt::format(
            "SELECT sum({}) FROM system.parts WHERE active AND database = 'iolens'", column)));
    };
    fmt::print("{:.0f} rows a host and minute, {:.1f} bytes a row, {:.1f} MB a host and day\n",
               total("rows") / kHosts / kMinutes, total("bytes_on_disk") / total("rows"),
               total("bytes_on_disk") / kHosts * 24 / 1e6);

    bool met = true;
    for (const char* question : {"locks", "report -e lock --sort class -g none",
                                 "report -e block --sort rack,host", "report -e cpu"})
        met &=
            judge(question,
                  median_seconds(fmt::format("iolens {} --since 2h {}", question, store.flags())),
                  3, "s");
    return met;
}

}  // namespace
}  // namespace iolens::test

int main(int argc, char** argv) {
    return iolens::test::run_parts(argc, argv, {{"queries", iolens::test::queries}});
}
