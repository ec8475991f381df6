// Other tools' files.
#pragma once

#include "lib/query/samples.h"

namespace iolens {

inline constexpr size_t kLargestInput = 512 << 20;
inline constexpr size_t kDeepestStack = 4096;
inline constexpr size_t kMostEvents = 256;

struct Imported {
    Profile profile;
    bool is_recording = false;
    bool lacks_last_newline = false;
    size_t skipped_lines = 0;
    size_t first_skipped = 0;        // its number
    std::vector<std::string> notes;  // what was guessed, or left unread
};

/// Recognises the format by content. Code::kDataLoss says what is wrong, and where.
StatusOr<Imported> read_any(std::string_view bytes);

// These take text from which tidy_paste() has taken any quoting.
StatusOr<Imported> read_folded(std::string_view text);
StatusOr<Imported> read_perf_script(std::string_view text);
/// Also perf top and perf diff.
StatusOr<Imported> read_perf_report(std::string_view text);
StatusOr<Imported> read_perf_lock(std::string_view text);
StatusOr<Imported> read_opreport(std::string_view text);
/// Hung tasks and SysRq dumps in a kernel's log, and /proc/PID/stack.
StatusOr<Imported> read_kernel_stacks(std::string_view text);
StatusOr<Imported> read_bcc(std::string_view text);
StatusOr<Imported> read_bpftrace(std::string_view text);
/// Not compressed.
StatusOr<Imported> read_pprof(std::string_view bytes);

std::string write_folded(const Samples& samples);

/// What a receiver takes. The lightest samples past a limit become one, so the totals stay.
struct PprofShape {
    std::optional<Names> labels;  // or all
    size_t most_samples = SIZE_MAX;
    size_t most_bytes = SIZE_MAX;  // before compression
};

/// Compressed, as pprof's files are.
std::string write_pprof(const Samples& samples, const PprofShape& shape = {});

}  // namespace iolens
