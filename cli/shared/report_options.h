// Which samples count, what a row is, and how a report looks.
#pragma once

#include "cli/render/report_text.h"
#include "cli/shared/printing.h"

namespace iolens {

StatusOr<std::vector<std::string>> parse_keys(const std::string& text);
void declare_where(Flags& flags, std::vector<Condition>& where);
void declare_call_graph(Flags& flags, CallGraphOptions& options);

struct ReportOptions {
    ReportSpec spec;
    bool keys_given = false;

    // A command takes one of these three, each of which has the flags of the one before.
    void declare_samples(Flags& flags, const std::string& comms_flag = "-c,--comms");
    void declare_rows(Flags& flags, const std::string& comms_flag = "-c,--comms");
    void declare_tree(Flags& flags);

    /// The rows that spec_for() will need.
    Selection selection() const;
    /// With default keys that suit the profile.
    ReportSpec spec_for(const Profile& profile) const;
};

/// Of a report in perf's layout.
struct ReportLook {
    TextStyle style;
    Printing printing;

    void declare(Flags& flags);
    /// Without the graphs that its format has no place for.
    StatusOr<Report> make(const ReportOptions& options, const Profile& profile) const;
    Writer text_of(const Report& report) const;
};

}  // namespace iolens
