#include "lib/formats/perf_sample.h"

#include <absl/strings/numbers.h>

namespace iolens {
namespace {

// The widths that perf pads these to. They tell numbers apart where fields are left out.
constexpr size_t kCommWidth = 16;
constexpr size_t kPidWidth = 5;
constexpr size_t kPeriodWidth = 10;
constexpr size_t kAddressWidth = 16;

const std::string kTask = R"(\s*(?:(\S.*?)\s+)??(?:(-?\d+)(?:/(-?\d+))?\s+)?(?:\[(-?\d+)\]\s+)?)"
                          R"((?:[KUHGg]{1,2}\s+)?(?:\d{4}-\d\d-\d\d [\d:.]+\s+)?)";
const std::string kDetails = R"(ABI:\d|0x[\da-f]+(?:\(.*?\))?/0x|ilen: |insn: |IPC: )";

bool is_made_of(std::string_view text, const char* characters) {
    return !text.empty() && text.find_first_not_of(characters) == std::string_view::npos;
}

/// With the spaces before it. It is a part of `line`.
size_t padded_width(std::string_view line, std::string_view word) {
    const size_t start = word.data() - line.data();
    return word.size() + start - (line.substr(0, start).find_last_not_of(' ') + 1);
}

/// Where an address starts that is as wide as perf prints one. A sample's own is the last that has
/// a name after it.
size_t find_address(std::string_view text) {
    size_t named = std::string_view::npos, last = named;
    bool after_address = false;
    for (size_t start = text.find_first_not_of(' '); start != std::string_view::npos;) {
        const std::string_view word = text.substr(start, text.find(' ', start) - start);
        const bool is_address =
            is_made_of(word, "0123456789abcdef") && padded_width(text, word) >= kAddressWidth;
        if (is_address) last = start;
        if (std::exchange(after_address, is_address) && !is_address) named = last;
        start = text.find_first_not_of(' ', start + word.size());
    }
    return named == std::string_view::npos ? last : named;
}

std::string_view without_details(std::string_view frame) {
    static const RE2 details("(.*?)(?: +(?:" + kDetails + R"().*|  +[\da-f]+(?: +\w+)*))", kBytes);
    re2::StringPiece kept;
    return !frame.ends_with(')') && RE2::FullMatch(frame, details, &kept)
               ? std::string_view(kept.data(), kept.size())
               : frame;
}

void split_rest(std::string_view rest, SampleLine& sample) {
    static const RE2 tracepoint(R"(\w+:\w*[^ukhIGHpPSDWeb\W]\w*)", kBytes);
    static const RE2 surely_a_frame(R"([\da-f]+ .* \(.*\)|f{4}[\da-f]{12} \S+)", kBytes);
    const size_t address = find_address(rest);
    sample.frame =
        without_details(trim(address == std::string_view::npos ? rest : rest.substr(address)));
    if (!RE2::FullMatch(sample.event, tracepoint)) return;
    if (!RE2::FullMatch(sample.frame, surely_a_frame)) sample.frame = "";
    sample.trace = trim(
        rest.substr(0, sample.frame.empty() ? rest.size() : sample.frame.data() - rest.data()));
}

/// Without a time, only its width says whether a number ends a name, or is a process or a period.
void place_numbers(std::string_view line, SampleLine& sample) {
    const bool is_padded = sample.event.empty() || line.find("  ") != std::string_view::npos;
    if (is_padded && !sample.comm.empty() && !sample.pid.empty() &&
        padded_width(line, sample.pid) <= kPidWidth) {
        sample.comm = {sample.comm.begin(), sample.pid.end()};
        sample.pid = std::exchange(sample.period, "");
    }
    if (sample.pid.empty() || !sample.period.empty()) return;
    // At the start of a line, more spaces may be a paste's indent.
    const size_t width = padded_width(line, sample.pid);
    if (sample.comm.empty() ? width == kPeriodWidth : width > kPeriodWidth)
        sample.period = std::exchange(sample.pid, "");
}

/// The pattern's groups are the task's four, and then a time, a period, an event and the rest.
std::optional<SampleLine> match_sample(std::string_view line, const RE2& pattern) {
    std::array<re2::StringPiece, 9> groups;
    if (!pattern.Match(line, 0, line.size(), RE2::ANCHOR_BOTH, groups.data(), groups.size()))
        return std::nullopt;
    const auto group = [&](size_t i) {
        return std::string_view(groups[i].data(), groups[i].size());
    };
    SampleLine sample{group(1), group(2), group(3), group(4), group(5), group(6), group(7)};
    std::string_view rest = group(8);
    if (sample.time.empty() && sample.tid.empty() && sample.cpu.empty())
        place_numbers(line, sample);
    // An address can be all digits too.
    if (!sample.time.empty() && sample.event.empty() && !sample.period.empty() &&
        padded_width(line, sample.period) >= kAddressWidth) {
        rest = line.substr(sample.time.data() - line.data() + sample.time.size() + 1);
        sample.period = "";
    }
    split_rest(rest, sample);
    return sample;
}

}  // namespace

bool SampleLine::is_sure() const {
    if (comm.empty() || pid.empty()) return false;
    if (!time.empty()) return !event.empty() || time.size() - time.find_first_of(".,") > 6;
    return trace.empty() && (frame.empty() || frame.ends_with(')'));
}

/// A name can hold spaces and numbers, so the form with a time, which is the surer, goes first.
std::optional<SampleLine> parse_sample(std::string_view line) {
    static const RE2 timed(kTask + R"((\d+[.,]\d+):(?:\s+(\d+))?(?:\s+([^\s\d]\S*):)?(\s.*)?)",
                           kBytes);
    static const RE2 untimed(
        kTask + R"(()(?:(\d+)\s+)?([a-zA-Z]\w*[-:/._][\w./=,:-]*|cycles|instructions|branches|)"
                R"(faults|cs|r[\da-f]{2,}):(\s.*)?)",
        kBytes);
    const std::optional<SampleLine> sample = match_sample(line, timed);
    return sample ? sample : match_sample(line, untimed);
}

std::optional<SampleLine> parse_bare_sample(std::string_view line, std::string_view next) {
    static const RE2 bare(
        R"((?:\s*(\S.*?))??(?:(?:^|\s+)(\d+)(?:/(\d+))?)?(?:\s*\[(\d+)\])?()(?:\s+(\d+))?()())",
        kBytes);
    static const RE2 numbers(R"(( +[\d/\[\]]+)*)", kBytes);
    const size_t address = find_address(line);
    const bool has_comm = line.starts_with(' ') && line.size() >= kCommWidth &&
                          std::isgraph(line[kCommWidth - 1]) &&
                          RE2::FullMatch(line.substr(kCommWidth), numbers);
    if (line.starts_with('\t') || is_chain_line(line) ||
        (address == std::string_view::npos && !has_comm && !is_chain_line(next)))
        return std::nullopt;
    const std::string_view before = line.substr(0, address);
    std::optional<SampleLine> sample =
        match_sample(before.substr(0, before.find_last_not_of(' ') + 1), bare);
    if (sample && address != std::string_view::npos)
        sample->frame = without_details(line.substr(address));
    return sample;
}

std::optional<FrameLine> parse_frame(std::string_view line, bool needs_module) {
    FrameLine frame;
    const size_t space = std::min(line.find(' '), line.size());
    if (!absl::SimpleHexAtoi(to_absl(line.substr(0, space)), &frame.address)) return std::nullopt;
    size_t open = line.size() - 1;
    for (int depth = line.ends_with(')'); depth > 0 && open > space;
         depth += (line[open] == ')') - (line[open] == '('))
        --open;
    if (line.ends_with(')') && open > space && line[open - 1] == ' ')
        frame.module = line.substr(open + 1, line.size() - open - 2);
    else if (needs_module)
        return std::nullopt;
    else
        open = line.size();
    frame.symbol = trim(line.substr(space, open - space));
    const size_t plus = frame.symbol.rfind("+0x");
    if (uint64_t offset = 0; plus != std::string_view::npos &&
                             absl::SimpleHexAtoi(to_absl(frame.symbol.substr(plus + 1)), &offset)) {
        frame.symbol = frame.symbol.substr(0, plus);
        frame.start = frame.address - offset;
    }
    return frame;
}

bool is_chain_line(std::string_view line) {
    constexpr size_t kTab = 8;
    if (const size_t tab = line.find_first_not_of(' '); tab < line.size() && line[tab] == '\t')
        return find_address(line.substr(tab + 1, kAddressWidth)) < kAddressWidth;
    const std::string_view word = trim(line).substr(0, trim(line).find(' '));
    return is_made_of(word, "0123456789abcdef") && padded_width(line, word) >= kTab + kAddressWidth;
}

bool is_detail_line(std::string_view line) {
    static const RE2 detail(
        R"(\s*(?:\S*:\d+(?: \(inlined\))?|\S+\[[\da-f]+\]|(?:)" + kDetails + ").*)", kBytes);
    return RE2::FullMatch(line, detail);
}

}  // namespace iolens
