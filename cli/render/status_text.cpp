#include "cli/render/status_text.h"

#include "cli/render/columns.h"
#include "cli/render/phrases.h"
#include "iolens/v1/status.pb.h"
#include "lib/base/text.h"

namespace iolens {

std::string status_text(const v1::DaemonStatus& status) {
    std::string text = printable(fmt::format("iolensd {} on {}, kernel {}", status.version(),
                                             status.host(), status.kernel()));
    text += fmt::format("\nRunning since {}, one profile every {}\n\n",
                        format_time(absl::FromUnixNanos(status.started_ns())),
                        format_duration(absl::Nanoseconds(status.interval_ns())));

    Columns sources({{"Event"}, {"State"}, {"Losses"}, {"Detail"}});
    for (const v1::SourceStatus& source : status.sources())
        sources.add(
            {source.event(), source.on() ? "on" : "off",
             source.on() ? describe_losses({source.losses().begin(), source.losses().end()}) : "-",
             source.detail()});
    text += sources.text();
    if (!status.warnings().empty()) text += '\n';
    for (const std::string& warning : status.warnings())
        text += "Warning: " + printable(warning) + '\n';
    return text;
}

}  // namespace iolens
