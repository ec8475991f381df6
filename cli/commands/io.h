// Where commands get their profiles, and where they put their answers.
#pragma once

#include "cli/commands/commands.h"
#include "cli/render/output.h"
#include "cli/source/fleet.h"
#include "cli/source/hosts.h"
#include "lib/query/latency.h"

namespace iolens {

/// A line for the person, to standard error.
void note(std::string_view text);

/// Those of --host, or else `otherwise`.
StatusOr<Hosts> connect(const Arguments& arguments, const std::string& otherwise = kDefaultAddress,
                        const std::function<void(std::string_view)>& notes = note);

StatusOr<TimeRange> time_range(const Arguments& arguments);

/// At least the selected rows, from -i or else from the daemons.
StatusOr<Profile> load_profile(const Arguments& arguments, const Selection& selection);

/// Those of --where that choose hosts, and not rows.
StatusOr<std::vector<Condition>> conditions_on_hosts(const Arguments& arguments);

struct EachHost {
    std::vector<Profile> profiles;
    std::vector<std::string> unanswered;
};

/// Every row, with the hosts kept apart.
StatusOr<EachHost> load_each_host(const Arguments& arguments);

StatusOr<Heatmap> load_heatmap(const Arguments& arguments, const ReportSpec& spec, uint32_t steps);

/// Of the hosts that answer.
std::vector<LockBaselines> load_lock_baselines(Hosts& hosts);

/// The report that was asked for, with default keys that suit the profile.
ReportSpec report_for(const Arguments& arguments, const Profile& profile);

using Writer = std::function<void(Output&)>;

/// Prints in --format; CSV is the JSON's `list`. Text for a terminal goes through the pager.
Status show(const Arguments& arguments, const Writer& text,
            const std::function<std::string()>& json, const std::string& list);

/// Data, to standard output.
Status print(const Writer& write);
Status print(std::string_view text);

}  // namespace iolens
