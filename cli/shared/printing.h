// Where commands put their answers.
#pragma once

#include "cli/flags/flags.h"
#include "cli/render/output.h"

namespace iolens {

enum class Format { kText, kJson, kCsv };

using Writer = std::function<void(Output&)>;

struct Printing {
    Format format = Format::kText;
    bool pager = true;

    void declare(Flags& flags);

    /// Prints in --format; CSV is the JSON's `list`. Text for a terminal goes through the pager.
    Status show(const Writer& text, const std::function<std::string()>& json,
                const std::string& list) const;
};

/// Data, to standard output.
Status print(const Writer& write);
Status print(std::string_view text);

/// A line for the person, to standard error.
void note(std::string_view text);

}  // namespace iolens
