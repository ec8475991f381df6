#include "daemon/config/rules_file.h"

#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>

#include "daemon/config/toml_values.h"
#include "daemon/kernel/named_events.h"
#include "lib/base/text.h"
#include "lib/profile/table_spec.h"

namespace iolens {
namespace {

StatusOr<double> number_from(const toml::node& node, double least, double most) {
    ASSIGN_OR_RETURN(const std::string text, text_of(node));
    if (double number = 0; absl::SimpleAtod(text, &number) && number >= least && number <= most)
        return number;
    return error(Code::kInvalidArgument, "'{}' is not a number from {} to {}", text, least, most);
}

StatusOr<uint32_t> whole_number_from(const toml::node& node, double least, double most) {
    ASSIGN_OR_RETURN(const double number, number_from(node, least, most));
    if (number != std::floor(number))
        return error(Code::kInvalidArgument, "{} is not a whole number", number);
    return static_cast<uint32_t>(number);
}

/// Reads one rule. Its keys are taken in an order in which each can be checked against the last.
class RuleReader {
  public:
    using Key = std::pair<std::string, Status (RuleReader::*)(const toml::node&)>;

    StatusOr<Rule> read(const toml::table& section, const std::string& path) {
        const std::vector<Key> keys = {{"name", &RuleReader::name},
                                       {"event", &RuleReader::event},
                                       {"where", &RuleReader::where},
                                       {"by", &RuleReader::by},
                                       {"statistic", &RuleReader::statistic},
                                       {"above", &RuleReader::above},
                                       {"growth", &RuleReader::growth},
                                       {"for", &RuleReader::intervals},
                                       {"min_count", &RuleReader::least_count},
                                       {"enabled", &RuleReader::enabled}};
        names_event_ = section.contains("event");
        const auto names = keys | std::views::keys;
        for (const auto& [key, node] : section)
            if (std::ranges::count(names, key.str()) == 0)
                return error(Code::kInvalidArgument,
                             "{}: a rule has no key '{}'; the nearest is '{}', and the daemon's "
                             "own keys go above the first [[rule]]",
                             place_of(node, path), key.str(),
                             nearest(key.str(), {names.begin(), names.end()}));
        for (const auto& [key, take] : keys) {
            if (const toml::node* node = section.get(key))
                RETURN_IF_ERROR(
                    in_context(place_of(*node, path) + ": " + key, (this->*take)(*node)));
            else if (key == "name" || (key == "event" && rule_.event.empty()))
                return error(Code::kInvalidArgument, "{}: the rule has no {}",
                             place_of(section, path), key);
        }
        for (const char* key : {"where", "by", "statistic", "growth", "min_count"})
            if (rule_.finds_stalls && section.contains(key))
                return error(Code::kInvalidArgument,
                             "{}: the built-in {} takes only above, for and enabled; a rule of "
                             "your own needs an event",
                             place_of(section, path), rule_.name);
        if (!built_in_ && !section.contains("above") && !section.contains("growth"))
            return error(Code::kInvalidArgument, "{}: {} needs above, growth or both",
                         place_of(section, path), rule_.name);
        if (built_in_ && !section.contains("above") &&
            (rule_.statistic->unit != built_in_->statistic->unit ||
             rule_.statistic->per_second != built_in_->statistic->per_second ||
             table_.header.unit != "ns"))
            return error(Code::kInvalidArgument,
                         "{}: {} now has another unit, so it needs its own above",
                         place_of(section, path), rule_.name);
        RETURN_IF_ERROR(in_context(place_of(section, path), check_labels()));
        return rule_;
    }

  private:
    Status name(const toml::node& node) {
        ASSIGN_OR_RETURN(rule_.name, text_of(node));
        const auto allowed = [](char c) {
            return absl::ascii_isalnum(c) || c == '-' || c == '_' || c == '.';
        };
        if (rule_.name.empty() || rule_.name.size() > 64 ||
            !std::ranges::all_of(rule_.name, allowed))
            return error(Code::kInvalidArgument,
                         "it must be 1 to 64 letters, digits, dots, - and _");
        for (const Rule& rule : built_in_rules())
            // A rule of that name with an event is from before there was one built in.
            if (rule.name == rule_.name && !(rule.finds_stalls && names_event_)) {
                rule_ = rule;
                table_ = table_named(rule.event);
                built_in_ = rule;
            }
        return {};
    }

