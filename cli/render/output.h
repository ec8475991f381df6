#pragma once

#include <cstdio>
#include <string>
#include <string_view>

namespace iolens {

/// Text that can be far larger than what it is made from, and so is written as it is made.
class Output {
  public:
    /// Without a file, all of it is kept for text().
    explicit Output(FILE* file = nullptr) : file_(file) {}

    Output& operator+=(std::string_view text);

    size_t size() const { return size_; }
    const std::string& text() const { return kept_; }

  private:
    FILE* file_;
    std::string kept_;
    size_t size_ = 0;
};

}  // namespace iolens
