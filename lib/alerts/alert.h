// What the daemon and the CLI both do with an alert.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "iolens/v1/alert.pb.h"
#include "lib/profile/profile.h"

namespace iolens {

using v1::Alert;

inline bool is_firing(const Alert& alert) {
    return alert.resolved_ns() == 0;
}

/// It has no end while it is firing.
Span span_of(const Alert& alert);

/// For `iolens alerts --format json` and for webhooks.
/// For --where: a label of the alert or of its findings' chains, rule, event, status or cause.
std::vector<std::string> values_of(const Alert& alert, std::string_view key);

nlohmann::ordered_json alert_json(const Alert& alert);

}  // namespace iolens