    Status event(const toml::node& node) {
        ASSIGN_OR_RETURN(rule_.event, text_of(node));
        table_ = table_named(rule_.event);
        return in_context(rule_.event, check_event_names({table_.header.event}));
    }

    Status check_labels() const {
        return check_keys({.where = rule_.where, .keys = rule_.by}, {table_.header});
    }

    Status where(const toml::node& node) {
        ASSIGN_OR_RETURN(const std::vector<std::string> texts, list_of(node));
        for (const std::string& text : texts) {
            ASSIGN_OR_RETURN(rule_.where.emplace_back(), parse_condition(text));
            absl::StripAsciiWhitespace(&rule_.where.back().value);
        }
        return check_keys({.where = rule_.where}, {table_.header});
    }

    Status by(const toml::node& node) {
        ASSIGN_OR_RETURN(rule_.by, list_of(node));
        return check_labels();
    }

    Status statistic(const toml::node& node) {
        ASSIGN_OR_RETURN(const std::string text, text_of(node));
        const auto found = std::ranges::find(statistics(), text, &Statistic::name);
        if (found == statistics().end())
            return error(Code::kInvalidArgument, "'{}' is not one of {}", text,
                         fmt::join(statistics() | std::views::transform(&Statistic::name), ", "));
        if (found->needs_histogram && !table_.has_histogram)
            return error(Code::kInvalidArgument, "{} has no percentiles", rule_.event);
        rule_.statistic = &*found;
        return {};
    }

    /// A bare number of nanoseconds is too easily a mistake for seconds.
    Status above(const toml::node& node) {
        ASSIGN_OR_RETURN(const std::string text, text_of(node));
        const std::string value(rule_.statistic->per_second ? absl::StripSuffix(text, "/s") : text);
        const bool timed = rule_.statistic->unit.empty() && table_.header.unit == "ns";
        const bool number =
            absl::SimpleAtod(value, &rule_.above) && rule_.above >= 0 && std::isfinite(rule_.above);
        if (number && (!timed || rule_.above == 0)) return {};
        const StatusOr<Duration> time = parse_duration(value);
        if (number || !time.ok() ||
            !(timed || (rule_.statistic->unit.empty() && table_.header.unit.empty())))
            return error(Code::kInvalidArgument, "'{}' is not {}", text,
                         !timed                        ? "a number"
                         : rule_.statistic->per_second ? "a time per second, such as \"50ms/s\""
                                                       : "a time, such as \"20ms\"");
        rule_.above = absl::ToDoubleNanoseconds(*time);
        return {};
    }

    Status growth(const toml::node& node) {
        ASSIGN_OR_RETURN(rule_.growth, number_from(node, 1.1, 1e6));
        return {};
    }

    Status intervals(const toml::node& node) {
        const StatusOr<uint32_t> count = whole_number_from(node, 1, 10'000);
        rule_.intervals = count.value_or(0);
        return in_context("it counts intervals", count.status());
    }

    Status least_count(const toml::node& node) {
        ASSIGN_OR_RETURN(rule_.least_count, whole_number_from(node, 0, 1e9));
        return {};
    }

    Status enabled(const toml::node& node) {
        ASSIGN_OR_RETURN(const std::string text, text_of(node));
        return absl::SimpleAtob(text, &rule_.enabled)
                   ? Status()
                   : error(Code::kInvalidArgument, "'{}' is not true or false", text);
    }

    Rule rule_;
    TableSpec table_;
    std::optional<Rule> built_in_;
    bool names_event_ = false;
};

}  // namespace

StatusOr<std::vector<Rule>> read_rules(const toml::node& sections, const std::string& path) {
    if (!sections.is_array_of_tables())
        return error(Code::kInvalidArgument, "{}: each rule is a section that starts with [[rule]]",
                     place_of(sections, path));
    std::vector<Rule> rules;
    for (const toml::node& section : *sections.as_array()) {
        if (rules.size() == kMostRules)
            return error(Code::kInvalidArgument, "{}: the limit is {} rules",
                         place_of(section, path), kMostRules);
        ASSIGN_OR_RETURN(Rule rule, RuleReader().read(*section.as_table(), path));
        if (std::ranges::count(rules, rule.name, &Rule::name) > 0)
            return error(Code::kInvalidArgument, "{}: there is already a rule called {}",
                         place_of(section, path), rule.name);
        rules.push_back(std::move(rule));
    }
    return rules;
}

}  // namespace iolens
