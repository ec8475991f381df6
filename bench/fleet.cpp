// An hour of 1,000 generated hosts in a real ClickHouse: its size, and the time of some questions.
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
void load(const FleetStore& store, Time start) {
    const ClickHouse server =
        must(ClickHouse::create({FleetStore::url(), store.credentials()}, absl::Minutes(1)));
    for (int number = 0; number < kHosts; ++number) {
        GeneratedHost host({fmt::format("db{:04}", number), number % 10 ? "6.1.0" : "6.12.0"},
                           number, kSize);
        Shipment shipment;
        for (int minute = 0; minute < kMinutes; ++minute)
            shipment.add(
                host.interval({start + absl::Minutes(minute), start + absl::Minutes(minute + 1)}),
                {{"rack", fmt::format("r{}", number / 20)}});
        if (const Status sent = shipment.send(server); !sent.ok())
            throw std::runtime_error(message(sent));
    }
}

bool queries() {
    const FleetStore store(1);
    const Duration began = monotonic_time();
    load(store, wall_time() - absl::Minutes(kMinutes));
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
