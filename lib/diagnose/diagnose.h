// What is wrong with a host, as a pure function of its profile.
#pragma once

#include "lib/query/layers.h"
#include "lib/query/report.h"

namespace iolens {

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
};

/// Nanoseconds per second, by what threads were doing.
using TimeSpent = std::vector<std::pair<std::string_view, double>>;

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
    bool has_doubts = false;                // a caveat may be a finding
};

/// `hosts` has a profile for each: in a merged one, a rate is an average, also over hosts that did
/// not measure it. `previous` is the period before, and may be empty. A condition applies to the
/// events that have its label; one that none has is a failure.
StatusOr<Diagnosis> diagnose(std::span<const Profile> hosts, std::span<const Profile> previous,
                             const std::vector<Condition>& where);

}  // namespace iolens
