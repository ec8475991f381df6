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

    /// With a `separator` nothing is padded, and a cell that holds it gets a dot instead.
    explicit Columns(std::vector<Column> columns, std::string separator = "");

    void add(std::vector<std::string> cells);

    // Without newlines.
    std::string titles() const;
    std::string dots() const;
    std::string row(size_t index) const;

    /// Not laid out, and the titles first.
    std::vector<std::vector<std::string>> cells() const;

    /// The titles and every row.
    std::string text(const std::string& indent = "") const;

  private:
    std::string line(const std::vector<std::string>& cells) const;

    std::vector<std::string> title_cells() const;

    std::vector<Column> columns_;
    std::string separator_;
    std::vector<std::vector<std::string>> rows_;
};

inline constexpr auto kRight = Columns::Align::kRight;

}  // namespace iolens
