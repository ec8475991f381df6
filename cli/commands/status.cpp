#include "cli/commands/commands.h"
#include "cli/render/csv.h"
#include "cli/render/json.h"
#include "cli/render/status_text.h"
#include "cli/shared/profile_source.h"
#include "iolens/v1/status.pb.h"

namespace iolens {
namespace {

class StatusCommand : public Command {
  public:
    void declare(Flags& flags) override {
        source_.declare_daemons_or_fleet(flags);
        printing_.declare(flags);
    }

    Status run() override {
        if (source_.asks_fleet()) {
            ASSIGN_OR_RETURN(const Fleet fleet, Fleet::create(source_.fleet));
            ASSIGN_OR_RETURN(const std::vector<FleetHost> hosts, fleet.hosts());
            return printing_.show([&](Output& out) { out += fleet_text(hosts); },
                                  [&] { return fleet_json(hosts); }, "hosts");
        }
        ASSIGN_OR_RETURN(Hosts hosts, connect(source_));
        const bool json = printing_.format != Format::kText;
        std::vector<std::string> answers(hosts.size());
        RETURN_IF_ERROR(hosts.ask_each([&](const DaemonClient& client, size_t i) {
            v1::DaemonStatus status;
            RETURN_IF_ERROR(client.status(status));
            answers[i] = json ? status_json(status) : status_text(status);
            return Status();
        }));
        std::erase(answers, "");
        if (printing_.format == Format::kCsv)
            for (std::string& answer : answers)
                answer = csv_of(answer, "sources", &answer == answers.data(), "host"_label);
        return print(fmt::to_string(fmt::join(answers, json ? "" : "\n")));
    }

  private:
    ProfileSource source_;
    Printing printing_;
};

}  // namespace

const CommandSpec kStatusCommand{"status", "Show what the daemon measures, and what it has lost",
                                 "  iolens status", make_command<StatusCommand>};

}  // namespace iolens
