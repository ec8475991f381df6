// Which locks were waited for, by whom, and who held them.
#pragma once

#include "lib/query/report.h"

namespace iolens {

struct LockRow {
    std::string event;  // lock or futex
    std::string host;
    std::string lock;
    std::string lock_class;
    std::string type;
    std::string caller;
    std::string holder;  // the one that was waited for longest
    Measure waits;
    double class_rate = 0;  // nanoseconds per second, of all this class's locks on the host
    std::optional<double> baseline;  // of that
};

/// What a lock's holders did most while others waited.
struct Holding {
    std::string comm;  // empty if no holder was seen
    std::string state;
    StackId stack{};
};

struct Spinning {
    std::string caller;
    double share;  // of all CPU time, idle included
    uint64_t samples;
};

struct LockView {
    std::vector<Report> types;  // for each event, by type: exact, unless a condition needs samples
    std::vector<LockRow> rows;  // most time first
    std::vector<Spinning> spinning;
    std::vector<std::string> not_measured;
};

/// What one host's daemon takes as usual, in nanoseconds waited per second.
struct LockBaselines {
    std::string host;
    bool ready = false;
    std::map<std::string, double> by_class;

    void apply(LockView& view) const;
};

/// The rows that a view is made from. CPU shares are of everything, so there are no conditions.
Selection lock_selection();

/// `event` is lock, futex, or empty for both.
StatusOr<LockView> make_lock_view(const Profile& profile, const std::string& event,
                                  const std::vector<Condition>& where);

/// The waiters of some locks, and then their holders, with call graphs. Empty reports are left out.
std::vector<Report> lock_stacks(const Profile& profile, ReportSpec spec, const Names& locks);

Holding main_holding(const Profile& profile, const std::vector<Condition>& where);

}  // namespace iolens
