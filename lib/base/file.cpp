#include "lib/base/file.h"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <bit>

#include <absl/strings/ascii.h>

namespace iolens {

namespace fs = std::filesystem;

StatusOr<std::string> read_file(const fs::path& path, size_t limit) {
    const UniqueFd fd(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!fd) return errno_error("cannot open {}", path.string());
    const auto too_large = [&] {
        return error(
            Code::kOutOfRange, "{} is larger than the limit of {}", path.string(),
            limit >> 20 ? fmt::format("{} MiB", limit >> 20) : fmt::format("{} KiB", limit >> 10));
    };
    std::error_code unknown;
    const size_t expected = fs::file_size(path, unknown);
    if (!unknown && expected > limit) return too_large();
    std::string contents;
    if (!unknown) contents.reserve(expected);
    std::array<char, 65536> buffer;
    while (true) {
        const ssize_t size = TEMP_FAILURE_RETRY(read(fd.get(), buffer.data(), buffer.size()));
        if (size < 0) return errno_error("cannot read {}", path.string());
        if (size == 0) return contents;
        if (contents.size() + size > limit) return too_large();
        // By powers of two, so that a pipe's last doubling does not overshoot the limit.
        if (contents.size() + size > contents.capacity())
            contents.reserve(std::bit_ceil(contents.size() + size));
        contents.append(buffer.data(), size);
    }
}

std::string path_of(const UniqueFd& file) {
    return fmt::format("/proc/self/fd/{}", file.get());
}

std::string read_attribute(const fs::path& path) {
    std::string text = read_file(path).value_or("");
    absl::StripTrailingAsciiWhitespace(&text);
    return text;
}

std::vector<std::string> list_directory(const fs::path& path) {
    std::vector<std::string> names;
    std::error_code failure;
    for (fs::directory_iterator entry(path, failure), end; entry != end; entry.increment(failure))
        names.push_back(entry->path().filename());
    std::ranges::sort(names);
    return names;
}

StatusOr<OutputFile> OutputFile::create(const fs::path& path) {
    OutputFile file;
    std::error_code absent;
    if (fs::exists(path, absent) && !fs::is_regular_file(path, absent)) {
        file.path_ = path;
        file.fd_ = UniqueFd(open(path.c_str(), O_WRONLY | O_CLOEXEC));
    } else {
        file.path_ = fs::is_regular_file(path, absent) ? fs::canonical(path, absent) : path;
        file.temporary_ = file.path_.string() + ".XXXXXX";
        file.fd_ = UniqueFd(mkostemp(file.temporary_.data(), O_CLOEXEC));
    }
    if (!file.fd_) return errno_error("cannot write {}", path.string());
    return file;
}

OutputFile::~OutputFile() {
    if (fd_ && !temporary_.empty()) unlink(temporary_.c_str());
}

Status OutputFile::commit(std::string_view contents) {
    while (!contents.empty()) {
        const ssize_t size = TEMP_FAILURE_RETRY(write(fd_.get(), contents.data(), contents.size()));
        if (size < 0) return errno_error("cannot write {}", path_.string());
        contents.remove_prefix(size);
    }
    if (!temporary_.empty() &&
        (fsync(fd_.get()) != 0 || rename(temporary_.c_str(), path_.c_str()) != 0))
        return errno_error("cannot write {}", path_.string());
    fd_ = UniqueFd();
    return {};
}

}  // namespace iolens
