// The lines of perf script, with any of its fields.
#pragma once

#include "lib/formats/lines.h"

namespace iolens {

/// What perf did not print is empty.
struct SampleLine {
    std::string_view comm, pid, tid, cpu, time, period, event;
    std::string_view trace;  // a tracepoint's text
    std::string_view frame;  // of a sample without a call chain

    /// Whether no other program would print such a line.
    bool is_sure() const;
};

/// With a time or an event.
std::optional<SampleLine> parse_sample(std::string_view line);
/// Without either. Only the widths of its fields, or a call chain below, show that it is one.
std::optional<SampleLine> parse_bare_sample(std::string_view line, std::string_view next);

struct FrameLine {
    uint64_t address = 0;
    std::optional<uint64_t> start;  // of the function
    std::string_view symbol;
    std::string_view module;
};

/// Some -F leave out the module.
std::optional<FrameLine> parse_frame(std::string_view line, bool needs_module);

/// As perf prints it, with a wide address after a tab, or after the spaces of one.
bool is_chain_line(std::string_view line);
/// A source line, registers, branches or an instruction.
bool is_detail_line(std::string_view line);

}  // namespace iolens
