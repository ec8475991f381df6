// Tasks' stacks as the kernel prints them for a hung task, for SysRq-W or T, or in /proc:
// [  500.1] task:ledger  state:D stack:0  pid:410  ppid:1
// [  500.1]  jbd2_log_wait_commit+0x80/0x100 [jbd2]
#include "lib/base/text.h"
#include "lib/formats/named_stack.h"
#include "lib/formats/recognise.h"
#include "lib/query/layers.h"
#include "lib/query/wait_reason.h"

namespace iolens {
namespace {

/// What dmesg, a console, syslog or the journal put before a message.
const RE2 kLogPrefix(
    R"((?:.*?\bkernel(?:\[\d*\])?: ?|\d{4}-\d\d-\d\dT\S+ )?(?:.*?\[ *\d+[.,]\d{3,}\]|)"
    R"(.*?\[\w{2,3}\.? \w{3} +\d+ [\d:]+ \d{4}\]|\[ *\+\d+\.\d+\]|<\d>)?(?:\[ *[TC]\d+\])?\s*)",
    kBytes);
const RE2 kHung(R"(INFO: task (.+):(\d+) blocked(?: in I/O wait)?(?: for more than (\d+))?)",
                kBytes);
const RE2 kOwned(R"(INFO: task .+:(\d+) (?:is |<\w+> )?blocked on .* owned by task (.+):(\d+))",
                 kBytes);
const RE2 kTaskLine(R"(task:(.*?)\s+state:(\w).*?\bpid:\s*(\d+)(?:\s+tgid:\s*(\d+))?\s+ppid:.*)",
                    kBytes);
const RE2 kOldTaskLine(
    R"((\S.{0,15}?)\s+([RSDTtI])(?:\s+running task)?(?:\s+[\da-fA-F]{8,16})?\s*\d+\s+(\d+)()\s+\d+)"
    R"((?:\s+0x[\da-f]{8}|(?:\s+\d+)*\s+\([NOL-]+TLB\)).*)",
    kBytes);
const RE2 kProcPath(R"(/proc/(\d+)/(?:task/(\d+)/)?stack:?)", kBytes);
/// After these come frames that are not the last task's.
const RE2 kTraceEnd(
    R"(^(?:</TASK>|RIP[: ]|pc :|NIP |WARNING|BUG|NMI backtrace|---\[ end|Oops)|locks? held)",
    kBytes);

struct LoggedFrame {
    std::string function;
    std::string module;
    bool is_stale = false;
    bool has_address = false;
};

std::string_view message_of(std::string_view line) {
    re2::StringPiece rest(line);
    RE2::Consume(&rest, kLogPrefix);
    return {rest.data(), rest.size()};
}

std::optional<LoggedFrame> frame_in(std::string_view message) {
    static const RE2 usual(
        R"((?:/proc/\S+:|<\w+>\s+)?((?:\(?\[<?[\da-f]+>?\]:?\s*)*)(\? )?\.?([A-Za-z_][\w.]*))"
        R"((?:\+0x[\da-f]+/0x[\da-f]+\)?(?: \[(\w+)[^\]]*\])?(?:\s.*)?| \S+:\d+ \[inline\]|)"
        R"( \(\S+:\d+.*\)(?: \w+)?))",
        kBytes);
    // 32-bit Arm names a function and its caller on each line.
    static const RE2 of_arm(R"((\[<[\da-f]+>\] )()\(([\w.]+)\S*(?: \[(\w+)\])?\) from .*)", kBytes);
    LoggedFrame frame;
    std::string address, doubt;
    for (const RE2* form : {&usual, &of_arm})
        if (RE2::FullMatch(message, *form, &address, &doubt, &frame.function, &frame.module)) {
            frame.is_stale = !doubt.empty() || message.ends_with("(unreliable)");
            frame.has_address = !address.empty();
            return frame;
        }
    return std::nullopt;
}

bool starts_message(std::string_view line) {
    const std::string_view message = message_of(line);
    return message != trim(line) || message.starts_with("task:") || message.starts_with("INFO:") ||
           message.starts_with("[<");
}

bool is_whole_message(std::string_view line) {
    const std::string_view message = message_of(line);
    if (message.starts_with("INFO:"))
        return message.ends_with("seconds.") || RE2::PartialMatch(message, kOwned);
    return frame_in(message) || RE2::FullMatch(message, kTaskLine) ||
           RE2::FullMatch(message, kOldTaskLine);
}

std::string syscall_in(const std::vector<LoggedFrame>& frames) {
    static const RE2 entry(R"((?:__\w+?_)?(?:sys|SyS)_(\w+)|(kthread))", kBytes);
    std::string call, thread;
    for (const LoggedFrame& frame : frames | std::views::reverse)
        if (RE2::FullMatch(frame.function, entry, &call, &thread) && call != "call")
            return call + thread;
    return "";
}

class KernelStackReader {
  public:
    explicit KernelStackReader(std::string_view text) : lines_(text) {}

