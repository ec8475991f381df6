// What the declarations of events, tables and labels stand on.
#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

namespace iolens {

/// The name of something that is declared. It is text wherever text is wanted.
struct Name : std::string_view {
    constexpr Name() = default;
    explicit constexpr Name(std::string_view text) : std::string_view(text) {}
    operator std::string() const { return {data(), size()}; }
};

/// A string literal as a template argument, so that a constraint can look it up.
template <size_t Size>
struct Literal {
    consteval Literal(const char (&literal)[Size]) { std::ranges::copy(literal, text); }
    constexpr std::string_view view() const { return {text, Size - 1}; }

    char text[Size]{};
};

/// A list that can stand in a constant.
template <typename T, size_t Most>
class ShortList {
  public:
    constexpr ShortList() = default;
    consteval ShortList(std::initializer_list<T> items) {
        for (const T& item : items) items_.at(size_++) = item;
    }

    constexpr const T* begin() const { return items_.data(); }
    constexpr const T* end() const { return items_.data() + size_; }

  private:
    std::array<T, Most> items_{};
    size_t size_ = 0;
};

/// Null if no declaration has that name.
template <typename Declaration, size_t Size>
constexpr const Declaration* find_declared(const Declaration (&all)[Size], std::string_view name) {
    for (const Declaration& one : all)
        if (one.name == name) return &one;
    return nullptr;
}

}  // namespace iolens
