#include "daemon/export/pprof_scrape.h"

#include <absl/strings/numbers.h>

#include "daemon/store/archive.h"
#include "lib/formats/formats.h"

namespace iolens {
namespace {

constexpr int kDefaultSeconds = 30;
constexpr size_t kMostStacks = 20'000;

}  // namespace

std::string PprofScraper::index() const {
    std::string text;
    for (const std::string& name : tables())
        text += fmt::format("/debug/pprof/{}?seconds={}\n", name, kDefaultSeconds);
    return text;
}

StatusOr<PprofScraper::Request> PprofScraper::parse(const std::string& name,
                                                    const std::string& seconds) const {
    const std::string table = name == "profile" ? "cpu"_table : name;
    if (const Names known = tables(); !known.contains(table))
        return error(Code::kNotFound, "that event is not being measured; these are: {}",
                     fmt::join(known, ", "));
    int length = kDefaultSeconds;
    if (!seconds.empty() &&
        (!absl::SimpleAtoi(seconds, &length) || length < 1 || length > kMostSeconds))
        return error(Code::kInvalidArgument, "seconds is a whole number from 1 to {}",
                     kMostSeconds);
    return Request{table, absl::Seconds(length)};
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
    return write_pprof(samples);
}

}  // namespace iolens
