#include "cli/render/threads_text.h"

#include "cli/render/columns.h"
#include "cli/render/phrases.h"
#include "cli/render/stacking.h"
#include "lib/profile/fold.h"

namespace iolens {
namespace {

constexpr size_t kBarLength = 20;
constexpr size_t kNameWidth = 24;
constexpr size_t kIndent = 10;

/// The title, where that says more than the name.
std::string name_of(const Thread& thread, bool many_hosts) {
    const bool tells = thread.pid == thread.tid && thread.title.find(' ') != std::string::npos;
    return printable((many_hosts ? thread.host + ":" : "") + (tells ? thread.title : thread.comm));
}

/// Threads that wait in one place are shown once, by the one that has waited longest.
std::string blocked_text(const ThreadView& view, size_t most, bool many_hosts) {
    const std::string when = format_time_and_zone(view.at);
    if (view.blocked.empty())
        return fmt::format("No thread {}had been blocked for half a second at {}.\n",
                           view.filtered ? "that matches " : "", when);
    std::vector<std::pair<const BlockedThread*, size_t>> groups;
    const auto place = [](const BlockedThread& one) {
        return std::tie(one.host, one.comm, one.title, one.wait, one.file, one.holder_tid,
                        one.stack);
    };
    for (const BlockedThread& one : view.blocked) {
        const auto group = std::ranges::find_if(
            groups, [&](const auto& known) { return place(*known.first) == place(one); });
        if (group == groups.end())
            groups.emplace_back(&one, 0);
        else
            ++group->second;
    }

    std::string text =
        fmt::format("Blocked at {}: {}{}\n", when,
                    std::ranges::count(view.blocked, kOther, &Thread::tid) ? "at least " : "",
                    plural(view.blocked.size(), "thread"));
    for (const auto& [one, others] : groups | std::views::take(most)) {
        text += fmt::format("{:>8}  {} ({}{}){}\n", format_duration(one->age),
                            name_of(*one, many_hosts), one->pid,
                            one->tid == kOther     ? ", several threads"
                            : one->tid == one->pid ? ""
                                                   : ", thread " + one->tid,
                            others ? fmt::format(" and {} more", others) : "");
        std::string wait = one->wait;
        if (one->syscall != "kthread") wait += " in " + one->syscall;
        if (!one->file.empty()) wait += " of " + one->file;
        if (!one->holder_tid.empty())
            wait += fmt::format(", held by {} ({})", one->holder, one->holder_tid);
        text +=
            std::string(kIndent, ' ') + printable(wait) + '\n' + stack_text(one->stack, kIndent, 2);
    }
    if (groups.size() > most)
        text += fmt::format("And in {}.\n", plural(groups.size() - most, "other place"));
    return text;
}

Shares shares_of(const ThreadTime& thread) {
    Shares shares;
    for (const auto& [wait, time] : thread.waits)
        shares[wait] =
            static_cast<double>(time) / std::max(absl::ToDoubleNanoseconds(thread.covered), 1.0);
    return shares;
}

std::string bars_text(const ThreadView& view, size_t most, bool many_hosts) {
    if (view.threads.empty()) return "No thread that matches was busy.\n";
    const auto shown = view.threads | std::views::take(most);
    Shares totals;
    for (const ThreadTime& thread : shown)
        for (const auto& [wait, share] : shares_of(thread)) totals[wait] += share;
    const Legend legend(totals);

    Columns table({{"Thread"}, {"Tid", kRight}, {"Busy", kRight}, {"Of the time"}, {"Most"}});
    for (const ThreadTime& thread : shown) {
        const Shares shares = shares_of(thread);
        double busy = 0;
        for (const auto& [wait, share] : shares) busy += share;
        const auto& [wait, share] =
            *std::ranges::max_element(shares, {}, &Shares::value_type::second);
        table.add({shortened(name_of(thread, many_hosts), kNameWidth), thread.tid,
                   busy > 1.5 ? fmt::format("{:.0f}x", busy) : fmt::format("{:.1f}%", 100 * busy),
                   fmt::format("|{:{}}|",
                               legend.bar(shares, std::max(busy, 1.0) / kBarLength, kBarLength),
                               kBarLength),
                   fmt::format("{} {:.0f}%", wait, 100 * share / std::max(busy, 1.0))});
    }
    std::string text = table.text() + legend.text();
    if (view.threads.size() > most)
        text += fmt::format("# {} were less busy\n",
                            plural(view.threads.size() - most, "other thread"));
    return text;
}

}  // namespace

std::string threads_text(const ThreadView& view, size_t most) {
    const bool many_hosts = view.coverage.host_names().size() > 1;
    std::string text = describe_coverage(view.coverage);
    for (const std::string& caveat : view.caveats) text += "# " + printable(caveat) + '\n';
    if (!view.losses.empty()) text += "# Losses: " + describe_losses(view.losses) + '\n';
    text += '\n' + blocked_text(view, most, many_hosts) + '\n' + bars_text(view, most, many_hosts);
    if (view.filtered && view.idle)
        text += fmt::format(
            "# Idle time, {}, is left out: --where state=idle shows it. It has the waits\n"
            "# for rwlocks, semaphores and condition variables\n",
            time_of(view.idle));
    return text;
}

}  // namespace iolens
