#include "cli/commands/commands.h"
#include "cli/render/files_text.h"
#include "cli/render/json.h"
#include "cli/shared/profile_source.h"
#include "cli/shared/report_options.h"

namespace iolens {
namespace {

class FilesCommand : public Command {
  public:
    void declare(Flags& flags) override {
        source_.declare_any_past(flags);
        flags.add(
            "PATH", "",
            "Show this file's or directory's processes and stacks; the end of its path will do",
            path_);
        declare_where(flags, spec_.where);
        flags.add("-n,--lines", "N", "So many files; by default 20", lines_).from_to(1, INT32_MAX);
        declare_call_graph(flags, spec_.call_graph);
        printing_.declare(flags);
    }

    Status run() override {
        ASSIGN_OR_RETURN(const Selection selection, rows_needed());
        ASSIGN_OR_RETURN(const Profile profile, load_profile(source_, selection));
        if (!path_.empty())
            std::ranges::copy(conditions_for_path(path_), std::back_inserter(spec_.where));
        ASSIGN_OR_RETURN(const FileView view, make_file_view(profile, spec_.where));
        std::optional<std::vector<Report>> stacks;
        if (!path_.empty()) stacks = file_stacks(profile, spec_);
        return printing_.show(
            [&](Output& out) { out += files_text(view, lines_, stacks); },
            [&] { return files_json(view, stacks.value_or(std::vector<Report>())); }, "files");
    }

  private:
    /// A fleet has too many rows to fetch them all.
    StatusOr<Selection> rows_needed() const {
        Selection selection{file_events()};
        if (!source_.asks_fleet()) return selection;
        ASSIGN_OR_RETURN(selection.where, conditions_on_hosts(source_, spec_.where));
        selection.keys = file_keys();
        for (const Condition& condition : spec_.where) selection.keys.push_back(condition.label);
        if (!path_.empty())
            selection.keys.insert(selection.keys.end(),
                                  {"symbol"_label, "state"_label, "wait"_label});
        return selection;
    }

    ProfileSource source_;
    std::string path_;
    ReportSpec spec_{.call_graph = {.threshold_percent = 5}};
    size_t lines_ = 20;
    Printing printing_;
};

}  // namespace

const CommandSpec kFilesCommand{"files", "Rank files and directories by the time waited for them",
                                "  iolens files --since 1m --where comm=postgres\n"
                                "  iolens files /srv/pg/pg_wal",
                                make_command<FilesCommand>};

}  // namespace iolens
