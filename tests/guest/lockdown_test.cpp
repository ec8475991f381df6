// Lockdown cannot be undone, so this runs by itself, after all the others.
#include <gmock/gmock.h>

#include "tests/support/daemon.h"
#include "tests/support/disks.h"

namespace iolens::test {
namespace {

TEST(Lockdown, ARunningDaemonGoesOnAndANewOneSaysWhyItCannotStart) {
    const NullDisk disk;
    const TempDir directory;
    const std::string lockdown = directory / "lockdown";
    sh("mount -t securityfs none " + directory.path());
    const Undo unmount("umount " + directory.path());

    sh("echo integrity >" + lockdown);
    const Daemon daemon("--events block");
    sh(disk.fio("--number_ios=100"));
    sh("echo confidentiality >" + lockdown);
    sh(disk.fio("--number_ios=100"));
    EXPECT_EQ(daemon.report("-e block --sort op" + disk.where())["count"], 200);

    const Outcome refused = attempt("iolensd --no-history --listen unix:/dev/shm/locked-down");
    EXPECT_NE(refused.code, 0);
    EXPECT_THAT(refused.err, testing::HasSubstr("lockdown"));
}

}  // namespace
}  // namespace iolens::test
