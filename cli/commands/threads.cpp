#include "cli/commands/commands.h"
#include "cli/render/json.h"
#include "cli/render/threads_text.h"
#include "cli/shared/profile_source.h"
#include "cli/shared/report_options.h"

namespace iolens {
namespace {

class ThreadsCommand : public Command {
  public:
    void declare(Flags& flags) override {
        source_.declare_any_past(flags, false);
        declare_where(flags, where_);
        flags
            .add("-n,--lines", "N", "So many threads, and groups of blocked ones; by default 20",
                 lines_)
            .from_to(1, INT32_MAX);
        printing_.declare(flags);
    }

    Status run() override {
        ASSIGN_OR_RETURN(const TimeRange range, time_range(source_));
        std::optional<Time> at;
        if (range.until) at = range.resolve(wall_time(), {}).second;
        ASSIGN_OR_RETURN(const EachHost each, load_each_host(source_, where_, thread_events()));
        ASSIGN_OR_RETURN(ThreadView view, make_thread_view(each.profiles, where_, at));
        view.coverage.unanswered = each.unanswered;
        return printing_.show([&](Output& out) { out += threads_text(view, lines_); },
                              [&] { return threads_json(view); }, "threads");
    }

  private:
    ProfileSource source_;
    std::vector<Condition> where_;
    size_t lines_ = kThreadsShown;
    Printing printing_;
};

}  // namespace

const CommandSpec kThreadsCommand{
    "threads", "Show who is blocked and on what, and where each thread's time went",
    "  iolens threads --since 1m\n"
    "  iolens threads --until 03:12 --where 'title=postgres:*'",
    make_command<ThreadsCommand>};

}  // namespace iolens
