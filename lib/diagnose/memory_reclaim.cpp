#include "lib/base/text.h"
#include "lib/diagnose/scene.h"

namespace iolens {

void find_memory_reclaim(const Scene& scene, Findings& findings) {
    // Reclaim is work as well as waiting, and a twentieth of a CPU is already a lot of it.
    constexpr double kLeast = 50e6;
    const Tally slept = scene.sleeps(Wait::kReclaim);
    const Tally worked = scene.in_wait("cpu"_table, Wait::kReclaim);
    if (slept.rate() + worked.rate() < kLeast ||
        is_link_of_a_lock(scene, Wait::kReclaim, slept.rate()) ||
        worked.measure().samples + slept.measure().samples < 5)
        return;
    const bool mostly_asleep = slept.rate() > worked.rate();
    const Tally& most = mostly_asleep ? slept : worked;
    Finding& finding = findings.emplace_back(finding_from("memory-reclaim", most));
    finding.cost = slept.rate() + worked.rate();
    finding.summary = fmt::format("Threads spend {} freeing memory before they can have any.",
                                  per_second(finding.cost));
    finding.evidence = {scene.knows_cpu_time()
                            ? fmt::format("{} of that is CPU time and {} is asleep",
                                          per_second(worked.rate()), per_second(slept.rate()))
                            : "That is the time asleep; the CPU time is unknown"};
    if (const std::string cgroup = most.most("cgroup"_label); cgroup != "/")
        finding.evidence.push_back("The cgroup is " + cgroup);
    finding.advice =
        "Raise the cgroup's memory.max and memory.high, or the host's vm.min_free_kbytes; or keep "
        "streaming I/O out of the page cache";
    finding.trace = {mostly_asleep ? "offcpu"_table : "cpu"_table,
                     {{"symbol"_label, "*try_to_*_pages"}, {"pid"_label, most.most("pid"_label)}}};
    finding.command =
        fmt::format("iolens report -e {} --focus {}", mostly_asleep ? "offcpu"_table : "cpu"_table,
                    shell_word(std::string(wait_pattern(Wait::kReclaim))));
}

}  // namespace iolens
