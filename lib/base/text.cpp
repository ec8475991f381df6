#include "lib/base/text.h"

#include <algorithm>
#include <initializer_list>

#include <fmt/format.h>

namespace iolens {
namespace {

std::string scaled(double value, double step, std::initializer_list<const char*> units) {
    const auto* unit = units.begin();
    for (; value >= 999.5 && unit + 1 != units.end(); ++unit) value /= step;
    const int decimals = unit == units.begin() || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    return fmt::format("{:.{}f} {}", value, decimals, *unit);
}

}  // namespace

std::string printable(std::string_view text) {
    std::string result;
    for (size_t i = 0; i < text.size(); ++i) {
        const auto byte = static_cast<uint8_t>(text[i]);
        const bool c1_control =
            byte == 0xc2 && i + 1 < text.size() && (static_cast<uint8_t>(text[i + 1]) >> 5) == 4;
        if (c1_control)
            result += fmt::format("\\u{:04x}", static_cast<uint8_t>(text[++i]));
        else if (byte < 0x20 || byte == 0x7f)
            result += fmt::format("\\x{:02x}", byte);
        else
            result += text[i];
    }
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

std::string format_count(uint64_t count) {
    const char* suffix = "";
    for (const char* next : {"K", "M", "G"}) {
        if (count <= 1000) break;
        count /= 1000;
        suffix = next;
    }
    return fmt::format("{}{}", count, suffix);
}

}  // namespace iolens
