#include "daemon/export/pprof_scrape.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include "daemon/store/archive.h"
#include "lib/base/text.h"
#include "lib/schema/lists.h"

namespace iolens {
namespace {

constexpr int kDefaultSeconds = 30;
constexpr size_t kMostStacks = 20'000;

StatusOr<size_t> number_in(const PprofScraper::Parameters& parameters, const std::string& name,
                           size_t usual, size_t least, size_t most) {
    const auto given = parameters.find(name);
    if (given == parameters.end() || given->second.empty()) return usual;
    if (size_t number = 0;
        absl::SimpleAtoi(given->second, &number) && number >= least && number <= most)
        return number;
    return error(Code::kInvalidArgument, "{} is a whole number from {} to {}", name, least, most);
}

StatusOr<Names> labels_in(const PprofScraper::Parameters& parameters) {
    // Each label multiplies a receiver's series, so a plain scrape has only those of the first
    // release.
    const auto [first, end] = parameters.equal_range("labels");
    const std::vector<std::string> known = schema::labels_where([&](const schema::Label& label) {
        return first == end
                   ? label.stored == schema::Stored::kInColumn
                   : label.scope != schema::Scope::kFrame && label.scope != schema::Scope::kQuery;
    });
    if (first == end) return Names(known.begin(), known.end());
    Names chosen;
    for (const auto& [parameter, list] : std::ranges::subrange(first, end))
        for (const absl::string_view name :
             absl::StrSplit(list, absl::ByAnyChar(", "), absl::SkipEmpty()))
            chosen.emplace(name);
    for (const std::string& name : chosen)
        if (std::ranges::count(known, name) == 0)
            return error(Code::kInvalidArgument, "there is no label '{:.64}'{}", printable(name),
                         suggest(name, known));
    return chosen;
}

}  // namespace

std::string PprofScraper::index() const {
    std::string text;
    for (const std::string& name : tables())
        text += fmt::format("/debug/pprof/{}?seconds={}\n", name, kDefaultSeconds);
    return text;
}

StatusOr<PprofScraper::Request> PprofScraper::parse(const std::string& name,
                                                    const Parameters& parameters) const {
    const std::string table = name == "profile" ? "cpu"_table : name;
    if (const Names known = tables(); !known.contains(table))
        return error(Code::kNotFound, "that event is not being measured; these are: {}",
                     fmt::join(known, ", "));
    constexpr size_t kLeastBytes = 4096, kNoLimit = 1 << 30;
    ASSIGN_OR_RETURN(const size_t seconds,
                     number_in(parameters, "seconds", kDefaultSeconds, 1, kMostSeconds));
    PprofShape shape;
    ASSIGN_OR_RETURN(shape.labels, labels_in(parameters));
    ASSIGN_OR_RETURN(shape.most_samples,
                     number_in(parameters, "max_samples", kNoLimit, 1, kNoLimit));
    ASSIGN_OR_RETURN(shape.most_bytes,
                     number_in(parameters, "max_bytes", kNoLimit, kLeastBytes, kNoLimit));
    return Request{table, absl::Seconds(seconds), shape};
}

StatusOr<std::string> PprofScraper::scrape(const Request& request,
                                           const std::function<bool()>& still_wanted) const {
    const ReportSpec spec{.event = request.table, .keys = {"symbol"_label}};
    timeline.want_slices();
    drain_now();
    const Archive archive(timeline, nullptr);
    Cursor cursor = timeline.cursor();
    const Duration end = monotonic_time() + request.length;
    Gathering gathering(memory, spec.selection(), kMostStacks);
    for (uint64_t last = UINT64_MAX; cursor.position < last;) {
        if (timeline.closed() || !still_wanted()) return absl::CancelledError();
        if (last == UINT64_MAX && monotonic_time() >= end) {
            drain_now();
            last = timeline.cursor().position;
        }
        const PiecePtr piece = archive.next(
            Timeline::Grain::kSlice, cursor,
            std::clamp(end - monotonic_time(), absl::Milliseconds(1), absl::Seconds(1)));
        if (piece) RETURN_IF_ERROR(gathering.add(*piece, true));
    }
    name_frames(gathering.profile);
    ASSIGN_OR_RETURN(const Samples samples, select_samples(gathering.profile, spec));
    return write_pprof(samples, request.shape);
}

}  // namespace iolens
