#include <unistd.h>

#include "cli/commands/commands.h"
#include "cli/shared/incident_page.h"
#include "cli/shared/report_options.h"
#include "lib/base/file.h"
#include "lib/formats/formats.h"

namespace iolens {
namespace {

class ExportCommand : public Command {
  public:
    void declare(Flags& flags) override {
        source_.declare_any_past(flags);
        source_.declare_file_argument(flags);
        flags.add("--format", "pprof|folded|html", "What to write", format_)
            .one_of({"pprof", "folded", "html"})
            .required();
        flags.add("-o,--output", "FILE", "The file; by default standard output", output_);
        report_.declare_samples(flags);
        baseline_.declare(flags);
    }

    Status run() override {
        if (output_.empty() || output_ == "-") {
            if (format_ == "pprof" && isatty(STDOUT_FILENO))
                return error(Code::kInvalidArgument, "pprof is binary: name a file with -o");
            ASSIGN_OR_RETURN(const std::string bytes, make_file());
            return print(bytes);
        }
        for (const std::string& input : {source_.input, baseline_.input})
            if (std::error_code absent; std::filesystem::equivalent(input, output_, absent))
                return error(Code::kInvalidArgument, "-o would replace {}, which is being read",
                             input);
        ASSIGN_OR_RETURN(OutputFile file, OutputFile::create(output_));
        ASSIGN_OR_RETURN(const std::string bytes, make_file());
        return file.commit(bytes);
    }

  private:
    StatusOr<std::string> make_file() const {
        if (format_ == "html") return incident_page(source_, report_.spec, baseline_);
        if (baseline_.is_given())
            return error(Code::kInvalidArgument, "only --format html can show a baseline");
        ReportSpec spec = report_.spec;
        spec.keys = {"symbol"_label};
        Selection selection = spec.selection();
        if (source_.asks_fleet())
            selection.keys.emplace_back("comm"_label);  // which a fleet would merge away
        ASSIGN_OR_RETURN(const Profile profile, load_profile(source_, selection));
        ASSIGN_OR_RETURN(const Samples samples, select_samples(profile, spec));
        return format_ == "pprof" ? write_pprof(samples) : write_folded(samples);
    }

    ProfileSource source_;
    std::string format_;
    std::string output_;
    ReportOptions report_;
    BaselineOptions baseline_;
};

}  // namespace

const CommandSpec kExportCommand{
    "export", "Write pprof, folded stacks, or an incident report as a web page",
    "  iolens export --format html -o stall.html --since 03:10 --until 03:15\n"
    "  iolens export -e cpu --format html -o change.html -i after.iolens --baseline "
    "before.iolens\n"
    "  iolens export -e offcpu --format pprof -o offcpu.pb.gz",
    make_command<ExportCommand>};

}  // namespace iolens
