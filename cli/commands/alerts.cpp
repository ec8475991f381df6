#include "cli/commands/commands.h"
#include "cli/render/alerts_text.h"
#include "cli/render/json.h"
#include "cli/shared/profile_source.h"
#include "cli/shared/report_options.h"
#include "lib/base/file.h"

namespace iolens {
namespace {

constexpr size_t kLargestRules = 60 << 10;
constexpr std::string_view kOwnKeys[] = {"rule", "event", "status", "cause"};

class AlertsCommand : public Command {
  public:
    void declare(Flags& flags) override {
        source_.declare_daemons(flags);
        const auto take_replay = [this](const std::string&) {
            replay_ = true;
            return Status();
        };
        flags.each("replay", "", "Show what rules would have done with the history", take_replay)
            .one_of({"replay"});
        flags.add("--rules", "FILE", "The rules to replay; by default the daemon's", rules_);
        source_.declare_range(flags, "all that are kept, or 1d for a replay");
        flags.toggle("-f,--follow", "Print alerts as they fire and resolve", follow_)
            .excludes("--until");
        declare_where(flags, where_);
        flags.toggle("-v,--verbose", "Show the evidence of past alerts too", verbose_);
        printing_.declare(flags);
    }

    Status run() override {
        ASSIGN_OR_RETURN(TimeRange range, time_range(source_));
        for (const Condition& condition : where_)
            if (!find_declared(schema::kLabels, condition.label) &&
                std::ranges::count(kOwnKeys, condition.label) == 0)
                return error(Code::kInvalidArgument,
                             "'{}' is not a key of alerts; the keys are {} and the labels",
                             condition.label, fmt::join(kOwnKeys, ", "));
        ASSIGN_OR_RETURN(Hosts hosts, connect(source_));
        if (replay_ && follow_)
            return error(Code::kInvalidArgument, "a replay ends: leave out --follow");
        if (!replay_ && !rules_.empty())
            return error(Code::kInvalidArgument, "--rules is for iolens alerts replay");
        if (follow_ && printing_.format == Format::kCsv)
            return error(Code::kInvalidArgument, "--follow prints text or json");
        if (follow_) {
            // Fixed, so that what happens while the connection is lost is not left out.
            if (range.since <= 0) range.since += absl::ToUnixNanos(wall_time());
            return follow(hosts, range);
        }

        std::string rules;
        if (!rules_.empty()) {
            ASSIGN_OR_RETURN(rules, read_file(rules_, kLargestRules));
        }
        std::mutex mutex;
        std::vector<Alert> alerts;
        const auto keep = [&](const Alert& alert) {
            const std::scoped_lock lock(mutex);
            if (matches(alert)) alerts.push_back(alert);
            return Status();
        };
        RETURN_IF_ERROR(hosts.ask_each([&](const DaemonClient& client, size_t) {
            return replay_ ? client.replay(range, rules, rules_, keep)
                           : client.alerts(range, nullptr, keep);
        }));
        sort_alerts(alerts);
        return printing_.show([&](Output& out) { out += alerts_text(alerts, replay_, verbose_); },
                              [&] { return alerts_json(alerts); }, "alerts");
    }

  private:
    bool matches(const Alert& alert) const {
        return std::ranges::all_of(where_, [&](const Condition& condition) {
            return std::ranges::any_of(
                values_of(alert, condition.label),
                [&](const std::string& value) { return allows(where_, condition.label, value); });
        });
    }

    /// Each change of state is printed once, also across a lost connection.
    Status follow(Hosts& hosts, TimeRange range) const {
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
                if (!matches(alert) || !seen.emplace(alert.id(), is_firing(alert)).second)
                    return Status();
                return print(printing_.format == Format::kJson ? alerts_json({alert})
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

    ProfileSource source_;
    bool replay_ = false;
    std::string rules_;
    bool follow_ = false;
    bool verbose_ = false;
    std::vector<Condition> where_;
    Printing printing_;
};

}  // namespace

const CommandSpec kAlertsCommand{
    "alerts", "List alerts with their evidence, follow them, or try rules on the history",
    "  iolens alerts --since 1d --where rule=stall\n"
    "  iolens alerts --follow --format json\n"
    "  iolens alerts replay --since 7d --rules new-rules.toml",
    make_command<AlertsCommand>};

}  // namespace iolens
