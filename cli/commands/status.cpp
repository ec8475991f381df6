#include "cli/commands/io.h"
#include "cli/render/csv.h"
#include "cli/render/json.h"
#include "cli/render/status_text.h"
#include "iolens/v1/status.pb.h"

namespace iolens {

Status run_status(const Arguments& arguments) {
    if (arguments.asks_fleet()) {
        ASSIGN_OR_RETURN(const Fleet fleet, Fleet::create(arguments.fleet));
        ASSIGN_OR_RETURN(const std::vector<FleetHost> hosts, fleet.hosts());
        return show(
            arguments, [&](Output& out) { out += fleet_text(hosts); },
            [&] { return fleet_json(hosts); }, "hosts");
    }
    ASSIGN_OR_RETURN(Hosts hosts, connect(arguments));
    const bool json = arguments.format != Format::kText;
    std::vector<std::string> answers(hosts.size());
    RETURN_IF_ERROR(hosts.ask_each([&](const DaemonClient& client, size_t i) {
        v1::DaemonStatus status;
        RETURN_IF_ERROR(client.status(status));
        answers[i] = json ? status_json(status) : status_text(status);
        return Status();
    }));
    std::erase(answers, "");
    if (arguments.format == Format::kCsv)
        for (std::string& answer : answers)
            answer = csv_of(answer, "sources", &answer == answers.data(), "host");
    return print(fmt::to_string(fmt::join(answers, json ? "" : "\n")));
}

}  // namespace iolens
