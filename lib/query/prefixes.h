#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include <absl/strings/str_split.h>

namespace iolens {

/// Words with spaces between. Each is the start of a name, or a whole one if it ends with '$'.
/// Underscores that lead a name are ignored.
class Prefixes {
  public:
    explicit Prefixes(const char* words) : words_(absl::StrSplit(words, ' ', absl::SkipEmpty())) {}

    bool match(std::string_view name) const {
        name.remove_prefix(std::min(name.find_first_not_of('_'), name.size()));
        const std::string_view whole = name.substr(0, name.find('.'));  // without .isra.0
        return std::ranges::any_of(words_, [&](std::string_view word) {
            return word.ends_with('$') ? whole == word.substr(0, word.size() - 1)
                                       : name.starts_with(word);
        });
    }

    const std::vector<std::string>& words() const { return words_; }

  private:
    std::vector<std::string> words_;
};

}  // namespace iolens
