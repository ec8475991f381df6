#include <absl/strings/str_replace.h>

#include "lib/base/compress.h"
#include "lib/formats/lines.h"
#include "lib/profile/codec.h"

namespace iolens {
namespace {

constexpr size_t kLinesLookedAt = 5000;
constexpr size_t kLongestLineLookedAt = 64 << 10;

Status refusal(const std::string& cause) {
    return {Code::kDataLoss, cause};
}

StatusOr<Imported> read_text(std::string_view text) {
    if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
    if (text.starts_with("heap profile:") || text.starts_with("--- contention"))
        return refusal("it is in pprof's legacy text format: convert it with go tool pprof -proto");
    size_t lines = 0, folded = 0, prose = 0;
    bool stacks = false;
    for (Lines reader(text); lines < kLinesLookedAt && reader.next();) {
        const std::string_view line = reader.line();
        const std::string_view start = line.substr(0, kLongestLineLookedAt);
        if (is_opreport_header(start)) return read_opreport(text);
        if (is_perf_report_line(start)) return read_perf_report(text);
        if (line.empty() || line.starts_with('#') || line.starts_with("//")) continue;
        if (is_perf_script_sample(start)) return read_perf_script(text);
        ++lines;
        if (!is_folded_line(line)) continue;
        ++folded;
        stacks |= line.find(';') != std::string_view::npos;
        prose += line.find(' ') != line.rfind(' ');
    }
    // Any sentence that ends with a number is a folded line, so most must be, and look it.
    if (stacks ? 2 * folded >= lines : folded == lines && prose == 0) return read_folded(text);
    return refusal(
        "it is not a profile: no line is of perf script, perf report, opreport -l or folded "
        "stacks");
}

StatusOr<Imported> read_uncompressed(std::string_view bytes) {
    if (is_recording(bytes)) {
        ASSIGN_OR_RETURN(Profile profile, from_recording(bytes));
        return Imported{std::move(profile), true};
    }
    if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff"))
        return refusal("it is UTF-16: save it as UTF-8");
    if (bytes.starts_with(std::string_view("\0\0\0\0\0\0\0\0\3\0\0\0", 12)))
        return refusal(
            "it is in pprof's legacy binary format: convert it with go tool pprof -proto");
    // Every pprof file has an empty string, and so a zero byte.
    if (bytes.find('\0') != std::string_view::npos) return read_pprof(bytes);
    const bool old_mac = bytes.find('\n') == std::string_view::npos;
    ASSIGN_OR_RETURN(Imported imported,
                     old_mac ? read_text(absl::StrReplaceAll(to_absl(bytes), {{"\r", "\n"}}))
                             : read_text(bytes));
    imported.lacks_last_newline =
        !bytes.empty() && !bytes.ends_with('\n') && !bytes.ends_with('\r');
    return imported;
}

}  // namespace

StatusOr<Imported> read_any(std::string_view bytes) {
    if (!bytes.starts_with("\x1f\x8b")) return read_uncompressed(bytes);
    ASSIGN_OR_RETURN(const std::string inner, gunzip(bytes, kLargestInput));
    return read_uncompressed(inner);
}

}  // namespace iolens
