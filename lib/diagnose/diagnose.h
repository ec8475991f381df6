// What is wrong with a host, as a pure function of its profile.
#pragma once

#include "lib/query/layers.h"
#include "lib/query/report.h"

namespace iolens {

struct Sufferer {
    std::string comm;
    std::string pid;
    std::string cgroup;
    double cost = 0;
};

/// A process and what it waits for, a device and what fills it, or whoever does that.
struct ChainLink {
    std::string comm;
    std::string pid;
    std::string wait;
    std::string file;
    std::string device;
    double share =
        0;  // of the victim's time for the first; then of the last link's wait, or of the queue
    std::string text;
};

/// The rows that show how a finding went over time.
struct Trace {
    std::string table;
    std::vector<Condition> where;
    bool by_length =
        false;  // of each wait: a client that waits all the time waits no more when it is slowed
};

struct Finding {
    std::string cause;
    std::string host;
    double cost = 0;  // nanoseconds lost per second, summed over threads or requests
    std::string summary;
    std::vector<std::string> evidence;
    std::string victims;
    std::string culprit;             // empty if nobody else is to blame
    std::vector<std::string> stack;  // leaf first
    std::string advice;
    std::string command;        // without the time and the source, which the caller knows
    bool shows_others = false;  // the command must not be narrowed to the victims
    std::string doubt;          // which makes it a caveat instead

    std::vector<Sufferer> sufferers;  // costliest first
    std::vector<ChainLink> chain;
    std::optional<Time> since;
    bool began_earlier = false;  // than `since`, before which nothing was looked at
    std::optional<bool> ongoing;
    Trace trace;

    bool of_a_pattern = false;
    std::string place;           // a mount, a file or a class of lock
    std::string suspect_device;  // that has slowed down, with nobody else to blame
    // From `wall`.
    std::string wait;
    std::string mount;
    Duration longest;
    bool is_deadlock = false;
    bool is_imposed = false;  // by another process or a limit, and not by its own load
    bool is_sudden = false;   // it takes much of its threads' time, and did not in the baseline
};

/// Nanoseconds per second, by what threads were doing.
using TimeSpent = std::vector<std::pair<std::string, double>>;

struct DeviceLoad {
    std::string device;
    double iops = 0;
    double depth = 0;
    uint64_t p99 = 0;
    std::optional<double> matching_iops;  // if the conditions leave out any of its I/O
};

struct Overview {
    TimeSpent time;
    std::vector<DeviceLoad> devices;  // busiest first
};

struct Diagnosis {
    Coverage coverage;
    Overview now;
    std::optional<Overview> before;
    std::vector<Finding> findings;          // worst first
    std::vector<std::string> not_measured;  // on any host
    std::vector<std::string> caveats;       // what else limits the findings
    std::vector<std::string> healthy;       // large waits that are no finding
    std::string idleness;                   // if the threads that were chosen did next to nothing
    bool has_all_time = false;              // every host has `wall`
    bool has_doubts = false;                // a caveat may be a finding
};

/// All that is looked at in a baseline.
std::vector<std::string> baseline_tables();

/// `hosts` has a profile for each: in a merged one, a rate is an average, also over hosts that did
/// not measure it. `previous` has the baselines, and may be empty; a host's first is the one that
/// is shown. A condition applies to the events that have its label; one that none has is a failure.
StatusOr<Diagnosis> diagnose(std::span<const Profile> hosts, std::span<const Profile> previous,
                             const std::vector<Condition>& where);

}  // namespace iolens
