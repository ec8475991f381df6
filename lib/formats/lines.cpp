#include "lib/formats/lines.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>

namespace iolens {
namespace {

constexpr size_t kLargestPaste = 1 << 20;  // only so much is searched for the marks of one
constexpr size_t kWrapsFrom = 70;          // the least width at which mail programs wrap
constexpr int kMostWraps = 4;

std::string decode_quoted_printable(std::string text) {
    static const RE2 soft_break(R"(([^=])=\r?\n)", kBytes);
    static const RE2 escape(R"((?s)(.*?)=([\dA-F]{2}))", kBytes);
    RE2::GlobalReplace(&text, soft_break, "\\1");
    std::string decoded, before, digits;
    re2::StringPiece rest(text);
    while (RE2::Consume(&rest, escape, &before, &digits))
        decoded += before + absl::HexStringToBytes(digits);
    return decoded.append(rest.data(), rest.size());
}

}  // namespace

std::string_view trim(std::string_view text) {
    const absl::string_view trimmed = absl::StripAsciiWhitespace(to_absl(text));
    return {trimmed.data(), trimmed.size()};
}

bool is_ellipsis(std::string_view line) {
    static const RE2 mark(R"(\s*[\[(<]? ?(\.{2,}|…|snip) ?[\])>]?)", kBytes);
    return RE2::FullMatch(line, mark);
}

std::optional<std::string> tidy_paste(std::string_view text) {
    static const RE2 encoded(R"((?m)(=20|^.{73,74}[^=]=)\r?$)", kBytes);
    static const RE2 escaped("(?m)^&gt;", kBytes);
    static const RE2 marks(R"((?m)^\xef\xbb\xbf|\x1b\[[\d;]*m|\x00|▒|◆|^ *`+|`+ *\r?$)", kBytes);
    static const RE2 quoting("(?m)^[ \t]*>( {0,2}>)* ?", kBytes);
    static const RE2 spaces(R"(\xc2\xa0|```)", kBytes);
    static const RE2 double_spaced(R"((\S[^\n]*\n[ \r]*\n[ \t]*){8})", kBytes);
    static const RE2 bold(R"((?m)\*\*(\d+)\*\* *\r?$)", kBytes);
    static const RE2 adjacent(R"(\S[ \r]*\n[ \t]*\S)", kBytes);
    static const RE2 blank_line(R"(\n[ \r]*\n)", kBytes);
    const std::string_view start = text.substr(0, kLargestPaste);
    std::optional<std::string> tidy;
    const auto has = [&](const RE2& pattern) {
        return RE2::PartialMatch(tidy ? std::string_view(*tidy).substr(0, kLargestPaste) : start,
                                 pattern);
    };
    const auto copy = [&]() -> std::string& { return tidy ? *tidy : tidy.emplace(text); };
    if (text.find('\n') == std::string_view::npos) std::ranges::replace(copy(), '\r', '\n');
    if (has(encoded)) tidy = decode_quoted_printable(copy());
    if (has(escaped))
        absl::StrReplaceAll({{"&gt;", ">"}, {"&lt;", "<"}, {"&amp;", "&"}, {"&quot;", "\""}},
                            &copy());
    if (has(spaces)) RE2::GlobalReplace(&copy(), spaces, " ");
    for (const RE2* noise : {&marks, &quoting})
        if (has(*noise)) RE2::GlobalReplace(&copy(), *noise, "");
    if (has(bold)) RE2::GlobalReplace(&copy(), bold, "\\1");
    if (has(double_spaced) && !has(adjacent)) RE2::GlobalReplace(&copy(), blank_line, "\n");
    return tidy;
}

bool Lines::next() {
    if (rest_.empty()) return false;
    const size_t end = rest_.find('\n');
    ended_ = end != std::string_view::npos;
    line_ = rest_.substr(0, end);
    rest_.remove_prefix(line_.size() + ended_);
    line_ = line_.substr(0, line_.find_last_not_of(" \t\r") + 1);
    width_ = line_.size();
    ++number_;
    return true;
}

std::string_view Lines::peek() const {
    Lines ahead(rest_);
    return ahead.next() ? ahead.line() : "";
}

void Lines::join() {
    const std::string_view first = line_;
    if (next()) line_ = joined_.emplace_front(fmt::format("{} {}", first, trim(line_)));
}

void Lines::unwrap(Test starts_record, Test is_whole) {
    if (!starts_record(line_) || is_whole(line_)) return;
    std::string whole(line_);
    Lines ahead(rest_);
    for (int wraps = 1; wraps <= kMostWraps && ahead.next(); ++wraps) {
        if (ahead.line().empty() || starts_record(ahead.line())) return;
        if (!is_whole(whole.append(" ").append(trim(ahead.line())))) continue;
        while (wraps-- > 0) join();
        return;
    }
}

void Lines::unwrap_text(Test starts_record) {
    static const RE2 sentence(R"([A-Z][a-z]*,? .*|.*[?!.:,]\s+[A-Z].*|.*[?!.])", kBytes);
    constexpr int kLongestText = 50;
    for (int wraps = 0; wraps < kLongestText; ++wraps) {
        const std::string_view more = peek();
        const size_t word = std::min(more.find(' '), more.size());
        if (word == 0 || more.find_first_of("#|+-.\t") == 0 || width_ + 1 + word < kWrapsFrom ||
            starts_record(more) || RE2::FullMatch(more, sentence))
            return;
        join();
    }
}

Status Lines::skip(Imported& into) const {
    if (!ended_) return failure("it is cut short");
    if (into.skipped_lines++ == 0) into.first_skipped = number_;
    return {};
}

Status Lines::failure(const std::string& cause) const {
    return error(Code::kDataLoss, "line {}: {}", number_, cause);
}

Status Lines::too_deep() const {
    return failure(fmt::format("a stack is deeper than the limit of {} frames", kDeepestStack));
}

Status Lines::too_many_events() const {
    return failure(
        fmt::format("there are more than the limit of {} events or reports", kMostEvents));
}

}  // namespace iolens
