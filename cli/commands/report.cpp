#include "cli/commands/commands.h"
#include "cli/render/json.h"
#include "cli/shared/browse.h"

namespace iolens {
namespace {

class ReportCommand : public Command {
  public:
    void declare(Flags& flags) override {
        source_.declare_any_past(flags);
        source_.declare_file_argument(flags);
        report_.declare_tree(flags);
        look_.declare(flags);
        flags.toggle("--tui", "Browse it, as in iolens top", tui_)
            .excludes("--stdio")
            .excludes("--format");
    }

    Status run() override {
        if (tui_) return browse(source_, report_, false);
        ASSIGN_OR_RETURN(Profile loaded, load_profile(source_, report_.selection()));
        // Never freed: taking a million stacks apart takes as long as reporting on them.
        static const Profile* const profile = new Profile(std::move(loaded));
        ASSIGN_OR_RETURN(const Report report, look_.make(report_, *profile));
        return look_.printing.show(
            look_.text_of(report), [&] { return report_json(report); }, "rows");
    }

  private:
    ProfileSource source_;
    ReportOptions report_;
    ReportLook look_;
    bool tui_ = false;
};

}  // namespace

const CommandSpec kReportCommand{
    "report", "Print a profile as perf report would",
    "  iolens report -e cpu --no-children\n"
    "  iolens report -e block --sort device,op --since 1m\n"
    "  iolens report -e block --where device=nvme0n1 --sort comm --since 03:10 --until 03:15\n"
    "  iolens report -e block --host db1:7400 --host db2:7400 --sort host,device\n"
    "  iolens report -e block --fleet https://clickhouse:8443 --sort rack,host --since 1h\n"
    "  iolens report -e cpu --sort layer -g none\n"
    "  iolens report pasted.txt\n"
    "  perf script | iolens report -i - --focus ext4 --tui",
    make_command<ReportCommand>};

}  // namespace iolens
