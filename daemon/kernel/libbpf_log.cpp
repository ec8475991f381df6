#include "daemon/kernel/libbpf_log.h"

#include <cerrno>
#include <vector>

#include <absl/strings/str_split.h>
#include <bpf/libbpf.h>
#include <spdlog/spdlog.h>

#include "lib/base/owned.h"

namespace iolens {
namespace {

thread_local std::string warnings;

int keep_warning(libbpf_print_level level, const char* format, va_list arguments) {
    char* text = nullptr;
    if (level == LIBBPF_WARN && vasprintf(&text, format, arguments) >= 0)
        warnings += Owned<char, free>(text).get();
    return 0;
}

}  // namespace

LibbpfLog::LibbpfLog() {
    [[maybe_unused]] static const auto previous = libbpf_set_print(keep_warning);
    warnings.clear();
}

LibbpfLog::~LibbpfLog() {
    if (!warnings.empty()) spdlog::debug("{}", std::exchange(warnings, {}));
}

std::string LibbpfLog::reason() const {
    const std::vector<std::string> lines = absl::StrSplit(warnings, '\n', absl::SkipEmpty());
    // The verifier's verdict is the line before its statistics.
    for (size_t i = 1; i < lines.size(); ++i)
        if (lines[i].starts_with("processed ")) return lines[i - 1];
    return lines.empty() ? "" : lines.front();
}

}  // namespace iolens
