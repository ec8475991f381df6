// The label `wait`: why a thread sleeps.
#pragma once

#include "lib/profile/profile.h"

namespace iolens {

struct Sleep {
    StackId stack{};
    std::string_view syscall;
    bool idle = false;
    // The stack of a sleep that goes on lacks the frames of the locks' own code.
    bool awaits_lock = false;
    bool awaits_percpu_reading = false;
    bool io_limited = false;  // a limit held back I/O of its cgroup meanwhile
    std::string file_system;  // the type of its file's
};

std::string_view wait_reason(const Dictionary& dictionary, const Sleep& sleep);

/// The event of tasks that a kernel's log or /proc listed, and their label for how long they had
/// hung.
inline constexpr std::string_view kLoggedTasks = "tasks";
inline constexpr std::string_view kHungSeconds = "hung_seconds";

/// The `state` and `wait` of such a task. `letter` is the kernel's, as D, or empty if it gave none.
std::pair<std::string_view, std::string_view> judge_logged_task(const Dictionary& dictionary,
                                                                StackId stack,
                                                                std::string_view letter,
                                                                std::string_view syscall);

/// Every value of `wait`.
std::vector<std::string> wait_names();

/// Whether it is a wait for a block device to do its work. An fsync is several of these.
bool is_for_a_disk(std::string_view wait);

}  // namespace iolens
