// The one error convention: absl::Status, with a message that names the object and the cause.
#pragma once

#include <cerrno>
#include <string>
#include <utility>

#include <absl/status/statusor.h>
#include <fmt/format.h>

#define RETURN_IF_ERROR(expression)                                             \
    do {                                                                        \
        if (absl::Status failure = (expression); !failure.ok()) return failure; \
    } while (false)

#define IOLENS_PASTE(a, b) a##b
#define IOLENS_UNIQUE(line) IOLENS_PASTE(result_, line)
// NOLINTBEGIN(bugprone-macro-parentheses): the target may be a declaration.
#define ASSIGN_OR_RETURN(target, expression)                                    \
    auto IOLENS_UNIQUE(__LINE__) = (expression);                                \
    if (!IOLENS_UNIQUE(__LINE__).ok()) return IOLENS_UNIQUE(__LINE__).status(); \
    target = *std::move(IOLENS_UNIQUE(__LINE__))
// NOLINTEND(bugprone-macro-parentheses)

namespace iolens {

using absl::Status;
using absl::StatusOr;
using Code = absl::StatusCode;

/// Code::kInvalidArgument is for mistakes in a command line or request: programs exit with 2.
template <typename... Args>
Status error(Code code, fmt::format_string<Args...> format, Args&&... args) {
    return {code, fmt::format(format, std::forward<Args>(args)...)};
}

/// The message, then ": " and errno's text.
template <typename... Args>
Status errno_error(fmt::format_string<Args...> format, Args&&... args) {
    const int number = errno;
    Status status = absl::ErrnoToStatus(number, fmt::format(format, std::forward<Args>(args)...));
    if (status.code() != Code::kInvalidArgument) return status;
    return {Code::kFailedPrecondition, status.message()};
}

inline std::string message(const Status& status) {
    return std::string(status.message());
}

inline Status in_context(const std::string& context, const Status& status) {
    return status.ok() ? status : error(status.code(), "{}: {}", context, message(status));
}

inline int exit_code(const Status& status) {
    if (status.ok()) return 0;
    return status.code() == Code::kInvalidArgument ? 2 : 1;
}

}  // namespace iolens
