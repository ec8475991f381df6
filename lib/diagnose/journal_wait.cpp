#include "lib/base/text.h"
#include "lib/diagnose/scene.h"

namespace iolens {

void find_journal_waits(const Scene& scene, Findings& findings) {
    if (scene.has_wall()) return;  // which tells the file systems apart
    const Tally waits = scene.sleeps(Wait::kJournal);
    if (waits.rate() < kWorthMentioning || is_link_of_a_lock(scene, Wait::kJournal, waits.rate()))
        return;
    Finding& finding = findings.emplace_back(finding_from("journal-wait", waits));
    // Of the tasks that are in no system call, only io_uring's are a program's.
    const std::string syscall = waits.most("syscall"_label);
    finding.summary = fmt::format("Threads wait {} for the file system's journal, mostly in {}.",
                                  per_second(waits.rate()),
                                  syscall == "kthread" ? "io_uring's workers" : syscall);
    const Report block =
        scene.with_everyone().report(scene.profile, "block"_table, {"op"_label, "device"_label});
    if (const auto flushes = std::ranges::find_if(
            block.rows, [](const ReportRow& row) { return row.keys[0] == "flush"; });
        flushes != block.rows.end())
        finding.evidence.push_back(
            fmt::format("{} gets {} flushes a second, of {} each", flushes->keys[1],
                        format_rate(static_cast<double>(flushes->self.count) / seconds_of(block)),
                        format_nanoseconds(flushes->self.mean())));
    finding.advice =
        "Overwrite blocks that are already written and use fdatasync, which need no commit; sync "
        "less often; or put the journal on a faster device";
    finding.command = "iolens report -e offcpu --where " + shell_word("syscall=" + syscall);
}

}  // namespace iolens
