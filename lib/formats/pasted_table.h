// Reports that are tables of text.
#pragma once

#include "lib/formats/lines.h"

namespace iolens {

/// NAME or, if there is a table of that name, NAME#2 and so on.
Table& add_numbered_table(Profile& profile, TableHeader header);

/// Splits the rows of a table into cells. Two spaces part them or, where a paste has lost those,
/// one: a cell can then hold spaces only if no other near it can.
class RowPattern {
  public:
    struct Cell {
        enum class Kind {
            kFixed,   // as `pattern`, which has no groups
            kName,    // text that seldom has spaces, and is then as `pattern`
            kText,    // which may well have them
            kSymbol,  // text after perf's [k] or [.]
        };
        Kind kind = Kind::kText;
        std::string pattern;
    };

    static constexpr size_t kMostCells = 64;

    explicit RowPattern(const std::vector<Cell>& cells);

    /// Cells after a symbol may be cut off by the screen's edge, and are then empty.
    std::optional<std::vector<std::string>> split(std::string_view row) const;

  private:
    RE2 spaced_;
    RE2 squeezed_;
};

/// The titles on a line, in order. `known` matches one at the start of a text, and may have spaces.
std::vector<std::string> split_titles(std::string_view line, const RE2& known);

/// "Data Symbol" as data_symbol, and never a name that is `taken` or means something else.
std::string label_for_title(std::string_view title, const Names& taken);

/// Rows of one frame each, as percentages.
class PastedTable {
  public:
    struct Place {
        Labels labels;
        std::string dso;
        std::string symbol;
        bool kernel = false;
    };

    struct Share {
        double self = 0;
        std::optional<double> children;
        uint64_t samples = 0;
    };

    PastedTable(Profile& profile, const std::string& event);
    /// Fails once the rows add up to more than one report can have.
    Status add(const Place& place, const Share& share, const Lines& lines);

  private:
    Profile& profile_;
    size_t table_;
    double total_ = 0;
    absl::flat_hash_map<std::tuple<LabelSetId, StringId, StringId>, uint32_t> namesakes_;
};

/// With a decimal point or comma, and perhaps its sign. Nothing unless it is from -100 to 100.
std::optional<double> parse_percent(std::string text);

}  // namespace iolens
