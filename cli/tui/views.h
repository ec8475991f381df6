// What each tab shows, as lines. No terminal is involved.
#pragma once

#include "cli/tui/line.h"
#include "lib/alerts/alert.h"
#include "lib/query/locks.h"

namespace iolens {

struct Snapshot {
    std::shared_ptr<const Profile> profile;
    std::vector<Alert> alerts;
    std::vector<LockBaselines> baselines;
    std::string note;
    std::shared_ptr<const std::vector<Profile>> steps;  // for Request::chart
};

/// Made once for each snapshot; drawing it again, with other lines open, is cheap.
struct View {
    std::string titles;
    std::function<std::vector<Line>(const Folds&, const std::string& search)> lines;
};

View threads_view(const Snapshot& snapshot, const ReportSpec& spec);
View tree_view(const Profile& profile, const ReportSpec& spec);
View latency_view(const Profile& profile, const ReportSpec& spec);
View locks_view(const Snapshot& snapshot, const ReportSpec& spec);
View files_view(const Snapshot& snapshot, const ReportSpec& spec);
View alerts_view(std::vector<Alert> alerts, size_t width);
View text_view(const std::string& text);

}  // namespace iolens
