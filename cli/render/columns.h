#pragma once

#include <string>
#include <vector>

namespace iolens {

/// Lays out rows of text in aligned columns. Cells are made printable here.
class Columns {
  public:
    enum class Align { kLeft, kRight };
    struct Column {
        std::string title;
        Align align = Align::kLeft;
        size_t width = 0;  // the least
    };

    explicit Columns(std::vector<Column> columns);

    void add(std::vector<std::string> cells);

    // Without newlines.
    std::string titles() const;
    std::string dots() const;
    std::string row(size_t index) const;

    /// The titles and every row.
    std::string text(const std::string& indent = "") const;

  private:
    std::string line(const std::vector<std::string>& cells) const;

    std::vector<Column> columns_;
    std::vector<std::vector<std::string>> rows_;
};

}  // namespace iolens
