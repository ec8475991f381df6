// Text as it comes out of mail, chat and web pages. Their quoting and wrapping are undone here.
#pragma once

#include <re2/re2.h>

#include <forward_list>

#include <absl/functional/function_ref.h>
#include <absl/strings/string_view.h>

#include "lib/formats/formats.h"

namespace iolens {

inline constexpr auto kBytes = RE2::Latin1;  // names need not be UTF-8

inline absl::string_view to_absl(std::string_view text) {
    return {text.data(), text.size()};
}

std::string_view trim(std::string_view text);

/// The text without quoting, a mail's encoding, fixed spaces, colours, a scroll bar, a chat's
/// backticks or double spacing, and with newlines for line ends. Nothing if it needs no change.
std::optional<std::string> tidy_paste(std::string_view text);

/// Whether a line is only somebody's mark for lines that were left out, such as "[...]".
bool is_ellipsis(std::string_view line);

/// The lines of a text, without the space at their ends. Each stays valid while this does.
class Lines {
  public:
    using Test = absl::FunctionRef<bool(std::string_view)>;

    explicit Lines(std::string_view text) : rest_(text) {}

    /// False at the end.
    bool next();
    std::string_view line() const { return line_; }
    std::string_view peek() const;
    bool is_cut_short() const { return !ended_; }

    /// Makes the next line a part of this one.
    void join();
    /// If this line starts a record and is not all of it, joins the few lines that make it whole.
    void unwrap(Test starts_record, Test is_whole);
    /// For a record that ends in free text: joins lines whose first word would not have fitted on
    /// the one before, and that are no sentence.
    void unwrap_text(Test starts_record);

    /// Counts a line that makes no sense. If it is the last and has no end, the file is cut short.
    Status skip(Imported& into) const;
    Status failure(const std::string& cause) const;
    Status too_deep() const;
    Status too_many_events() const;

  private:
    std::string_view rest_;
    std::string_view line_;
    std::forward_list<std::string> joined_;
    size_t width_ = 0;  // of the last line as it stands in the text
    size_t number_ = 0;
    bool ended_ = true;
};

}  // namespace iolens
