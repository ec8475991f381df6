#include "daemon/symbols/process_files.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include "lib/base/file.h"

namespace iolens {
namespace {

/// From what is cached: a network file system may be the one that hangs.
std::optional<struct statx> regular_file(const UniqueFd& place) {
    struct statx info{};
    const bool known =
        statx(place.get(), "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_BASIC_STATS, &info) == 0;
    return known && S_ISREG(info.stx_mode) ? std::optional(info) : std::nullopt;
}

UniqueFd locate_under(const UniqueFd& root, const std::string& path, uint64_t rules) {
    const open_how how{.flags = O_PATH | O_CLOEXEC,
                       .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS | rules};
    return UniqueFd(
        static_cast<int>(syscall(SYS_openat2, root.get(), path.c_str(), &how, sizeof how)));
}

}  // namespace

ProcessFiles::ProcessFiles(uint32_t pid)
    : pid_(pid),
      own_pid_(pid),
      root_(open(fmt::format("/proc/{}/root", pid).c_str(), O_PATH | O_CLOEXEC)) {
    const std::string status = read_attribute(fmt::format("/proc/{}/status", pid));
    for (const absl::string_view line : absl::StrSplit(status, '\n')) {
        std::vector<uint32_t> numbers;
        if (line.size() < 5 || (line[0] != 'U' && line[0] != 'G' && line[0] != 'N')) continue;
        for (const absl::string_view word : absl::StrSplit(line, absl::ByAnyChar("\t ")))
            if (uint32_t number = 0; absl::SimpleAtoi(word, &number)) numbers.push_back(number);
        if (numbers.empty()) continue;
        // The last of each is the one for files, or of the innermost namespace.
        const absl::string_view key = line.substr(0, line.find(':'));
        if (key == "Uid") user_ = numbers.back();
        if (key == "Gid") groups_.push_back(numbers.back());
        if (key == "Groups") groups_.insert(groups_.end(), numbers.begin(), numbers.end());
        if (key == "NSpid") own_pid_ = numbers.back();
    }
}

std::string ProcessFiles::identify(const UniqueFd& place) {
    const auto info = regular_file(place);
    if (!info) return "";
    return fmt::format("{}{}.{}:{}:{}:{}.{}", kIdentityPrefix, info->stx_dev_major,
                       info->stx_dev_minor, info->stx_ino, info->stx_size, info->stx_mtime.tv_sec,
                       info->stx_mtime.tv_nsec);
}

/// map_files reaches deleted files and other mount namespaces, and no path can be swapped under it.
UniqueFd ProcessFiles::locate_mapping(uint64_t start, uint64_t end) const {
    return UniqueFd(open(fmt::format("/proc/{}/map_files/{:x}-{:x}", pid_, start, end).c_str(),
                         O_PATH | O_CLOEXEC));
}

UniqueFd ProcessFiles::locate(const std::string& path) const {
    return locate_under(root_, path, 0);
}

UniqueFd ProcessFiles::locate_perf_map() const {
    UniqueFd place =
        locate_under(root_, fmt::format("/tmp/perf-{}.map", own_pid_), RESOLVE_NO_SYMLINKS);
    const auto info = regular_file(place);
    return info && info->stx_uid == user_ ? std::move(place) : UniqueFd();
}

UniqueFd ProcessFiles::open_for_reading(const UniqueFd& place) const {
    const auto info = regular_file(place);
    if (!info) return UniqueFd();
    const mode_t right = info->stx_uid == user_                           ? S_IRUSR
                         : std::ranges::count(groups_, info->stx_gid) > 0 ? S_IRGRP
                                                                          : S_IROTH;
    if (user_ != 0 && !(info->stx_mode & right)) return UniqueFd();
    return UniqueFd(open(path_of(place).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
}

}  // namespace iolens
