#include "daemon/naming/titles.h"

#include <re2/re2.h>

#include <fstream>

#include "lib/base/pid_namespace.h"
#include "lib/base/text.h"
#include "lib/profile/fold.h"

namespace iolens {
namespace {

// Short, so that a pid's next process does not get its title.
constexpr Duration kTitlesRemembered = absl::Seconds(15);
constexpr size_t kMostCommands = 4096;

std::string read_first_argument(uint32_t pid) {
    char start[abi::TITLE_SIZE] = {};
    std::ifstream(fmt::format("/proc/{}/cmdline", pid)).read(start, sizeof start - 1);
    return from_buffer(start);
}

}  // namespace

std::string clean_title(std::string_view argument) {
    // An option, an assignment, user@host, [local], a URL, host:port, host(port) or an IP address.
    // A login shell's name starts with a dash too.
    static const RE2 suspect(R"(\s+-|(?:^|\s+)\S*(?:[=@\[]|:\S|\S\(\d|\d\.\d+\.\d+\.\d)|\s+$)",
                             RE2::Latin1);
    re2::StringPiece found;
    const re2::StringPiece text(argument.data(), argument.size());
    const bool cut = suspect.Match(text, 0, text.size(), RE2::UNANCHORED, &found, 1);
    return std::string(cut ? argument.substr(0, found.data() - text.data()) : argument);
}

void Titles::advance(Duration now) {
    now_ = now;
    std::unique_lock lock(inbox_->mutex);
    const auto read = std::exchange(inbox_->titles, {});
    lock.unlock();
    for (const auto& [pid, title] : read)
        if (const auto known = by_pid_.find(pid);
            known != by_pid_.end() && known->second.title.empty())
            known->second.title = title;

    if (now - swept_at_ < kTitlesRemembered) return;
    swept_at_ = now;
    absl::erase_if(by_pid_,
                   [&](const auto& one) { return now - one.second.used_at > kTitlesRemembered; });
    for (auto& [comm, titles] : by_command_)
        absl::erase_if(titles,
                       [&](const auto& one) { return now - one.second > absl::Minutes(10); });
    absl::erase_if(by_command_, [](const auto& one) { return one.second.empty(); });
}

void Titles::learn(const abi::origin& task) {
    if (task.has_title) by_pid_[task.pid] = {clean_title(from_buffer(task.title)), now_};
}

std::string Titles::of(const abi::origin& task) {
    if (task.kind == abi::TASK_KERNEL || task.pid == abi::FOLDED_ID) return "";
    const std::string comm = from_buffer(task.comm);
    if (task.has_title) return bounded(comm, clean_title(from_buffer(task.title)));
    const auto [known, fresh] = by_pid_.try_emplace(task.pid);
    known->second.used_at = now_;
    static const bool can_read = proc_is_the_hosts();
    if (fresh && can_read)
        reader_.post([inbox = inbox_, pid = task.pid] {
            std::string title = clean_title(read_first_argument(pid));
            const std::scoped_lock lock(inbox->mutex);
            inbox->titles.emplace_back(pid, std::move(title));
        });
    return bounded(comm, known->second.title);
}

std::string Titles::bounded(const std::string& comm, const std::string& title) {
    if (title.empty()) return title;
    if (by_command_.size() > kMostCommands) by_command_.clear();
    auto& titles = by_command_[comm];
    if (titles.size() >= kMostPerCommand && !titles.contains(title)) return std::string(kOther);
    titles[title] = now_;
    return title;
}

}  // namespace iolens
