#include "cli/shared/printing.h"

#include <unistd.h>

#include <csignal>

#include "cli/render/csv.h"
#include "lib/base/text.h"

namespace iolens {
namespace {

StatusOr<Format> parse_format(const std::string& text) {
    if (text == "text") return Format::kText;
    if (text == "json") return Format::kJson;
    if (text == "csv") return Format::kCsv;
    return error(Code::kInvalidArgument, "'{}' is not text, json or csv", text);
}

/// With LESS=FRSX, less ends at once if one screen is enough, and passes colour on.
Status page(const Writer& write) {
    // PAGER is a command line, and nothing of ours is in it.
    // NOLINTNEXTLINE(bugprone-command-processor)
    FILE* pager = popen(
        R"(export LESS="${LESS-FRSX}"; set -- ${PAGER:-less}; command -v "$1" >/dev/null || exec cat; eval "${PAGER:-less}")",
        "we");
    if (!pager) return print(write);
    std::signal(SIGPIPE, SIG_IGN);  // the reader may quit early
    std::signal(SIGINT, SIG_IGN);   // which is the pager's
    Output out(pager);
    write(out);
    pclose(pager);
    return {};
}

}  // namespace

void Printing::declare(Flags& flags) {
    flags.parsed("--format", "text|json|csv", "How to print", parse_format, format);
    flags.toggle("!--no-pager", "Print to a terminal without the pager", pager);
}

Status Printing::show(const Writer& text, const std::function<std::string()>& json,
                      const std::string& list) const {
    if (format != Format::kText)
        return print(format == Format::kJson ? json() : csv_of(json(), list));
    return isatty(STDOUT_FILENO) && pager ? page(text) : print(text);
}

Status print(const Writer& write) {
    Output out(stdout);
    write(out);
    if (std::fflush(stdout) != 0 || std::ferror(stdout))
        return errno_error("cannot write to standard output");
    return {};
}

Status print(std::string_view text) {
    return print([&](Output& out) { out += text; });
}

void note(std::string_view text) {
    std::fputs(("iolens: " + printable(text) + '\n').c_str(), stderr);
}

}  // namespace iolens
