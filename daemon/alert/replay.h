// Rules and the history.
#pragma once

#include "daemon/alert/evidence.h"
#include "daemon/alert/rule_watcher.h"
#include "daemon/store/archive.h"

namespace iolens {

/// Teaches a growth rule the four weeks before `until`. `go_on` can end that early.
Status warm_up(RuleWatcher& watcher, const Archive& archive, Time until,
               const std::vector<Alert>& alerts, const std::function<bool()>& go_on);

FetchProfile fetch_from(const Archive& archive);

/// What the rules would have done in a span, in order of time, from the finest profiles that are
/// left.
StatusOr<std::vector<Alert>> replay(const std::vector<Rule>& rules, const Archive& archive,
                                    Span span, const std::function<bool()>& go_on);

}  // namespace iolens
