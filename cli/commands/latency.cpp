#include "cli/commands/commands.h"
#include "cli/render/json.h"
#include "cli/render/latency_text.h"
#include "cli/shared/profile_source.h"
#include "cli/shared/report_options.h"

namespace iolens {
namespace {

class LatencyCommand : public Command {
  public:
    void declare(Flags& flags) override {
        source_.declare_any_past(flags, false);
        flags.toggle("--heatmap", "Draw latency against time", heatmap_);
        flags.add("-e,--event", "EVENT", "What the heat map shows; by default block", spec_.event)
            .needs("--heatmap");
        declare_where(flags, spec_.where);
        printing_.declare(flags);
    }

    Status run() override {
        if (heatmap_) return draw_heatmap();
        const std::vector<Condition>& where = spec_.where;
        ASSIGN_OR_RETURN(const Profile profile, load_profile(source_, {latency_events(), where}));
        ASSIGN_OR_RETURN(const LatencyView view, make_latency_view(profile, where));
        return printing_.show([&](Output& out) { out += latency_text(view); },
                              [&] { return latency_json(view); }, "devices");
    }

  private:
    Status draw_heatmap() const {
        if (!source_.input.empty())
            return error(Code::kInvalidArgument,
                         "a recording is one profile, with no time axis: --heatmap needs a daemon");
        ReportSpec spec = spec_;
        if (spec.event.empty()) spec.event = "block"_table;
        spec.keys = {"host"_label};
        if (printing_.format == Format::kCsv)
            return error(Code::kInvalidArgument, "a heat map is text or json");
        ASSIGN_OR_RETURN(const Heatmap heatmap, load_heatmap(source_, spec, kHeatmapColumns));
        return print(printing_.format == Format::kJson ? heatmap_json(heatmap)
                                                       : heatmap_text(heatmap));
    }

    ProfileSource source_;
    bool heatmap_ = false;
    ReportSpec spec_;
    Printing printing_;
};

}  // namespace

const CommandSpec kLatencyCommand{
    "latency", "Show each device's latency, where the time went, and stuck requests",
    "  iolens latency --since 1m\n"
    "  iolens latency --heatmap --where device=nvme0n1 --where op=read",
    make_command<LatencyCommand>};

}  // namespace iolens
