#include "cli/render/stacking.h"

#include <cmath>

#include <absl/strings/ascii.h>

#include "lib/base/text.h"

namespace iolens {
namespace {

constexpr size_t kMostEntries = 9;
constexpr double kLeastShare = 0.002;
constexpr char kRestMark = '.';

// So that a wait looks the same from one screen to the next.
const std::map<std::string, std::string, std::less<>> kWaitMarks = {
    {"running", "#"},   {"cpu", "+"},       {"cpu-limit", "Q"},   {"cache-miss", "c"},
    {"direct-io", "d"}, {"writeback", "w"}, {"flush", "f"},       {"journal", "j"},
    {"tag", "t"},       {"wbt", "W"},       {"io-limit", "I"},    {"dirty-limit", "D"},
    {"reclaim", "r"},   {"swap", "S"},      {"kernel-lock", "k"}, {"user-lock", "u"},
    {"file-lock", "l"}, {"frozen", "Z"},    {"fuse", "F"},        {"nfs", "n"},
    {"stopped", "X"},   {"unsampled", "?"}};

}  // namespace

Legend::Legend(const Shares& totals) {
    double all = 0;
    for (const auto& [name, total] : totals) all += total;
    std::vector<std::pair<std::string, double>> ranked(totals.begin(), totals.end());
    // Running is the floor that the waits stand on.
    std::ranges::sort(ranked, std::greater{}, [](const auto& one) {
        return std::tuple(one.first == "running", one.second, std::string_view(one.first));
    });
    std::string used(1, kRestMark), reserved;
    for (const auto& [name, mark] : kWaitMarks)
        if (totals.contains(name)) reserved += mark;
    for (const auto& [name, total] : ranked) {
        if (total <= 0) continue;
        if (entries_.size() == kMostEntries || total < kLeastShare * all) {
            rest_ += total / all;
            continue;
        }
        std::string letters;
        std::ranges::copy_if(name, std::back_inserter(letters), absl::ascii_isalnum);
        std::string wishes =
            letters.substr(0, 1) + absl::AsciiStrToUpper(letters.substr(0, 1)) + letters;
        std::erase_if(wishes, [&](char mark) { return reserved.find(mark) != std::string::npos; });
        if (kWaitMarks.contains(name)) wishes = kWaitMarks.at(name);
        wishes += "=*%@&$~^:";
        used += wishes[wishes.find_first_not_of(used)];
        entries_.push_back({name, used.back(), total / all});
    }
}

std::string Legend::bar(const Shares& parts, double unit, size_t length) const {
    std::string marks;
    const auto fill_to = [&](double height, char mark) {
        marks.resize(std::clamp<size_t>(std::llround(height / unit), marks.size(), length), mark);
    };
    double height = 0, all = 0;
    for (const Entry& entry : entries_)
        if (const auto part = parts.find(entry.name); part != parts.end())
            fill_to(height += part->second, entry.mark);
    for (const auto& [name, part] : parts) all += part;
    fill_to(all, kRestMark);
    return marks;
}

std::string Legend::text() const {
    std::vector<Entry> entries = entries_;
    if (rest_ > 0) entries.push_back({"the rest", kRestMark, rest_});
    std::string text, line;
    for (const Entry& entry : entries) {
        const std::string item = fmt::format(
            "  {} {} {:.1f}%", entry.mark,
            shortened(printable(entry.name.empty() ? "-" : entry.name), 64), 100 * entry.share);
        if (display_width(line + item) > kScreenWidth) text += std::exchange(line, "") + '\n';
        line += item;
    }
    return line.empty() ? text : text + line + '\n';
}

std::string shortened(const std::string& text, size_t width) {
    if (display_width(text) <= width) return text;
    std::string start = text;
    // A character goes with its first byte.
    while (display_width(start) > width - 3) start.pop_back();
    return start + "...";
}

}  // namespace iolens
