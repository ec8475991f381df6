#pragma once

#include <optional>

#include "cli/source/daemon_client.h"
#include "lib/elf/debug_names.h"
#include "lib/fleet/clickhouse.h"
#include "lib/query/diff.h"

namespace iolens {

enum class Format { kText, kJson, kCsv };

/// The command line, parsed. Each command reads the fields that it has flags for.
struct Arguments {
    Status (*command)(const Arguments&) = nullptr;

    std::vector<std::string> hosts;  // none for the local daemon
    TlsFiles tls;
    bool insecure = false;
    FleetAddress fleet;
    std::string input;
    std::string since;
    std::string until;
    std::optional<Duration> period;
    ReportSpec report;
    DebugOptions debug;
    bool keys_given = false;
    Format format = Format::kText;
    bool show_samples = false;
    std::string separator;
    bool pager = true;
    bool tui = false;
    bool heatmap = false;
    std::string lock;

    struct Baseline {
        std::string input;
        std::vector<std::string> hosts;
        std::string since;
        std::string until;
        std::string event;
        std::vector<Condition> where;
    } baseline;
    std::vector<std::string> files;
    DiffMethod method;
    std::string export_format;

    bool replay = false;
    bool follow = false;
    std::string rules;

    std::string output;
    std::vector<std::string> events;
    std::vector<std::string> workload;
    std::optional<Duration> duration;
    std::optional<uint32_t> frequency;
    bool whole_host = false;

    bool asks_fleet() const { return input.empty() && !fleet.url.empty(); }
};

Status run_status(const Arguments& arguments);
Status run_report(const Arguments& arguments);
Status run_watch(const Arguments& arguments);
Status run_top(const Arguments& arguments);
Status run_browser(const Arguments& arguments, bool live);
Status run_diff(const Arguments& arguments);
Status run_export(const Arguments& arguments);
Status run_explain(const Arguments& arguments);
Status run_latency(const Arguments& arguments);
Status run_locks(const Arguments& arguments);
Status run_alerts(const Arguments& arguments);
Status run_record(const Arguments& arguments);

}  // namespace iolens
