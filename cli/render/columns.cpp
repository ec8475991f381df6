#include "cli/render/columns.h"

#include <absl/strings/str_replace.h>

#include "lib/base/text.h"

namespace iolens {

Columns::Columns(std::vector<Column> columns, std::string separator)
    : columns_(std::move(columns)), separator_(std::move(separator)) {
    for (Column& column : columns_)
        column.width = std::max(column.width, display_width(column.title));
}

void Columns::add(std::vector<std::string> cells) {
    constexpr size_t kWidestColumn = 100;  // one long C++ name must not widen every line
    for (size_t i = 0; i < cells.size(); ++i) {
        cells[i] = printable(cells[i]);
        columns_[i].width =
            std::max(columns_[i].width, std::min(display_width(cells[i]), kWidestColumn));
    }
    rows_.push_back(std::move(cells));
}

std::string Columns::line(const std::vector<std::string>& cells) const {
    std::string text;
    for (size_t i = 0; i < cells.size(); ++i) {
        if (!separator_.empty()) {
            text += (i > 0 ? separator_ : "") + absl::StrReplaceAll(cells[i], {{separator_, "."}});
            continue;
        }
        const size_t width = columns_[i].width;
        const std::string padding(width - std::min(width, display_width(cells[i])), ' ');
        if (i > 0) text += "  ";
        text += columns_[i].align == Align::kLeft ? cells[i] + padding : padding + cells[i];
    }
    return text.erase(text.find_last_not_of(' ') + 1);
}

std::vector<std::string> Columns::title_cells() const {
    std::vector<std::string> cells;
    cells.reserve(columns_.size());
    for (const Column& column : columns_) cells.push_back(column.title);
    return cells;
}

std::string Columns::titles() const {
    return line(title_cells());
}

std::vector<std::vector<std::string>> Columns::cells() const {
    std::vector<std::vector<std::string>> cells{title_cells()};
    cells.insert(cells.end(), rows_.begin(), rows_.end());
    return cells;
}

std::string Columns::dots() const {
    std::vector<std::string> cells;
    cells.reserve(columns_.size());
    for (const Column& column : columns_) cells.emplace_back(column.width, '.');
    return line(cells);
}

std::string Columns::row(size_t index) const {
    return line(rows_[index]);
}

std::string Columns::text(const std::string& indent) const {
    std::string text = indent + titles() + '\n';
    for (const auto& cells : rows_) text += indent + line(cells) + '\n';
    return text;
}

}  // namespace iolens
