#include "daemon/config/config_file.h"

#include <algorithm>

#include <absl/strings/str_replace.h>

#include "daemon/config/rules_file.h"
#include "daemon/kernel/named_events.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/profile/table_spec.h"

namespace iolens {
namespace {

constexpr size_t kLargestConfig = 1 << 20;

bool is_setting(std::string_view key) {
    return std::ranges::count(settings(), absl::StrReplaceAll(std::string(key), {{"_", "-"}}),
                              &Setting::name) > 0;
}

StatusOr<Setting::Values> values_of(const toml::node& node, const Setting& setting) {
    if (const toml::table* labels = node.as_table(); labels && setting.name == "labels") {
        Setting::Values values;
        for (const auto& [name, value] : *labels) {
            // Under [labels], TOML takes every later key for a label.
            if (is_setting(name.str()))
                return error(Code::kInvalidArgument, "{} is a setting: move it above [labels]",
                             name.str());
            ASSIGN_OR_RETURN(const std::string text, text_of(value));
            values.push_back(fmt::format("{}={}", name.str(), text));
        }
        return values;
    }
    if (setting.kind == Setting::Kind::kList) return list_of(node);
    ASSIGN_OR_RETURN(const std::string text, text_of(node));
    return Setting::Values{text};
}

Status apply_key(const std::string& key, const toml::node& node, Names& seen, Options& options) {
    const std::string name = absl::StrReplaceAll(key, {{"_", "-"}});
    const auto setting = std::ranges::find(settings(), name, &Setting::name);
    if (setting == settings().end()) {
        if (node.is_table() || node.is_array_of_tables())
            return error(Code::kInvalidArgument,
                         "there is no section [{}]: every key stands at the top, and each rule "
                         "under [[rule]]",
                         key);
        std::vector<std::string> keys;
        for (const Setting& known : settings())
            keys.push_back(absl::StrReplaceAll(known.name, {{"-", "_"}}));
        return error(Code::kInvalidArgument, "there is no key '{}'; the nearest is '{}'", key,
                     nearest(key, keys));
    }
    if (!seen.insert(name).second)
        return error(Code::kInvalidArgument, "{} is set twice, with - and with _", key);
    const StatusOr<Setting::Values> values = values_of(node, *setting);
    Status status = values.ok() ? setting->apply(*values, options) : values.status();
    if (status.ok() && name == "events") status = check_event_names(options.events);
    return in_context(key, status);
}

}  // namespace

Status apply_config_file(const std::string& path, Options& options) {
    ASSIGN_OR_RETURN(const std::string text, read_file(path, kLargestConfig));
    ASSIGN_OR_RETURN(const toml::table table, parse_toml(text, path));
    Names seen;
    for (const auto& [key, node] : table)
        if (key != "rule")
            RETURN_IF_ERROR(in_context(fmt::format("{}:{}", path, key.source().begin.line),
                                       apply_key(std::string(key.str()), node, seen, options)));
    if (!table.contains("rule")) return {};

    ASSIGN_OR_RETURN(const std::vector<Rule> rules, read_rules(*table.get("rule"), path));
    for (size_t i = 0; i < rules.size(); ++i) {
        std::erase_if(options.rules,
                      [&](const Rule& built_in) { return built_in.name == rules[i].name; });
        options.rules.push_back(rules[i]);
        if (rules[i].enabled && !rules[i].finds_stalls)
            options.needed_events.emplace(table_named(rules[i].event).header.event,
                                          place_of(*table["rule"][i].node(), path));
    }
    return {};
}

StatusOr<std::vector<Rule>> parse_rules(const std::string& text, const std::string& path) {
    ASSIGN_OR_RETURN(const toml::table table, parse_toml(text, path));
    if (!table.contains("rule"))
        return error(Code::kInvalidArgument,
                     "{} has no rule: each is a section that starts with [[rule]]", path);
    return read_rules(*table.get("rule"), path);
}

}  // namespace iolens