    StatusOr<Imported> read() {
        static const RE2 wrapped_module(R"(\[[a-z]\w*\])", kBytes);
        while (lines_.next()) {
            lines_.unwrap(starts_message, is_whole_message);
            if (RE2::FullMatch(lines_.peek(), wrapped_module)) lines_.join();
            read_message(message_of(lines_.line()));
            if (task_.frames.size() > kDeepestStack) return lines_.too_deep();
        }
        finish();
        if (tasks_.empty())
            return error(Code::kDataLoss,
                         "it seems to be a kernel's call trace, as of an oops, a warning or a "
                         "lockup, but of no task that is asleep");
        for (const Task& task : tasks_) add(task);
        if (repeats_)
            result_.notes.push_back(fmt::format("{} of a task that had not moved counted once",
                                                plural(repeats_, "repeated report")));
        if (guessed_)
            result_.notes.push_back(
                fmt::format("the kernel marked every frame of {} with '?', so some may be stale",
                            plural(guessed_, "task")));
        if (other_traces_)
            result_.notes.push_back(fmt::format("{} of no sleeping task could not be used",
                                                plural(other_traces_, "call trace")));
        return std::move(result_);
    }

  private:
    struct Task {
        std::string comm, tid, pid, state, seconds;
        std::vector<LoggedFrame> frames;
        std::vector<LoggedFrame> guesses;  // marked with "?"
        bool is_listed = false;            // by /proc, which has no stale frames and no oopses
    };

    void read_message(std::string_view message) {
        static const RE2 of_a_log("(?i)call ?trace:|^RIP|^Code:", kBytes);
        is_a_log_ |= RE2::PartialMatch(message, of_a_log);
        Task next;
        std::string owner, owner_tid;
        if (const std::optional<LoggedFrame> frame = frame_in(message)) {
            add_frame(*frame, message);
        } else if (RE2::PartialMatch(message, kOwned, &next.tid, &owner, &owner_tid)) {
            owners_[next.tid] = fmt::format("{} ({})", owner, owner_tid);
        } else if (RE2::PartialMatch(message, kHung, &next.comm, &next.tid, &next.seconds)) {
            next.state = "D";
            start(next);
        } else if (RE2::FullMatch(message, kTaskLine, &next.comm, &next.state, &next.tid,
                                  &next.pid) ||
                   RE2::FullMatch(message, kOldTaskLine, &next.comm, &next.state, &next.tid,
                                  &next.pid)) {
            if (next.tid == task_.tid && task_.frames.empty()) {
                next.seconds = task_.seconds;
                task_ = next;
            } else {
                start(next);
            }
        } else if (RE2::PartialMatch(message, kProcPath, &next.pid, &next.tid)) {
            start(listed(next));
        } else if (ends_trace(message)) {
            finish();
        }
    }

    static Task listed(Task task) {
        if (task.tid.empty()) task.tid = task.pid;
        task.is_listed = true;
        return task;
    }

    /// Other messages can come between a log's frames, but nothing between those of /proc.
    bool ends_trace(std::string_view message) const {
        static const RE2 title(R"((?i)^(?:call ?trace|backtrace):)", kBytes);
        if (task_.frames.empty() && task_.guesses.empty())
            return RE2::PartialMatch(message, kTraceEnd) && !message.starts_with("RIP");
        return RE2::PartialMatch(message, kTraceEnd) || RE2::PartialMatch(message, title) ||
               (task_.is_listed && !message.starts_with('['));
    }

