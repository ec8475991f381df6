#include "lib/base/compress.h"
#include "lib/formats/recognise.h"
#include "lib/profile/codec.h"

namespace iolens {
namespace {

constexpr size_t kLinesLookedAt = 5000;
constexpr size_t kBytesLookedAt = 4 << 20;

struct TextFormat {
    const char* name;
    bool (*has_line)(const Lines&);
    StatusOr<Imported> (*read)(std::string_view);
    size_t weight = 1;  // a line of titles stands for the rows under it
};

constexpr TextFormat kTextFormats[] = {
    {"opreport", is_opreport_titles, read_opreport, 20},
    {"perf lock", is_perf_lock_titles, read_perf_lock, 20},
    {"perf report", is_perf_report_line, read_perf_report, 3},
    {"bpftrace's maps", is_bpftrace_entry, read_bpftrace, 3},
    {"BCC's stacks", is_bcc_stack_end, read_bcc, 3},
    {"perf script", is_perf_script_sample, read_perf_script, 2},
    {"the kernel's call traces", is_kernel_stack_line, read_kernel_stacks}};

/// What the start of a text has.
struct Survey {
    std::array<size_t, std::size(kTextFormats)> votes{};
    size_t lines = 0;
    size_t script = 0;
    size_t folded = 0;
    size_t folded_prose = 0;
    bool has_folded_stacks = false;

    explicit Survey(std::string_view text) {
        for (Lines reader(text); lines < kLinesLookedAt && reader.next();) {
            const std::string_view line = reader.line();
            if (line.empty()) continue;
            for (size_t i = 0; i < votes.size(); ++i)
                if (kTextFormats[i].has_line(reader)) votes[i] += kTextFormats[i].weight;
            if (line.starts_with('#') || line.starts_with("//")) continue;
            ++lines;
            script += fits_perf_script(reader);
            if (!is_folded_line(line)) continue;
            ++folded;
            has_folded_stacks |= line.find(';') != std::string_view::npos;
            folded_prose += line.find(' ') != line.rfind(' ');
        }
    }

    bool is_folded_stacks() const { return has_folded_stacks && 2 * folded >= lines; }
    // Any sentence that ends with a number is a folded line, so without stacks all must be.
    bool is_folded_functions() const { return folded == lines && folded_prose == 0; }
    bool is_perf_script() const { return script > 0 && 10 * script >= 8 * lines; }
};

Status seems_to_be(std::string_view what) {
    return error(Code::kDataLoss, "it seems to be {}", what);
}

StatusOr<Imported> read_text(std::string_view text) {
    const std::string_view start = text.substr(0, kBytesLookedAt);
    const Survey survey(start);
    const size_t* most = std::ranges::max_element(survey.votes);
    if (survey.is_folded_stacks() && survey.folded > *most) return read_folded(text);
    if (*most > 0) {
        const TextFormat& format = kTextFormats[most - survey.votes.data()];
        ASSIGN_OR_RETURN(Imported imported, format.read(text));
        for (const size_t& votes : survey.votes)
            if (votes > 2 && &votes != most)
                imported.notes.push_back(
                    fmt::format("it is read as {}, but also has {}: put that in a file of its own",
                                format.name, kTextFormats[&votes - survey.votes.data()].name));
        return imported;
    }
    if (const std::string_view other = name_other_text(start); !other.empty())
        return seems_to_be(other);
    if (survey.is_perf_script()) return read_perf_script(text);
    if (survey.is_folded_functions()) return read_folded(text);
    return error(Code::kDataLoss,
                 "it is not a profile that iolens knows: it seems to be text, in which no report, "
                 "sample or stack could be found");
}

StatusOr<Imported> read_uncompressed(std::string_view bytes) {
    static const RE2 binary(R"([\x01-\x07\x10-\x1a])", kBytes);
    if (is_recording(bytes)) {
        ASSIGN_OR_RETURN(Profile profile, from_recording(bytes));
        return Imported{std::move(profile), true};
    }
    if (const std::string_view other = name_other_binary(bytes); !other.empty())
        return seems_to_be(other);
    // Every pprof file has an empty string, and so a zero byte. So has a log after a crash.
    if (bytes.find('\0') != std::string_view::npos &&
        RE2::PartialMatch(bytes.substr(0, kBytesLookedAt), binary))
        return read_pprof(bytes);
    const std::optional<std::string> tidy = tidy_paste(bytes);
    ASSIGN_OR_RETURN(Imported imported, read_text(tidy ? std::string_view(*tidy) : bytes));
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
