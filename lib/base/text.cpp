#include "lib/base/text.h"

#include <algorithm>
#include <bit>
#include <initializer_list>
#include <numeric>
#include <optional>
#include <set>
#include <utility>

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fmt/ranges.h>

namespace iolens {
namespace {

std::string scaled(double value, double step, std::initializer_list<const char*> units) {
    const auto* unit = units.begin();
    for (; value >= 999.5 && unit + 1 != units.end(); ++unit) value /= step;
    const int decimals = unit == units.begin() || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    return fmt::format("{:.{}f} {}", value, decimals, *unit);
}

/// Of the UTF-8 character that a text starts with, or 0 if that is none.
size_t character_bytes(std::string_view text) {
    const auto lead = static_cast<uint8_t>(text[0]);
    if (lead < 0x80) return 1;
    const size_t bytes = std::countl_one(lead);
    const auto continues = [](char byte) { return (byte & 0xc0) == 0x80; };
    return lead >= 0xc2 && lead <= 0xf4 && bytes <= text.size() &&
                   std::ranges::all_of(text.substr(1, bytes - 1), continues)
               ? bytes
               : 0;
}

/// Of a character of two or three bytes: whether it is a control, or reorders or breaks a line.
std::optional<uint32_t> as_control(std::string_view character) {
    if (character.size() != 2 && character.size() != 3) return std::nullopt;
    uint32_t code = static_cast<uint8_t>(character[0]) & (0x7f >> character.size());
    for (const char byte : character.substr(1)) code = code << 6 | (byte & 0x3f);
    const bool controls = code < 0xa0 || code == 0x61c || code == 0x200e || code == 0x200f ||
                          (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return controls ? std::optional(code) : std::nullopt;
}

size_t edit_distance(std::string_view a, std::string_view b) {
    std::vector<size_t> row(b.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const char letter : a) {
        size_t diagonal = row[0]++;
        for (size_t i = 1; i <= b.size(); ++i)
            diagonal = std::exchange(
                row[i], std::min({row[i] + 1, row[i - 1] + 1, diagonal + (letter != b[i - 1])}));
    }
    return row.back();
}

}  // namespace

std::string nearest(std::string_view typed, const std::vector<std::string>& candidates) {
    return std::ranges::min(candidates, {}, [&](const std::string& candidate) {
        return edit_distance(typed, candidate);
    });
}

std::string suggest(std::string_view typed, const std::vector<std::string>& candidates) {
    constexpr size_t kMost = 3;
    const size_t near = std::min({2 + typed.size() / 8, typed.size() / 2, size_t{5}});
    std::set<std::pair<size_t, std::string>> matches;
    for (const std::string& candidate : candidates) {
        if (typed.size() > candidate.size() + near) continue;
        const size_t distance = edit_distance(typed, candidate);
        if (distance <= near || (typed.size() > 3 && candidate.find(typed) != std::string::npos))
            matches.emplace(distance, candidate);
    }
    std::vector<std::string> names;
    for (const auto& [distance, name] : matches)
        if (names.size() < kMost) names.push_back(name);
    return names.empty() ? "" : fmt::format(" (did you mean {}?)", fmt::join(names, " or "));
}

std::string printable(std::string_view text) {
    if (std::ranges::all_of(text, [](char byte) { return byte >= ' ' && byte <= '~'; }))
        return std::string(text);
    std::string result;
    while (!text.empty()) {
        const auto byte = static_cast<uint8_t>(text[0]);
        const std::string_view character = text.substr(0, character_bytes(text));
        if (byte < 0x20 || byte == 0x7f || character.empty())
            result += fmt::format("\\x{:02x}", byte);
        else if (const std::optional<uint32_t> code = as_control(character))
            result += fmt::format("\\u{:04x}", *code);
        else
            result += character;
        text.remove_prefix(std::max<size_t>(character.size(), 1));
    }
    return result;
}

std::string shell_word(const std::string& text) {
    const auto plain = [](char c) {
        return absl::ascii_isalnum(c) ||
               std::string_view("_-.,:/=@").find(c) != std::string_view::npos;
    };
    if (!text.empty() && std::ranges::all_of(text, plain)) return text;
    return "'" + absl::StrReplaceAll(text, {{"'", "'\\''"}}) + "'";
}

std::string repeat(std::string_view text, size_t times) {
    std::string result;
    for (; times > 0; --times) result += text;
    return result;
}

size_t display_width(std::string_view text) {
    return std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; });
}

std::string format_nanoseconds(double ns) {
    return scaled(ns, 1000, {"ns", "us", "ms", "s"});
}

std::string format_bytes(double bytes) {
    return scaled(bytes, 1024, {"B", "KiB", "MiB", "GiB", "TiB", "PiB"});
}

std::string format_value(double value, const std::string& unit) {
    const size_t per = std::min(unit.find('/'), unit.size());
    if (unit.substr(0, per) == "ns") return format_nanoseconds(value) + unit.substr(per);
    if (unit.substr(0, per) == "bytes") return format_bytes(value) + unit.substr(per);
    if (value > 0 && value < 0.1) return fmt::format("{} {}", format_rate(value), unit);
    return fmt::format("{:.{}f} {}", value, value < 10 ? 2 : 0, unit);
}

std::string format_rate(double rate) {
    return rate > 0 && rate < 9.95 ? fmt::format("{:.2g}", rate) : fmt::format("{:.0f}", rate);
}

std::string format_count(uint64_t count) {
    const char* suffix = "";
    for (const char* next : {"K", "M", "G"}) {
        if (count <= 1000) break;
        count /= 1000;
        suffix = next;
    }
    return fmt::format("{}{}", count, suffix);
}

std::string plural(uint64_t count, std::string_view noun) {
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace iolens
