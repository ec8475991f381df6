#pragma once

#include "daemon/options/rule.h"
#include "lib/alerts/alert.h"
#include "lib/diagnose/diagnose.h"

namespace iolens {

/// The selected rows of a time; empty if they cannot be had.
using FetchProfile = std::function<Profile(Span, const Selection&)>;

/// Compares the alert's time with its `before_span`, and words what it finds.
void add_evidence(const Rule& rule, Alert& alert, const FetchProfile& fetch);

void add_finding(const Finding& finding, Alert& alert);

}  // namespace iolens
