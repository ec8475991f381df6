// The columns of perf report, perf top and perf diff, in any order.
#pragma once

#include "lib/formats/pasted_table.h"

namespace iolens {

using Titles = std::vector<std::string>;

/// Empty unless the line is a report's titles. With --hierarchy, "/" parts the levels.
Titles perf_titles(std::string_view line);
/// Whether a line is the end of titles that were wrapped.
bool continues_perf_titles(std::string_view line);

/// Whether a column is a percentage, and so has one for each event of a group.
bool is_share_title(std::string_view title);
/// That, or a count.
bool is_weight_title(std::string_view title);

class PerfColumns {
  public:
    struct Row {
        PastedTable::Place place;                // which refers to the columns
        std::vector<PastedTable::Share> shares;  // by event; of a diff, before and after
    };

    /// Says why rows under such titles cannot be read, if so.
    static std::optional<std::string> obstacle(const Titles& titles);

    PerfColumns(const Titles& titles, size_t events);

    std::optional<Row> read(std::string_view line) const;

  private:
    struct Column {
        std::string title;
        std::string label;
    };

    static std::vector<Column> columns_of(const Titles& titles);
    std::vector<RowPattern::Cell> cells() const;

    std::vector<Column> columns_;
    size_t events_;
    RowPattern pattern_;
};

}  // namespace iolens
