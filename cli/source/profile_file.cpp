#include "cli/source/profile_file.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <fstream>

#include "lib/base/file.h"
#include "lib/base/process.h"

namespace iolens {
namespace {

constexpr std::string_view kPerfMagic = "PERFILE2";

/// Only the perf that is installed is sure to know its format, and where the symbols are.
StatusOr<std::string> run_perf_script(const std::string& path) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) return errno_error("cannot run perf");
    const UniqueFd output(ends[0]);
    UniqueFd input(ends[1]);
    const UniqueFd complaints(memfd_create("perf", MFD_CLOEXEC));
    StatusOr<Process> perf =
        // Fields that are named must be in the file, so the time is left among perf's defaults.
        Process::start({"perf", "script", "--force", "--input", path, "--fields",
                        "+pid,+period,+ip,+sym,+symoff,+dso,-cpu,-trace"},
                       {input.get(), complaints.get()});
    RETURN_IF_ERROR(in_context("it is perf.data, and reading that takes perf", perf.status()));
    input = UniqueFd();
    StatusOr<std::string> text = read_file(path_of(output), kLargestInput);
    if (!text.ok())
        return error(Code::kOutOfRange, "perf script prints more for it than the limit of {} MiB",
                     kLargestInput >> 20);
    if (perf->wait() == 0 && !text->empty()) return text;
    const std::string said = read_attribute(path_of(complaints));
    return error(
        Code::kDataLoss, "perf script {}",
        said.empty() ? "finds no samples in it" : "says: " + said.substr(0, said.find('\n')));
}

StatusOr<std::string> read_bytes(const std::string& path) {
    std::string magic(kPerfMagic.size(), '\0');
    if (std::error_code absent; path != "-" && std::filesystem::is_regular_file(path, absent))
        std::ifstream(path).read(magic.data(), std::ssize(magic));
    if (magic == kPerfMagic) return run_perf_script(path);
    ASSIGN_OR_RETURN(std::string bytes,
                     read_file(path == "-" ? "/dev/stdin" : path, kLargestInput));
    if (!bytes.starts_with(kPerfMagic)) return bytes;

    // perf cannot seek in a pipe.
    const UniqueFd copy(memfd_create("perf.data", 0));
    std::ofstream(path_of(copy)) << bytes;
    return run_perf_script(path_of(copy));
}

}  // namespace

StatusOr<Imported> read_profile_file(const std::string& path) {
    const StatusOr<std::string> bytes = read_bytes(path);
    if (!bytes.ok() && message(bytes.status()).find(path) != std::string::npos)
        return bytes.status();
    StatusOr<Imported> imported = bytes.ok() ? read_any(*bytes) : bytes.status();
    RETURN_IF_ERROR(
        in_context("cannot read " + (path == "-" ? "standard input" : path), imported.status()));
    return imported;
}

}  // namespace iolens
