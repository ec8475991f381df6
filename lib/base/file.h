#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "lib/base/status.h"
#include "lib/base/unique_fd.h"

namespace iolens {

StatusOr<std::string> read_file(const std::filesystem::path& path, size_t limit = 256 << 20);

/// A one-line file of /proc or /sys, without its newline. Empty if it cannot be read.
std::string read_attribute(const std::filesystem::path& path);

/// A path that opens a descriptor's file anew.
std::string path_of(const UniqueFd& file);

/// The names in a directory, sorted. Empty if it cannot be read.
std::vector<std::string> list_directory(const std::filesystem::path& path);

/// A file that takes the place of `path` whole or not at all. Creating it first shows a bad path
/// before the work is done. A pipe or device is written directly.
class OutputFile {
  public:
    static StatusOr<OutputFile> create(const std::filesystem::path& path);
    OutputFile(OutputFile&&) = default;
    ~OutputFile();

    Status commit(std::string_view contents);

  private:
    OutputFile() = default;

    std::filesystem::path path_;
    std::string temporary_;
    UniqueFd fd_;
};

}  // namespace iolens
