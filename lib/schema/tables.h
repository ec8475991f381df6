// Every built-in event and table, with its metrics. Code names them as "block"_event and
// "block.stuck"_table, which compile only if they are here.
#pragma once

#include "lib/schema/labels.h"

namespace iolens {
namespace schema {

using LabelList = ShortList<LabelName, 12>;

/// In Prometheus it is iolens_NAME, with a series for each combination of its labels.
struct Metric {
    enum Of { kHistogram, kSeconds, kCount, kBytes, kErrors };

    std::string_view name;
    Of of;
    LabelList labels;
    std::string_view help;
};

struct Table {
    std::string_view name;
    std::string_view event;   // that turns it on. Each event has a table of its own name
    std::string_view unit;    // empty if it depends on the machine
    bool of_devices = false;  // it has kDeviceLabels too
    bool of_files = false;    // its samples have kFileLabels too
    bool of_slowest = false;  // each row is one operation, with kSlowLabels: see keep_slowest()
    LabelList labels;         // beside the host's and the task's
    LabelList sample_labels;  // which its totals lack
    bool has_totals = false;
    bool has_histogram = false;
    ShortList<Metric, 3> metrics;
    LabelList default_keys;  // of a report, if not perf's
};

inline constexpr LabelList kDeviceLabels = {"device"_label, "kname"_label,     "partition"_label,
                                            "level"_label,  "multipath"_label, "op"_label};
inline constexpr LabelList kFileLabels = {"file"_label, "dir"_label, "mount"_label, "fs"_label,
                                          "fs_dev"_label};
inline constexpr LabelList kSlowLabels = {"start"_label, "offset"_label};

// In the order of reports.
inline constexpr Table kTables[] = {
    {.name = "cpu", .event = "cpu"},

    {.name = "block",
     .event = "block",
     .unit = "ns",
     .of_devices = true,
     .of_files = true,
     .sample_labels = {"dirtier"_label, "dirtier_pid"_label},
     .has_totals = true,
     .has_histogram = true,
     .metrics = {{"block_latency_seconds",
                  Metric::kHistogram,
                  {"device"_label, "op"_label},
                  "Latency of block requests."},
                 {"block_bytes_total",
                  Metric::kBytes,
                  {"device"_label, "op"_label},
                  "Bytes of completed requests."},
                 {"block_errors_total",
                  Metric::kErrors,
                  {"device"_label, "op"_label},
                  "Requests that failed."}}},
    {.name = "block.stuck",
     .event = "block",
     .unit = "ns",
     .of_devices = true,
     .of_files = true,
     .labels = {"since"_label, "request"_label}},
    {.name = "block.slow",
     .event = "block",
     .unit = "ns",
     .of_devices = true,
     .of_files = true,
     .of_slowest = true,
     .default_keys = {"start"_label, "comm"_label, "device"_label, "op"_label, "file"_label}},

    {.name = "block.stage",
     .event = "block.stage",
     .unit = "ns",
     .of_devices = true,
     .of_files = true,
     .labels = {"stage"_label, "by"_label},
     .has_histogram = true,
     .metrics = {{"block_stage_seconds_total",
                  Metric::kSeconds,
                  {"device"_label, "op"_label, "stage"_label},
                  "Time that I/O spent in each stage, estimated."}}},
    {.name = "block.size",
     .event = "block.stage",
     .unit = "bytes",
     .of_devices = true,
     .has_totals = true,
     .has_histogram = true},
    {.name = "block.action",
     .event = "block.stage",
     .unit = "events",
     .of_devices = true,
     .labels = {"action"_label},
     .has_totals = true},

    {.name = "aio",
     .event = "aio",
     .unit = "ns",
     .of_files = true,
     .labels = {"op"_label},
     .has_totals = true,
     .has_histogram = true,
     .metrics = {{"aio_latency_seconds",
                  Metric::kHistogram,
                  {"op"_label},
                  "Native AIO, from submission to completion."}}},

    {.name = "uring",
     .event = "uring",
     .unit = "ns",
     .of_files = true,
     .labels = {"op"_label, "punted"_label},
     .has_totals = true,
     .has_histogram = true,
     .metrics = {{"uring_latency_seconds",
                  Metric::kHistogram,
                  {"op"_label},
                  "io_uring file I/O, from submission to completion."}}},

    {.name = "fsync",
     .event = "fsync",
     .unit = "ns",
     .of_files = true,
     .labels = {"op"_label, "seen"_label, "mount"_label},
     .has_totals = true,
     .has_histogram = true,
     .metrics = {{"fsync_latency_seconds",
                  Metric::kHistogram,
                  {"op"_label},
                  "Whole calls of fsync and fdatasync."}},
     .default_keys = {"comm"_label, "op"_label, "file"_label}},
    {.name = "fsync.slow",
     .event = "fsync",
     .unit = "ns",
     .of_files = true,
     .of_slowest = true,
     .labels = {"op"_label},
     .default_keys = {"start"_label, "comm"_label, "op"_label, "file"_label}},

    {.name = "cache",
     .event = "cache",
     .unit = "bytes",
     .of_files = true,
     .labels = {"refault"_label},
     .has_totals = true,
     .metrics = {{"cache_read_bytes_total",
                  Metric::kBytes,
                  {"refault"_label},
                  "Bytes read from a device into the page cache."}},
     .default_keys = {"comm"_label, "refault"_label, "file"_label}},

    {.name = "futex",
     .event = "futex",
     .unit = "ns",
     .labels = {"type"_label},
     .sample_labels = {"lock"_label, "class"_label, "caller"_label},
     .has_totals = true,
     .has_histogram = true,
     .metrics = {{"futex_wait_seconds",
                  Metric::kHistogram,
                  {"type"_label},
                  "Waits for user-space locks."}}},

    {.name = "offcpu",
     .event = "offcpu",
     .unit = "ns",
     .of_files = true,
     .labels = {"state"_label, "syscall"_label},
     .sample_labels = {"wait"_label},
     .has_totals = true,
     .has_histogram = true,
     .metrics = {{"offcpu_seconds_total",
                  Metric::kSeconds,
                  {"state"_label, "syscall"_label},
                  "Time that threads were blocked."}}},

    {.name = "wall",
     .event = "wall",
     .unit = "ns",
     .of_files = true,
     .labels = {"state"_label},
     .sample_labels = {"wait"_label, "syscall"_label, "device"_label, "waker"_label,
                       "waker_tid"_label, "holder"_label, "holder_tid"_label},
     .has_totals = true,
     .metrics = {{"wall_seconds_total",
                  Metric::kSeconds,
                  {"state"_label, "wait"_label},
                  "Threads' time. Each state's is exact, and its division by wait estimated."}},
     .default_keys = {"comm"_label, "wait"_label}},
    {.name = "wall.stuck",
     .event = "wall",
     .unit = "ns",
     .of_files = true,
     .labels = {"since"_label, "wait"_label, "syscall"_label, "holder"_label, "holder_tid"_label},
     .default_keys = {"comm"_label, "tid"_label, "wait"_label, "since"_label}},
    {.name = "wall.slow",
     .event = "wall",
     .unit = "ns",
     .of_files = true,
     .of_slowest = true,
     .labels = {"wait"_label, "syscall"_label, "device"_label, "waker"_label, "waker_tid"_label},
     .default_keys = {"start"_label, "comm"_label, "wait"_label, "file"_label}},
    {.name = "fact.counter",
     .event = "wall",
     .unit = "events",
     .labels = {"fact"_label},
     .default_keys = {"fact"_label, "cgroup"_label}},
    {.name = "fact.setting",
     .event = "wall",
     .unit = "ns",
     .labels = {"fact"_label, "value"_label, "device"_label, "mount"_label},
     .default_keys = {"fact"_label, "cgroup"_label, "pid"_label, "device"_label, "mount"_label,
                      "value"_label}},

    {.name = "lock",
     .event = "lock",
     .unit = "ns",
     .labels = {"type"_label},
     .sample_labels = {"lock"_label, "class"_label, "caller"_label, "holder"_label},
     .has_totals = true,
     .has_histogram = true,
     .metrics =
         {{"lock_wait_seconds", Metric::kHistogram, {"type"_label}, "Waits for kernel locks."},
          {"lock_class_wait_seconds_total",
           Metric::kSeconds,
           {"class"_label, "type"_label},
           "Time waited for each class of kernel lock, estimated."},
          {"lock_class_waits_total",
           Metric::kCount,
           {"class"_label, "type"_label},
           "Waits for each class of kernel lock, estimated."}}},
    {.name = "lock.holder",
     .event = "lock",
     .unit = "ns",
     .labels = {"type"_label, "state"_label},
     .sample_labels = {"lock"_label, "class"_label}},
};

constexpr bool is_event(std::string_view name) {
    const Table* table = find_declared(kTables, name);
    return table && table->event == name;
}

static_assert(std::ranges::all_of(kTables, is_event, &Table::event));

}  // namespace schema

struct TableName : Name {
    using Name::Name;
};

/// It names the event's own table too.
struct EventName : TableName {
    using TableName::TableName;
};

template <Literal Text>
    requires(find_declared(schema::kTables, Text.view()) != nullptr)
consteval TableName operator""_table() {
    return TableName(find_declared(schema::kTables, Text.view())->name);
}

template <Literal Text>
    requires(schema::is_event(Text.view()))
consteval EventName operator""_event() {
    return EventName(find_declared(schema::kTables, Text.view())->name);
}

}  // namespace iolens
