// The slowest single operations.
#pragma once

#include "lib/query/report.h"
#include "lib/query/threads.h"

namespace iolens {

/// What is not known of one is empty.
struct Operation : Thread {
    std::string event;
    std::string what;  // a request's op, fsync or fdatasync, or a sleep's wait
    std::string syscall;
    Time start;
    Duration duration;
    std::string file;
    std::string mount;
    std::string device;
    std::optional<uint64_t> offset;
    uint64_t bytes = 0;
    bool failed = false;
    std::vector<std::string> stack;  // innermost first
};

struct SlowView {
    Coverage coverage;
    std::vector<Operation> operations;  // slowest first
    std::vector<std::string> not_measured;
    std::vector<std::string> caveats;
};

/// Those that keep their slowest: block, fsync and wall.
std::vector<std::string> slow_events();
/// All that the view needs of some of them.
std::vector<std::string> slow_tables(const std::vector<std::string>& events);

/// An fsync's sleeps are left out, and so is the sleep for one request, which gets its thread.
StatusOr<SlowView> make_slow_view(const Profile& profile, const std::vector<std::string>& events,
                                  const std::vector<Condition>& where, size_t most);

}  // namespace iolens
