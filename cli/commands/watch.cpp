#include "cli/commands/commands.h"
#include "cli/render/csv.h"
#include "cli/render/json.h"
#include "cli/shared/profile_source.h"
#include "cli/shared/report_options.h"

namespace iolens {
namespace {

class WatchCommand : public Command {
  public:
    void declare(Flags& flags) override {
        source_.declare_daemons_or_fleet(flags);
        flags
            .parsed("--interval", "SECONDS",
                    "Update this often; by default at the daemon's interval", parse_duration,
                    period_)
            .excludes("--fleet");
        report_.declare_tree(flags);
        look_.declare(flags);
    }

    Status run() override {
        const auto take = std::bind_front(&WatchCommand::print_update, this);
        Selection selection = report_.selection();
        std::ranges::replace(selection.keys, std::string("time"_label), std::string("host"_label));
        if (source_.asks_fleet()) {
            ASSIGN_OR_RETURN(const Fleet fleet, Fleet::create(source_.fleet));
            return fleet.watch(selection, note, take);
        }
        ASSIGN_OR_RETURN(Hosts hosts, connect(source_));
        return hosts.watch({selection, period_}, take);
    }

  private:
    Status print_update(Profile update) {
        // An interval from before a restart may be without the event.
        const std::string& event = report_.spec.event;
        if (update.tables.empty() || (!event.empty() && !update.find(event))) return {};
        if (report_.spec.has_key("time"_label)) add_time_key(update);
        ASSIGN_OR_RETURN(const Report report, look_.make(report_, update));
        if (look_.printing.format == Format::kText) return print(look_.text_of(report));
        if (look_.printing.format == Format::kJson) return print(report_json(report));
        if (report.rows.empty()) return {};
        return print(csv_of(report_json(report), "rows", !std::exchange(has_header_, true), "end"));
    }

    ProfileSource source_;
    std::optional<Duration> period_;
    ReportOptions report_;
    ReportLook look_;
    bool has_header_ = false;
};

}  // namespace

const CommandSpec kWatchCommand{"watch", "Print a report for each interval, as it closes",
                                "  iolens watch -e block --sort device,op --interval 1s",
                                make_command<WatchCommand>};

}  // namespace iolens
