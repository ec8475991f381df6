// opreport -l:
// samples  %        image name     app name   symbol name
// 22823    56.4898  libz.so.1.2.3  git        inflate_fast
#include <re2/re2.h>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include "lib/formats/lines.h"

namespace iolens {
namespace {

const RE2 kCounted(R"(Counted (\S+) events)", kBytes);
const RE2 kSampleTitles(R"((vma\s+)?samples\s+%\s+(.*?)symbol name(.*))", kBytes);
const RE2 kRow(R"([>\s]*(\d{1,12})\s+(\d+[.,](?:\d{4}|\d+e-\d+)|0)\s+(.*))", kBytes);
const RE2 kRowStart(R"(\s(\d+\s+\d+[.,]\d+(?:e-\d+)?\s))", kBytes);
const RE2 kAddress(R"(^[>\s]*[\da-f]+\s)", kBytes);
const RE2 kName(R"((\S+(?: \(tgid:[^)]*\))?(?: \(deleted\))?)\s+(.*))", kBytes);

class OpreportReader {
  public:
    StatusOr<Imported> read(std::string_view text) {
        for (Lines lines(text); lines.next();) {
            std::string line(lines.line());
            RE2::PartialMatch(line, kCounted, &event_);
            if (std::string address, names, rest;
                RE2::PartialMatch(line, kSampleTitles, &address, &names, &rest)) {
                static const RE2 readable(R"((image name\s+)?(app name\s+)?)");
                if (!RE2::FullMatch(names, readable))
                    return lines.failure(
                        "iolens reads opreport -l of one event, without cumulative or line number "
                        "columns");
                if (result_.profile.tables.size() == kMostEvents)
                    return lines.failure(
                        fmt::format("there are more than the limit of {} reports", kMostEvents));
                has_address_ = !address.empty();
                names_ = absl::StrContains(names, "image") + absl::StrContains(names, "app");
                table_.emplace(result_.profile, event_);
                // A web page may have put the whole table on this line.
                RE2::GlobalReplace(&rest, kRowStart, "\n\\1");
                for (Lines rows(rest); rows.next();)
                    if (!rows.line().empty() && !read_row(std::string(rows.line())))
                        return lines.failure(
                            "the table has lost its line breaks, and its rows cannot be told "
                            "apart");
            } else if (!read_row(line) && table_ && absl::ascii_isdigit(line[0])) {
                RETURN_IF_ERROR(lines.skip(result_));
            }
        }
        if (result_.profile.row_count() == 0)
            return error(Code::kDataLoss, "it has opreport's titles, but no rows");
        return std::move(result_);
    }

  private:
    bool read_row(std::string line) {
        PastedTable::Row row;
        std::string percent, samples, app;
        if (has_address_) RE2::Replace(&line, kAddress, "");
        if (!table_ || !RE2::FullMatch(line, kRow, &samples, &percent, &row.symbol) ||
            !absl::SimpleAtoi(samples, &row.samples))
            return false;
        for (int i = 0; i < names_; ++i)
            if (!RE2::FullMatch(std::string(row.symbol), kName, i == 0 ? &row.dso : &app,
                                &row.symbol))
                return false;
        const std::optional<double> self = parse_percent(percent);
        if (!self) return false;
        row.self = *self;
        row.kernel = absl::StrContains(row.dso, "vmlinux") || row.dso.ends_with(".ko");
        if (!app.empty()) row.labels.emplace_back("comm"_label, app);
        table_->add(row);
        return true;
    }

    Imported result_;
    std::string event_;
    std::optional<PastedTable> table_;
    bool has_address_ = false;
    int names_ = 0;  // columns before the symbol: an image, and then an application
};

}  // namespace

bool is_opreport_header(std::string_view line) {
    return RE2::PartialMatch(re2::StringPiece(line.data(), line.size()), kSampleTitles);
}

StatusOr<Imported> read_opreport(std::string_view text) {
    return OpreportReader().read(text);
}

}  // namespace iolens
