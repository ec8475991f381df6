#include "daemon/config/toml_values.h"

#include <absl/strings/str_split.h>

namespace iolens {

StatusOr<toml::table> parse_toml(const std::string& text, const std::string& path) {
    try {
        return toml::table(toml::parse(text));
    } catch (const toml::parse_error& mistake) {
        return error(Code::kInvalidArgument,
                     "{}:{}: {}; the file must be TOML in UTF-8, with text in quotes, as in "
                     "interval = \"10s\"",
                     path, mistake.source().begin.line, mistake.description());
    }
}

std::string place_of(const toml::node& node, const std::string& path) {
    return fmt::format("{}:{}", path, node.source().begin.line);
}

StatusOr<std::string> text_of(const toml::node& node) {
    if (const auto* text = node.as_string()) return text->get();
    if (const auto* number = node.as_integer()) return std::to_string(number->get());
    if (const auto* number = node.as_floating_point()) return fmt::to_string(number->get());
    if (const auto* flag = node.as_boolean()) return flag->get() ? "true" : "false";
    return error(Code::kInvalidArgument, "it takes one string, number or boolean");
}

StatusOr<std::vector<std::string>> list_of(const toml::node& node) {
    std::vector<std::string> values;
    if (node.is_array()) {
        for (const toml::node& element : *node.as_array()) {
            ASSIGN_OR_RETURN(values.emplace_back(), text_of(element));
        }
        return values;
    }
    ASSIGN_OR_RETURN(const std::string text, text_of(node));
    for (const absl::string_view part : absl::StrSplit(text, ',', absl::SkipWhitespace()))
        values.emplace_back(absl::StripAsciiWhitespace(part));
    return values;
}

}  // namespace iolens
