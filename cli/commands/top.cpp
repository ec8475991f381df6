#include "cli/commands/commands.h"
#include "cli/shared/browse.h"

namespace iolens {
namespace {

class TopCommand : public Command {
  public:
    void declare(Flags& flags) override {
        source_.declare_daemons_or_fleet(flags);
        report_.declare_tree(flags);
    }

    Status run() override { return browse(source_, report_, true); }

  private:
    ProfileSource source_;
    ReportOptions report_;
};

}  // namespace

const CommandSpec kTopCommand{
    "top", "Browse threads, CPU, I/O, blocked time, locks, alerts and files, live",
    "  iolens top\n"
    "  iolens top --host db1:7400 --where device=nvme0n1",
    make_command<TopCommand>};

}  // namespace iolens
