// Who is blocked, and where each thread's time went.
#pragma once

#include "lib/query/report.h"

namespace iolens {

struct Thread {
    std::string host;
    std::string comm;
    std::string pid;
    std::string tid;
    std::string title;
    std::string cgroup;
};

Thread thread_of(const Dictionary& dictionary, LabelSetId labels);

struct BlockedThread : Thread {
    std::string wait;
    std::string syscall;
    std::string file;
    std::string mount;
    std::string holder;
    std::string holder_tid;
    Time since;
    Duration age;
    std::vector<std::string> stack;  // innermost first
};

using Amounts = std::map<std::string, uint64_t>;

struct ThreadTime : Thread {
    Amounts states;
    Amounts waits;  // without the idle time
    uint64_t busy = 0;
    Duration covered;  // for how long its host was measured
};

struct ThreadView {
    Coverage coverage;
    Time at = absl::InfinitePast();
    std::vector<BlockedThread> blocked;  // oldest first
    std::vector<ThreadTime> threads;     // busiest first; none that was idle throughout
    uint64_t idle = 0;                   // that was not asked for
    bool filtered = false;
    Losses losses;
    std::vector<std::string> caveats;
};

std::vector<std::string> thread_events();

/// Each profile is of its own hosts. Threads are blocked at `at`, or else at their profile's end.
StatusOr<ThreadView> make_thread_view(std::span<const Profile> hosts,
                                      const std::vector<Condition>& where, std::optional<Time> at);

}  // namespace iolens
