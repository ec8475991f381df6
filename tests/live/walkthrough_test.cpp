// The incident of docs/walkthrough.md, and its commands as they are written.
#include <absl/strings/str_split.h>
#include <gmock/gmock.h>

#include "lib/base/file.h"
#include "tests/support/planted.h"
#include "tests/support/postgres.h"

namespace iolens::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;

TEST(HostWalkthrough, LeadsFromASlowDatabaseToTheBackup) {
    SlowDisk slow;
    sh(fmt::format(
        "mkfs.ext4 -q -F -b 4096 -E lazy_itable_init=0,lazy_journal_init=0,nodiscard {0};"
        "mount -t tmpfs tmpfs /srv; mkdir /srv/db; mount {0} /srv/db",
        slow.disk.path()));
    const Undo unmount("umount --lazy /srv/db /srv");
    const Postgres postgres("/srv/db");
    sh(postgres.pgbench("-i -s 2"));
    postgres.ask("CHECKPOINT");
    slow.store.slow_down();
    const Daemon daemon("--interval 1s --host-name db1 --stack-budget 0.5%");

    sh(postgres.pgbench("-n -c 2 -R 20 -T 16"));
    sh("ln -s \"$(command -v fio)\" /srv/backup");
    const Job backup(
        fmt::format("sh -c '{}exec /srv/backup --thread --name=backup --filename=/srv/db/dump "
                    "--rw=write --bs=1m "
                    "--size=200m --fallocate=none --fsync=32 --time_based --runtime=1h'",
                    postgres.cgroup.enter()));
    sh(postgres.pgbench("-n -c 2 -R 20 -T 15"));

    std::map<std::string, std::string> said;
    const std::vector<std::string> lines =
        absl::StrSplit(must(read_file(SOURCE_DIR "/docs/walkthrough.md")), '\n');
    for (const std::string& line : lines) {
        if (!line.starts_with("$ iolens ")) continue;
        const std::string output =
            sh(fmt::format("cd /srv; IOLENS_HOST={} {}", daemon.address(), line.substr(2)));
        said[line.substr(9, line.find(' ', 9) - 9)] = output;
        fmt::print("{}\n{}\n", line, output);
    }
    EXPECT_THAT(
        said["explain"],
        ContainsRegex("\n1\\. (journal|sync)-wait: postgres[^\n]* behind [a-z]+ by backup"));
    EXPECT_THAT(said["timeline"], ContainsRegex("writeback|journal|flush"));
    EXPECT_THAT(said["files"], ContainsRegex("File\n[^\n]*/srv/db/data/pg_wal/"));
    EXPECT_THAT(said["report"], ContainsRegex("backup +write +/srv/db/dump"));
    EXPECT_THAT(said["slow"], HasSubstr("postgres"));
    EXPECT_THAT(must(read_file("/srv/incident.html")),
                AllOf(HasSubstr("Caused by"), HasSubstr("/srv/db/dump")));
    // For the picture in docs/page.md.
    if (const char* copy = std::getenv("KEEP_PAGE"))
        sh(std::string("cp /srv/incident.html ") + copy);
}

}  // namespace
}  // namespace iolens::test
