// Text for people to read.
#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

namespace iolens {

/// Escapes control characters, bidirectional ones too, and bytes that are not UTF-8, so that a
/// process or symbol name cannot drive the terminal.
std::string printable(std::string_view text);

/// " (did you mean a or b?)", or nothing if no candidate is near.
std::string suggest(std::string_view typed, const std::vector<std::string>& candidates);

/// However far it is. There must be a candidate.
std::string nearest(std::string_view typed, const std::vector<std::string>& candidates);

/// The text in a C array, which may fill it.
template <size_t Size>
std::string from_buffer(const char (&buffer)[Size]) {
    return {buffer, strnlen(buffer, Size)};
}

/// In quotes, if a shell would take any of it for more than text.
std::string shell_word(const std::string& text);

std::string repeat(std::string_view text, size_t times);

/// Terminal columns, taking each UTF-8 character as one.
size_t display_width(std::string_view text);

/// "1.25 ms/s", or "17 events".
std::string format_value(double value, const std::string& unit);
std::string format_nanoseconds(double ns);  // 1.25 ms
std::string format_bytes(double bytes);     // 1.25 MiB
std::string format_rate(double rate);       // 1250, 2.5 or 0.013: never 0 for something
std::string format_count(uint64_t count);   // 25K, as in perf's header

/// "1 line", or "2 lines".
std::string plural(uint64_t count, std::string_view noun);

}  // namespace iolens
