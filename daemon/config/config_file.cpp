#include "daemon/config/config_file.h"

#include <algorithm>

#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <toml++/toml.h>

#include "lib/base/file.h"
#include "lib/base/text.h"

namespace iolens {
namespace {

constexpr size_t kLargestConfig = 1 << 20;

StatusOr<std::string> text_of(const toml::node& node) {
    if (const auto* text = node.as_string()) return text->get();
    if (const auto* number = node.as_integer()) return std::to_string(number->get());
    if (const auto* number = node.as_floating_point()) return fmt::to_string(number->get());
    if (const auto* flag = node.as_boolean()) return flag->get() ? "true" : "false";
    return error(Code::kInvalidArgument, "it takes one string, number or boolean");
}

StatusOr<Setting::Values> values_of(const toml::node& node, const Setting& setting) {
    Setting::Values values;
    if (setting.kind == Setting::Kind::kList && node.is_array()) {
        for (const toml::node& element : *node.as_array()) {
            ASSIGN_OR_RETURN(values.emplace_back(), text_of(element));
        }
        return values;
    }
    ASSIGN_OR_RETURN(const std::string text, text_of(node));
    if (setting.kind != Setting::Kind::kList) return Setting::Values{text};
    for (const absl::string_view part : absl::StrSplit(text, ',', absl::SkipWhitespace()))
        values.emplace_back(absl::StripAsciiWhitespace(part));
    return values;
}

Status apply_key(const std::string& key, const toml::node& node, Names& seen, Options& options) {
    const std::string name = absl::StrReplaceAll(key, {{"_", "-"}});
    const auto setting = std::ranges::find(settings(), name, &Setting::name);
    if (setting == settings().end()) {
        if (node.is_table())
            return error(Code::kInvalidArgument,
                         "there is no section [{}]: every key stands at the top", key);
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
    toml::table table;
    try {
        table = toml::parse(text);
    } catch (const toml::parse_error& mistake) {
        return error(Code::kInvalidArgument,
                     "{}:{}: {}; the file must be TOML in UTF-8, with text in quotes, as in "
                     "interval = \"10s\"",
                     path, mistake.source().begin.line, mistake.description());
    }
    Names seen;
    for (const auto& [key, node] : table)
        RETURN_IF_ERROR(in_context(fmt::format("{}:{}", path, key.source().begin.line),
                                   apply_key(std::string(key.str()), node, seen, options)));
    return {};
}

}  // namespace iolens
