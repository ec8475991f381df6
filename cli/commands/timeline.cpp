#include "cli/commands/commands.h"
#include "cli/render/json.h"
#include "cli/render/time_chart_text.h"
#include "cli/shared/profile_source.h"
#include "cli/shared/report_options.h"

namespace iolens {
namespace {

class TimelineCommand : public Command {
  public:
    void declare(Flags& flags) override {
        source_.declare_any_past(flags);
        flags.add("-e,--event", "EVENT", "The event; by default wall", spec_.event);
        flags.parsed("-s,--sort", "KEY,KEY", "What to stack; by default wait, device or comm",
                     parse_keys, spec_.keys);
        declare_where(flags, spec_.where);
        printing_.declare(flags);
    }

    Status run() override {
        if (spec_.keys.empty()) spec_.keys = chart_keys(spec_.event);
        ASSIGN_OR_RETURN(const std::vector<Profile> steps,
                         load_steps(source_, spec_.selection(), kChartColumns));
        ASSIGN_OR_RETURN(TimeChart chart, make_time_chart(steps, spec_));
        chart.coverage.unanswered = steps.front().coverage.unanswered;
        const bool flat = printing_.format == Format::kCsv;
        return printing_.show([&](Output& out) { out += time_chart_text(chart); },
                              [&] { return time_chart_json(chart, flat); }, "columns");
    }

  private:
    ProfileSource source_;
    ReportSpec spec_ = ReportSpec::flat("wall"_table, {}, {});
    Printing printing_;
};

}  // namespace

const CommandSpec kTimelineCommand{
    "timeline", "Chart threads' time by wait, or any event by any key, against time",
    "  iolens timeline --since 1h\n"
    "  iolens timeline --where comm=postgres --sort title\n"
    "  iolens timeline -e block --sort comm --since 03:10 --until 03:15",
    make_command<TimelineCommand>};

}  // namespace iolens
