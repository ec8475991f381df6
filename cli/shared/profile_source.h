// Where commands get their profiles: daemons, the fleet store or a file, and of what time.
#pragma once

#include "cli/shared/printing.h"
#include "cli/source/fleet.h"
#include "cli/source/hosts.h"
#include "lib/elf/debug_names.h"
#include "lib/query/latency.h"

namespace iolens {

struct ProfileSource {
    std::vector<std::string> hosts;  // none for the local daemon
    TlsFiles tls;
    bool insecure = false;
    FleetAddress fleet;
    std::string input;
    std::string since;
    std::string until;
    DebugOptions debug;

    // A command takes one of these three, each of which has the flags of the one before.
    void declare_daemons(Flags& flags);
    void declare_daemons_or_fleet(Flags& flags);
    void declare_any_past(Flags& flags, bool with_stacks = true);

    /// After declare_any_past(), for a command that has no other argument.
    void declare_file_argument(Flags& flags);
    void declare_range(Flags& flags, const std::string& default_start);

    bool asks_fleet() const { return input.empty() && !fleet.url.empty(); }
};

/// $IOLENS_HOST, or else the local daemon.
std::string default_host();

/// Those of --host, or else `otherwise`.
StatusOr<Hosts> connect(const ProfileSource& source, const std::string& otherwise = default_host(),
                        const std::function<void(std::string_view)>& notes = note);

StatusOr<TimeRange> time_range(const ProfileSource& source);

/// At least the selected rows.
StatusOr<Profile> load_profile(const ProfileSource& source, const Selection& selection);

/// The conditions that choose hosts, and not rows.
StatusOr<std::vector<Condition>> conditions_on_hosts(const ProfileSource& source,
                                                     const std::vector<Condition>& where);

struct EachHost {
    std::vector<Profile> profiles;
    std::vector<std::string> unanswered;
};

/// Every row of the events, with the hosts kept apart. The conditions can leave out hosts of a
/// fleet.
StatusOr<EachHost> load_each_host(const ProfileSource& source, const std::vector<Condition>& where,
                                  const std::vector<std::string>& events = {});

/// The range in about so many profiles, in order of time. A file is one.
StatusOr<std::vector<Profile>> load_steps(const ProfileSource& source, const Selection& selection,
                                          uint32_t steps);

StatusOr<Heatmap> load_heatmap(const ProfileSource& source, const ReportSpec& spec, uint32_t steps);

/// Of the hosts that answer.
std::vector<LockBaselines> load_lock_baselines(Hosts& hosts);

}  // namespace iolens
