#include "lib/diagnose/logged_tasks.h"

#include <absl/strings/numbers.h>

#include "lib/base/text.h"
#include "lib/query/samples.h"
#include "lib/query/wait_reason.h"

namespace iolens {
namespace {

struct LoggedWait {
    Prefixes waits;
    const char* cause;
    const char* what;
    const char* advice;
};

constexpr const char* kLookAtTheDevice =
    "See whether the device still completes requests, with iostat -x 1, and look for timeouts and "
    "resets earlier in the log";

// The last is for any other.
const LoggedWait kLoggedWaits[] = {
    {Prefixes("journal"), "journal-wait", "the file system's journal",
     "A commit waits for its device, or for a task that has a transaction open: look for those "
     "among the other tasks"},
    {Prefixes("kernel-lock"), "lock-contention", "a kernel lock",
     "These only queue behind its holder: look for a task that waits for something else in the "
     "same code. echo w >/proc/sysrq-trigger lists all that are blocked"},
    {Prefixes("writeback flush"), "sync-wait", "writes to reach storage", kLookAtTheDevice},
    {Prefixes("cache-miss"), "cache-miss", "a read into the page cache", kLookAtTheDevice},
    {Prefixes("direct-io device"), "blocked", "I/O to finish", kLookAtTheDevice},
    {Prefixes("tag"), "tag-exhaustion", "a free request on a device", kLookAtTheDevice},
    {Prefixes("wbt"), "writeback-throttled", "writeback throttling (wbt)", kLookAtTheDevice},
    {Prefixes("io-limit"), "io-throttled", "a cgroup's I/O controller",
     "See the cgroup's io.max, io.weight and io.latency"},
    {Prefixes("dirty-limit"), "dirty-throttling", "dirty pages to be written", kLookAtTheDevice},
    {Prefixes("reclaim"), "memory-reclaim", "memory to be freed",
     "See in the stack what reclaim waits for, and whether the host or the cgroup is short of "
     "memory"},
    {Prefixes("swap"), "swapping", "memory to be read back from swap", kLookAtTheDevice},
    {Prefixes("frozen"), "fs-frozen", "a file system that seems frozen",
     "End the snapshot or backup that froze it, or run fsfreeze --unfreeze"},
    {Prefixes("file-lock"), "file-lock", "a file lock", "lslocks names its holder"},
    {Prefixes("fuse"), "fuse-wait", "a FUSE server", "See what that server's process is doing"},
    {Prefixes("nfs"), "nfs-wait", "an NFS server", "Check the server and the network to it"},
    {Prefixes(""), "blocked", "", "See in the stack what they wait for"}};

/// The innermost function that says what is waited for, and not by what means.
std::string place_in(const Dictionary& dictionary, StackId stack) {
    static const Prefixes means(
        "wait_for_completion wait_for_common do_wait_for_common bit_wait wait_on_bit "
        "out_of_line_wait wait_woken prepare_to_wait cv_wait cv_timedwait spl_ call_rwsem "
        "wake_up autoremove_wake default_wake sleep_on_ sync_buffer$ sync_page$ msleep$ "
        "rpc_wait_bit");
    const std::vector<std::string> names = telling_frames(dictionary, stack);
    const auto place = std::ranges::find_if(names, [](const std::string& name) {
        return !means.match(name) && !is_how_it_sleeps(name) &&
               kernel_layer("", name) != Layer::kLocking;
    });
    if (names.empty()) return "";
    const std::string& name = place == names.end() ? names.back() : *place;
    return name.substr(0, name.find('.'));
}

struct TaskGroup {
    std::vector<Samples::Row> rows;
    std::map<StackId, uint64_t> stacks;
    uint64_t tasks = 0;
};

void name_tasks(const Dictionary& dictionary, const TaskGroup& group, Finding& finding) {
    constexpr size_t kNamed = 8;
    std::vector<std::string> names;
    Names holders;
    uint64_t longest = 0;
    for (const Samples::Row& row : group.rows) {
        const auto label = [&](std::string_view key) {
            return dictionary.label(row.key.labels, key);
        };
        if (uint64_t seconds = 0; absl::SimpleAtoi(label(kHungSeconds), &seconds))
            longest = std::max(longest, seconds);
        if (!label("holder"_label).empty()) holders.insert(label("holder"_label));
        if (label("tid"_label).empty()) continue;
        finding.sufferers.push_back({label("comm"_label), label("pid"_label)});
        names.push_back(fmt::format("{} ({})",
                                    label("comm"_label).empty() ? "a task" : label("comm"_label),
                                    label("tid"_label)));
    }
    finding.victims = fmt::to_string(fmt::join(names | std::views::take(kNamed), ", "));
    if (names.size() > kNamed)
        finding.victims += fmt::format(" and {} more", names.size() - kNamed);
    if (longest)
        finding.evidence.push_back(fmt::format("{} had been blocked for more than {} s",
                                               group.tasks == 1 ? "It" : "One", longest));
    finding.culprit = fmt::to_string(fmt::join(holders, ", "));
    if (!holders.empty()) finding.evidence.emplace_back("The kernel names the lock's likely owner");
}

Finding finding_for(const Dictionary& dictionary, const std::string& wait, const std::string& place,
                    const TaskGroup& group) {
    const LoggedWait& kind =
        *std::find_if(std::begin(kLoggedWaits), std::end(kLoggedWaits) - 1,
                      [&](const LoggedWait& one) { return one.waits.match(wait); });
    Finding finding{.cause = kind.cause, .advice = kind.advice};
    finding.summary =
        fmt::format("{} {}", plural(group.tasks, "task"), group.tasks == 1 ? "waits" : "wait");
    if (*kind.what) finding.summary += fmt::format(" for {},", kind.what);
    finding.summary += place.empty() ? " and the file does not say where." : " in " + place + '.';
    name_tasks(dictionary, group, finding);
    const auto& [stack, tasks] =
        *std::ranges::max_element(group.stacks, {}, [](const auto& one) { return one.second; });
    finding.stack = telling_frames(dictionary, stack);
    if (group.stacks.size() > 1)
        finding.evidence.push_back(fmt::format("They have {} different stacks; this one is of {}",
                                               group.stacks.size(), plural(tasks, "task")));
    finding.command = "iolens report --no-children --where " + shell_word("wait=" + wait);
    if (!place.empty()) finding.command += " --focus " + shell_word(place);
    return finding;
}

}  // namespace

StatusOr<Diagnosis> diagnose_logged_tasks(const Profile& profile,
                                          const std::vector<Condition>& where) {
    const Dictionary& dictionary = profile.dictionary;
    ASSIGN_OR_RETURN(const Samples samples,
                     select_samples(profile, {.event = std::string(kLoggedTasks), .where = where}));
    if (samples.rows.empty()) return error(Code::kNotFound, "no task in the file matches --where");
    std::map<std::pair<std::string, std::string>, TaskGroup> groups;
    uint64_t others = 0;
    for (const Samples::Row& row : samples.rows) {
        if (dictionary.label(row.key.labels, "state"_label) != "blocked") {
            others += row.measure->count;
            continue;
        }
        TaskGroup& group = groups[{dictionary.label(row.key.labels, "wait"_label),
                                   place_in(dictionary, row.key.stack)}];
        group.rows.push_back(row);
        group.stacks[row.key.stack] += row.measure->count;
        group.tasks += row.measure->count;
    }

    Diagnosis diagnosis{.has_all_time = true};
    diagnosis.caveats.emplace_back(
        "These are tasks at single moments. The largest group need not be the cause: it may wait "
        "for a smaller one");
    if (groups.empty())
        diagnosis.idleness = "No task in the file is blocked: each is running, or waits for work.";
    else if (others)
        diagnosis.caveats.push_back(
            fmt::format("Running or idle, and left out: {}", plural(others, "task")));
    std::multimap<uint64_t, Finding, std::greater<>> by_size;
    for (const auto& [key, group] : groups)
        by_size.emplace(group.tasks, finding_for(dictionary, key.first, key.second, group));
    for (auto& [size, finding] : by_size) diagnosis.findings.push_back(std::move(finding));
    return diagnosis;
}

}  // namespace iolens
