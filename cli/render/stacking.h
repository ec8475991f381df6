// Stacked bars that need no colour.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace iolens {

inline constexpr size_t kScreenWidth = 80;

using Shares = std::map<std::string, double>;

/// Gives each of the largest names a character, if it can a letter of its own.
class Legend {
  public:
    explicit Legend(const Shares& totals);

    /// At most `length` characters, of which each stands for `unit`, in the legend's order.
    std::string bar(const Shares& parts, double unit, size_t length) const;

    /// Lines that fit the screen, with each name's share of all.
    std::string text() const;

  private:
    struct Entry {
        std::string name;
        char mark;
        double share;
    };

    std::vector<Entry> entries_;
    double rest_ = 0;
};

/// At most so many columns, ending in dots if it had more.
std::string shortened(const std::string& text, size_t width);

}  // namespace iolens
