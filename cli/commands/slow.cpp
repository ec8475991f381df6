#include "cli/commands/commands.h"
#include "cli/render/files_text.h"
#include "cli/render/json.h"
#include "cli/shared/profile_source.h"
#include "cli/shared/report_options.h"
#include "lib/profile/slowest.h"

namespace iolens {
namespace {

class SlowCommand : public Command {
  public:
    void declare(Flags& flags) override {
        source_.declare_any_past(flags);
        flags
            .add("-e,--event", "block|fsync|wall",
                 "Only requests, fsyncs or waits; may be repeated", events_)
            .split_at_commas()
            .one_of(slow_events());
        declare_where(flags, where_);
        flags.add("-n,--lines", "N", "So many operations; by default 10", lines_)
            .from_to(1, INT32_MAX);
        printing_.declare(flags);
    }

    Status run() override {
        if (events_.empty()) events_ = slow_events();
        Selection selection{slow_tables(events_)};
        if (source_.asks_fleet()) {
            ASSIGN_OR_RETURN(selection.where, conditions_on_hosts(source_, where_));
        }
        ASSIGN_OR_RETURN(const Profile profile, load_profile(source_, selection));
        ASSIGN_OR_RETURN(const SlowView view, make_slow_view(profile, events_, where_, lines_));
        return printing_.show([&](Output& out) { out += slow_text(view); },
                              [&] { return slow_json(view); }, "operations");
    }

  private:
    ProfileSource source_;
    std::vector<std::string> events_;
    std::vector<Condition> where_;
    size_t lines_ = kSlowestKept;
    Printing printing_;
};

}  // namespace

const CommandSpec kSlowCommand{"slow", "List the slowest single requests, fsyncs and waits",
                               "  iolens slow --since 1h\n"
                               "  iolens slow -e fsync --since 03:10 --until 03:15",
                               make_command<SlowCommand>};

}  // namespace iolens
