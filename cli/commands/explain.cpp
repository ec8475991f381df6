#include "cli/commands/commands.h"
#include "cli/render/explain_text.h"
#include "cli/render/json.h"
#include "cli/shared/explanation.h"
#include "cli/shared/report_options.h"

namespace iolens {
namespace {

class ExplainCommand : public Command {
  public:
    void declare(Flags& flags) override {
        source_.declare_any_past(flags);
        source_.declare_file_argument(flags);
        declare_where(flags, where_);
        baseline_.declare_times(flags);
        printing_.declare(flags);
    }

    Status run() override {
        ASSIGN_OR_RETURN(const EachHost now, load_each_host(source_, where_));
        ASSIGN_OR_RETURN(Diagnosis diagnosis, explain(source_, now.profiles, where_, baseline_));
        diagnosis.coverage.unanswered = now.unanswered;
        return printing_.show(
            [&](Output& out) { out += explain_text(diagnosis, !source_.input.empty()); },
            [&] { return explain_json(diagnosis); }, "findings");
    }

  private:
    BaselineOptions baseline_;
    ProfileSource source_;
    std::vector<Condition> where_;
    Printing printing_;
};

}  // namespace

const CommandSpec kExplainCommand{
    "explain", "Say what is wrong, with the evidence",
    "  iolens explain --since 1m\n"
    "  iolens explain --since 03:10 --until 03:15 --where comm=postgres\n"
    "  dmesg | iolens explain -",
    make_command<ExplainCommand>};

}  // namespace iolens
