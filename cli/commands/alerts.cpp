#include "cli/commands/io.h"
#include "cli/render/alerts_text.h"
#include "cli/render/json.h"
#include "lib/base/file.h"

namespace iolens {
namespace {

constexpr size_t kLargestRules = 60 << 10;

/// Each change of state is printed once, also across a lost connection.
Status follow(const Arguments& arguments, Hosts& hosts, TimeRange range) {
    std::mutex mutex;
    return hosts.ask_each([&](const DaemonClient& client, size_t) {
        std::set<std::pair<int64_t, bool>> seen;
        bool was_there = false;
        bool lost = false;
        const auto connected = [&] {
            was_there = true;
            if (std::exchange(lost, false)) note(client.address() + " is back");
        };
        const auto print_change = [&](const Alert& alert) {
            const std::scoped_lock lock(mutex);
            if (!seen.emplace(alert.id(), is_firing(alert)).second) return Status();
            return print(arguments.format == Format::kJson ? alerts_json({alert})
                                                           : alert_text(alert) + '\n');
        };
        while (true) {
            Status ending = client.alerts(range, connected, print_change);
            if (!was_there || ending.code() != Code::kUnavailable) return ending;
            if (!std::exchange(lost, true))
                note(client.address() + " is left out until it is back: " + message(ending));
            absl::SleepFor(absl::Milliseconds(250));
        }
    });
}

}  // namespace

Status run_alerts(const Arguments& arguments) {
    ASSIGN_OR_RETURN(TimeRange range, time_range(arguments));
    ASSIGN_OR_RETURN(Hosts hosts, connect(arguments));
    if (arguments.replay && arguments.follow)
        return error(Code::kInvalidArgument, "a replay ends: leave out --follow");
    if (!arguments.replay && !arguments.rules.empty())
        return error(Code::kInvalidArgument, "--rules is for iolens alerts replay");
    if (arguments.follow && arguments.format == Format::kCsv)
        return error(Code::kInvalidArgument, "--follow prints text or json");
    if (arguments.follow) {
        // Fixed, so that what happens while the connection is lost is not left out.
        if (range.since <= 0) range.since += absl::ToUnixNanos(wall_time());
        return follow(arguments, hosts, range);
    }

    std::string rules;
    if (!arguments.rules.empty()) {
        ASSIGN_OR_RETURN(rules, read_file(arguments.rules, kLargestRules));
    }
    std::mutex mutex;
    std::vector<Alert> alerts;
    const auto keep = [&](const Alert& alert) {
        const std::scoped_lock lock(mutex);
        alerts.push_back(alert);
        return Status();
    };
    RETURN_IF_ERROR(hosts.ask_each([&](const DaemonClient& client, size_t) {
        return arguments.replay ? client.replay(range, rules, arguments.rules, keep)
                                : client.alerts(range, nullptr, keep);
    }));
    sort_alerts(alerts);
    return show(
        arguments, [&](Output& out) { out += alerts_text(alerts, arguments.replay); },
        [&] { return alerts_json(alerts); }, "alerts");
}

}  // namespace iolens