    void add_frame(const LoggedFrame& frame, std::string_view message) {
        if (frame.is_stale) {
            if (task_.guesses.size() < kDeepestStack) task_.guesses.push_back(frame);
            return;
        }
        if (Task named; RE2::PartialMatch(message, kProcPath, &named.pid, &named.tid) &&
                        listed(named).tid != task_.tid)
            start(listed(named));
        // Stacks can follow each other without a word between.
        if (!task_.frames.empty() && is_kernel_entry(task_.frames.back().function) &&
            !is_kernel_entry(frame.function) &&
            (task_.is_listed || is_how_it_sleeps(frame.function)))
            finish();
        if (task_.frames.empty() && task_.tid.empty())
            task_.is_listed = message.starts_with("[<0>]") ||
                              (frame.has_address && trim(lines_.line()) == message && !is_a_log_);
        task_.frames.push_back(frame);
    }

    void start(const Task& next) {
        finish();
        task_ = next;
    }

    void finish() {
        Task task = std::exchange(task_, {});
        if (task.frames.empty() && (task.tid.empty() || task.is_listed)) return;
        // A kernel without frame pointers may vouch for none.
        if (task.frames.empty() && !task.guesses.empty()) {
            task.frames = std::move(task.guesses);
            ++guessed_;
        }
        const bool sleeps = std::ranges::any_of(
            task.frames | std::views::take(3),
            [](const LoggedFrame& frame) { return is_how_it_sleeps(frame.function); });
        if (task.tid.empty() && !task.is_listed && !sleeps) {
            ++other_traces_;
            return;
        }
        std::string identity = task.tid;
        for (const LoggedFrame& frame : task.frames) identity += ' ' + frame.function;
        const auto [known, fresh] = places_.try_emplace(identity, tasks_.size());
        if (fresh || task.tid.empty()) {
            tasks_.push_back(std::move(task));
        } else {
            ++repeats_;
            std::string& longest = tasks_[known->second].seconds;
            if (std::pair(task.seconds.size(), task.seconds) > std::pair(longest.size(), longest))
                longest = task.seconds;
        }
    }

    void add(const Task& task) {
        Dictionary& dictionary = result_.profile.dictionary;
        Stack frames;
        for (const LoggedFrame& frame : task.frames)
            frames.push_back(dictionary.frames.intern(
                {.module = dictionary.intern(frame.module.empty() ? "[kernel.kallsyms]"
                                                                  : '[' + frame.module + ']'),
                 .symbol = dictionary.intern(frame.function),
                 .kernel = true}));
        const StackId stack = dictionary.stacks.intern(frames);
        const auto [state, wait] =
            judge_logged_task(dictionary, stack, task.state, syscall_in(task.frames));
        const auto owner = owners_.find(task.tid);
        const Labels labels{{"comm"_label, task.comm},
                            {"pid"_label, task.pid.empty() ? task.tid : task.pid},
                            {"tid"_label, task.tid},
                            {"state"_label, std::string(state)},
                            {"wait"_label, std::string(wait)},
                            {"holder"_label, owner == owners_.end() ? "" : owner->second},
                            {kHungSeconds, task.seconds}};
        Table& table = result_.profile.add_table({.name = std::string(kLoggedTasks),
                                                  .event = std::string(kLoggedTasks),
                                                  .unit = "samples"});
        for (const auto& [label, value] : labels) table.labels.emplace(label);
        table.samples[{stack, dictionary.intern(labels)}].merge(
            {.count = 1, .sum = 1, .samples = 1});
    }

    Lines lines_;
    Imported result_;
    Task task_;
    std::vector<Task> tasks_;
    std::map<std::string, size_t> places_;       // in tasks_, by thread and stack
    std::map<std::string, std::string> owners_;  // of the locks that threads wait for
    bool is_a_log_ = false;
    size_t repeats_ = 0;
    size_t guessed_ = 0;
    size_t other_traces_ = 0;
};

}  // namespace

bool is_kernel_stack_line(const Lines& lines) {
    const std::string_view message = message_of(lines.line());
    return (message.find("/0x") != std::string_view::npos && frame_in(message)) ||
           RE2::PartialMatch(message, kHung) || RE2::FullMatch(message, kTaskLine);
}

StatusOr<Imported> read_kernel_stacks(std::string_view text) {
    return KernelStackReader(text).read();
}

}  // namespace iolens
