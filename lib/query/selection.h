// Which rows a question is about.
#pragma once

#include <string>
#include <vector>

#include "lib/base/status.h"
#include "lib/profile/profile.h"

namespace iolens {

struct Condition {
    std::string label;
    std::string value;

    /// In `value`, a star stands for any text.
    bool matches(std::string_view text) const;
    bool operator==(const Condition&) const = default;
};

/// service.proto describes the fields.
struct Selection {
    std::vector<std::string> events;
    std::vector<Condition> where;
    std::vector<std::string> keys;

    bool includes(const TableHeader& table) const;

    /// Whether the table's totals have every label that the conditions and keys name.
    bool totals_suffice(const TableHeader& table) const;
    bool needs_samples(const TableHeader& table) const {
        return keys.empty() || !totals_suffice(table);
    }
};

/// Fails on a key or condition that none of the tables has, naming those that they have.
Status check_keys(const Selection& selection, const std::vector<TableHeader>& tables);

/// LABEL=VALUE.
StatusOr<Condition> parse_condition(const std::string& text);
StatusOr<std::string> parse_key(const std::string& text);

/// "symbol", "dso" and "layer": the keys that come from the stack, not from the labels.
bool is_frame_key(std::string_view key);
std::string frame_value(const Dictionary& dictionary, const Frame& frame, std::string_view key);

/// Whether the text matches one of the conditions on that label, or there is none.
bool allows(const std::vector<Condition>& where, std::string_view label, std::string_view text);

/// Without those on labels that the table lacks.
std::vector<Condition> conditions_on(const TableHeader& table, std::vector<Condition> where);

/// What perf calls a frame at address 0.
inline constexpr std::string_view kNullAddress = "0000000000000000";

std::string symbol_name(const Dictionary& dictionary, const Frame& frame);
std::string dso_name(const Dictionary& dictionary, const Frame& frame);

/// Tests the rows of one profile, and remembers what it found for each stack and label set.
class RowFilter {
  public:
    /// Which of a stack's frames a condition on a frame key may match.
    enum class Frames { kAny, kLeaf };

    RowFilter(const Dictionary& dictionary, const std::vector<Condition>& where,
              Frames frames = Frames::kAny);
    bool operator()(RowKey key);

  private:
    enum class Verdict : uint8_t { kUnknown, kPass, kFail };
    using Allowed = std::map<std::string, std::vector<Condition>>;

    bool passes(LabelSetId labels) const;
    bool passes(StackId stack) const;

    const Dictionary& dictionary_;
    size_t depth_;
    Allowed labels_;
    Allowed frames_;
    std::vector<Verdict> label_verdicts_;
    std::vector<Verdict> stack_verdicts_;
};

/// Gives every row the label `time`: the profile's start.
void add_time_key(Profile& profile);

/// Fails if a merge has grown past the rows that a query may hold.
Status check_size(const Profile& profile, size_t most_rows);

/// merge(), of the selected rows alone.
void merge_selected(Profile& into, const Profile& from, const Selection& selection);

}  // namespace iolens
