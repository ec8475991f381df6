// What a file seems to be.
#pragma once

#include "lib/formats/lines.h"

namespace iolens {

// Whether the present line could only be of that format.
bool is_perf_script_sample(const Lines& lines);
bool is_perf_report_line(const Lines& lines);
bool is_perf_lock_titles(const Lines& lines);
bool is_opreport_titles(const Lines& lines);
bool is_kernel_stack_line(const Lines& lines);
bool is_bcc_stack_end(const Lines& lines);
bool is_bpftrace_entry(const Lines& lines);

// These fit much else, so most of a file's lines must.
bool is_folded_line(std::string_view line);
bool fits_perf_script(const Lines& lines);

/// For a file that iolens does not read: what it is, to follow "it seems to be", and what to do.
/// Empty if that is not known.
std::string_view name_other_text(std::string_view text);
std::string_view name_other_binary(std::string_view bytes);

}  // namespace iolens
