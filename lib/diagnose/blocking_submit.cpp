#include "lib/diagnose/scene.h"

namespace iolens {
namespace {

void find_sleeps_in_submit(const Scene& scene, Findings& findings) {
    // A wait that another cause names is that cause's.
    const auto unexplained = [](const Observed& sleep) {
        if (sleep.label("syscall"_label) != "io_submit") return std::string();
        const Wait wait = sleep.wait();
        const bool unnamed =
            wait == Wait::kOther || wait == Wait::kDirectIo || wait == Wait::kPageCache;
        return std::string(unnamed ? wait_name(wait) : "");
    };
    for (const auto& [awaited, sleeps] : scene.tally_by("offcpu"_table, unexplained)) {
        const double scale =
            scene.correction("offcpu"_table, "syscall"_label,
                             [](const std::string& call) { return call == "io_submit"; });
        const bool direct = awaited == wait_name(Wait::kDirectIo);
        const bool buffered = awaited == wait_name(Wait::kPageCache);
        if (sleeps.rate() * scale < kWorthMentioning ||
            is_link_of_a_lock(scene,
                              direct     ? Wait::kDirectIo
                              : buffered ? Wait::kPageCache
                                         : Wait::kOther,
                              sleeps.rate()))
            continue;
        Finding& finding = findings.emplace_back(finding_from("blocking-submit", sleeps));
        scale_costs(scale, finding);
        finding.summary =
            fmt::format("io_submit sleeps {} waiting for {}, so the I/O is not asynchronous.",
                        per_second(finding.cost), awaited);
        if (direct)
            finding.evidence.emplace_back(
                "The file system finishes a write before it returns if that extends the file, or "
                "is not aligned to its blocks");
        finding.advice = direct ? "Allocate the file beforehand (fallocate), and align writes to "
                                  "the file system's blocks"
                         : buffered
                             ? "Open the file with O_DIRECT: native AIO is synchronous without it, "
                               "and waits for cached pages or metadata"
                             : "See in the stack what it sleeps for, or submit from another thread";
        finding.command = "iolens report -e offcpu --where syscall=io_submit";
    }
}

/// fsync and fallocate always go to a worker.
void find_punting(const Scene& scene, Findings& findings) {
    constexpr double kLeastPerSecond = 50;
    const auto transfers = [](const Observed& io) {
        return io.label("op"_label) == "read" || io.label("op"_label) == "write"
                   ? io.label("punted"_label)
                   : "";
    };
    std::map<std::string, Tally> by_way = scene.tally_by("uring"_table, transfers);
    const Tally& punted = by_way["yes"];
    const double share = punted.events_per_second() /
                         (punted.events_per_second() + by_way["no"].events_per_second());
    if (punted.rate() < kWorthMentioning || punted.events_per_second() < kLeastPerSecond ||
        share < 0.25)
        return;
    Finding& finding = findings.emplace_back(finding_from("blocking-submit", punted));
    // Operations in flight overlap, but they cost no more than the threads that carry them.
    const Tally workers = scene.tally("cpu"_table, &Observed::is_io_worker);
    finding.cost = std::clamp(workers.rate(), kWorthMentioning, punted.rate());
    finding.summary = fmt::format(
        "io_uring hands {:.0f}% of reads and writes, mostly {}s, to worker threads because they "
        "would block.",
        100 * share, punted.most("op"_label));
    finding.evidence.emplace_back(
        "Buffered writes, writes that extend a file, and IOSQE_ASYNC all do that");
    finding.advice = "Use O_DIRECT on a file that has been written beforehand";
    finding.trace = {"uring"_table, {{"punted"_label, "yes"}}};
    finding.command = "iolens report -e uring --where punted=yes";
}

}  // namespace

void find_blocking_submits(const Scene& scene, Findings& findings) {
    find_sleeps_in_submit(scene, findings);
    find_punting(scene, findings);
}

}  // namespace iolens
