#include "cli/render/csv.h"

#include <absl/strings/str_replace.h>

#include "lib/base/json.h"
#include "lib/base/text.h"

namespace iolens {
namespace {

using Json = nlohmann::ordered_json;

std::string cell(const Json& value) {
    if (!value.is_string()) return value.is_null() ? "" : value.dump();
    std::string text = printable(value.get<std::string>());
    if (const size_t first = text.find_first_not_of(' ');
        first != std::string::npos && first == text.find_first_of("=+-@"))
        text.insert(0, "'");
    // Where the decimal sign is a comma, spreadsheets split at semicolons.
    return text.find_first_of(",;\"") == std::string::npos
               ? text
               : '"' + absl::StrReplaceAll(text, {{"\"", "\"\""}}) + '"';
}

/// Gives `take` each object of a list as it is parsed, and returns all the rest.
Json parse_rows(const std::string& json, const std::string& list,
                const std::function<void(const Json&)>& take) {
    bool in_list = false;
    return Json::parse(json, [&](int depth, Json::parse_event_t event, const Json& parsed) {
        if (depth == 1 && event == Json::parse_event_t::key) in_list = parsed == list;
        const bool is_row = in_list && depth == 2 && event == Json::parse_event_t::object_end;
        if (is_row) take(parsed);
        return !is_row;
    });
}

}  // namespace

std::string csv_of(const std::string& json, const std::string& list, bool with_header,
                   const std::string& common) {
    std::vector<std::string> columns(!common.empty(), common);
    const Json whole = parse_rows(json, list, [&](const Json& row) {
        for (const auto& field : row.items())
            if (field.value().is_primitive() && std::ranges::count(columns, field.key()) == 0)
                columns.push_back(field.key());
    });

    std::string text;
    const auto add_line = [&](const auto& value_of) {
        for (const std::string& column : columns)
            text += cell(value_of(column)) + (&column == &columns.back() ? '\n' : ',');
    };
    if (with_header) add_line([](const std::string& column) { return Json(column); });
    parse_rows(json, list, [&](const Json& row) {
        add_line([&](const std::string& column) {
            return (column == common ? whole : row).value(column, Json());
        });
    });
    return text;
}

}  // namespace iolens
