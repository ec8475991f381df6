#pragma once

#include <re2/re2.h>

#include <absl/strings/string_view.h>

#include "lib/formats/formats.h"

namespace iolens {

inline constexpr auto kBytes = RE2::Latin1;  // names need not be UTF-8

inline absl::string_view to_absl(std::string_view text) {
    return {text.data(), text.size()};
}

std::string_view trim(std::string_view text);

/// The lines of a text, without the space at their ends.
class Lines {
  public:
    explicit Lines(std::string_view text) : rest_(text) {}

    /// False at the end.
    bool next();
    std::string_view line() const { return line_; }
    std::string_view peek() const;
    bool is_cut_short() const { return !ended_; }

    /// Counts a line that makes no sense. If it is the last and has no end, the file is cut short.
    Status skip(Imported& into) const;
    Status failure(const std::string& cause) const;
    Status too_deep() const;

  private:
    std::string_view rest_;
    std::string_view line_;
    size_t number_ = 0;
    bool ended_ = true;
};

/// NAME or, if there is a table of that name, NAME#2 and so on.
Table& add_numbered_table(Profile& profile, TableHeader header);

/// A table of a report that somebody pasted: rows of one frame each, as percentages.
class PastedTable {
  public:
    struct Row {
        double self = 0;
        std::optional<double> children;
        uint64_t samples = 0;
        Labels labels;
        std::string dso;
        std::string symbol;
        bool kernel = false;
    };

    PastedTable(Profile& profile, const std::string& event);
    void add(const Row& row);

  private:
    Profile& profile_;
    size_t table_;
    absl::flat_hash_map<std::tuple<LabelSetId, StringId, StringId>, uint32_t> namesakes_;
};

/// With a decimal point or comma. Nothing unless it is from 0 to 100.
std::optional<double> parse_percent(std::string text);

}  // namespace iolens
