#include "tests/support/terminal.h"

#include <fstream>

#include <gmock/gmock.h>

#include "tests/support/contention.h"
#include "tests/support/daemon.h"

namespace iolens::test {
namespace {

using testing::HasSubstr;
using testing::Not;

class HostTerminal : public testing::Test {
  protected:
    HostTerminal() {
        std::ofstream(file)
            << "main;commit;fsync_[k] 60\nmain;scan;read_[k] 30\nmain;\x1b[2Jevil 10\n";
    }

    TempDir directory;
    std::string file = directory / "stacks";
};

TEST_F(HostTerminal, AFileIsBrowsedSearchedAndResized) {
    const Terminal terminal("cat " + file + " | iolens report --tui -i -");
    EXPECT_THAT(terminal.await_text("[.] main"), HasSubstr("\\x1b[2Jevil"));
    terminal.press("+");
    terminal.await_text("+ 100.00% main");
    terminal.press("Down Enter");
    EXPECT_THAT(terminal.await_text("+ 60.00% commit"), HasSubstr("+ 30.00% scan"));
    terminal.press("c");
    terminal.await_text("60.00% commit", false);
    terminal.press("e");
    terminal.await_text("           fsync");

    terminal.press("/ s c a Enter");
    EXPECT_THAT(terminal.await_text("[.] main", false), HasSubstr("[.] scan"));
    terminal.press("Escape");
    terminal.await_text("[.] main");
    terminal.press("s");
    terminal.await_text("Overhead");
    terminal.press("?");
    terminal.await_text("Step back and forward");
    terminal.press("x");
    for (const auto& [width, height] : {std::pair(2, 2), std::pair(30, 6), std::pair(200, 50)}) {
        terminal.resize(width, height);
        terminal.press("End Home");
        if (width > 2) terminal.await_text("[k] fsync");
    }
    terminal.press("q");
    terminal.await_text("exit 0");
}

TEST_F(HostTerminal, EightyColumnsLeaveOutTheSharedObjectToShowTheSymbol) {
    sh("iolens record -e cpu -F 499 -o " + file + " -- engine 0.3");
    const Terminal terminal("iolens report --tui -i " + file);
    terminal.await_text("Shared Object");
    terminal.resize(80, 24);
    EXPECT_THAT(terminal.await_text("Right more columns"),
                testing::Not(HasSubstr("Shared Object")));
    terminal.await_text("[.] engine::checksum");
}

TEST_F(HostTerminal, TopShowsEachTabTravelsAndOutlivesItsDaemon) {
    const Contention scene;
    const LoopDisk other;
    Daemon daemon("--interval 1s --frequency 199");
    const Job load(scene.inode_load("one", 120));
    const Job reads(other.fio("--rate_iops=50 --time_based --runtime=120"));
    const Terminal terminal(daemon.cli("top"), 180, 70);
    terminal.await_text("Threads, on average, by wait");
    terminal.await_text("kernel-lock");
    terminal.press("2");
    terminal.await_text("Children");
    terminal.press("/ Space f i o Space Enter");
    terminal.await_text("[k] ext4_file_read_iter");
    terminal.press("p");
    terminal.await_text("comm=fio");
    terminal.press("u u");
    terminal.await_text("comm=fio", false);

    terminal.press("3");
    terminal.await_text(other.name() + " ");
    terminal.press(fmt::format("/ {} Enter d u", scene.disk.name()));
    EXPECT_THAT(terminal.await_text("device=" + scene.disk.name()), Not(HasSubstr(other.name())));
    terminal.press("u 4");
    EXPECT_THAT(terminal.await_text("kernel-lock"), Not(HasSubstr("__schedule")));
    terminal.press("5");
    terminal.await_text(scene.inode_lock());
    terminal.press("Enter");
    terminal.await_text("Holders");
    terminal.resize(80, 24);
    EXPECT_THAT(terminal.await_text("Right more columns"), HasSubstr(scene.inode_lock()));
    terminal.resize(180, 70);

    terminal.press("Space");
    terminal.await_text("PAUSED");
    terminal.press(
        "[ [ [ [ [ [ [ [ [ [ [ [ [ [ [ [ [ [ [ [ [ [ [ [ [ [ [ [ [ [ [ [ [ [ [ [ [ [ [ [");
    terminal.await_text("nothing was measured");
    terminal.press("Space 6");
    terminal.await_text("No alerts");

    daemon.job().process().signal(SIGKILL);
    terminal.await_text("! no iolensd is listening");
    daemon.restart(SIGKILL);
    terminal.await_text("LIVE");
    terminal.press("q");
    terminal.await_text("exit 0");
}

TEST_F(HostTerminal, ColourAndThePagerAreForTerminalsAlone) {
    const std::string report = "iolens report -g none -i " + file;
    EXPECT_THAT(sh("PAGER=false " + report),
                testing::AllOf(HasSubstr("main"), Not(HasSubstr("\x1b"))));
    const auto shown = [&](const std::string& settings) {
        const Terminal terminal(settings + " " + report);
        terminal.await_text("exit 0");
        return terminal.screen("-e");
    };
    EXPECT_THAT(shown("NO_COLOR= PAGER='sed s/main/paged/'"),
                testing::AllOf(HasSubstr("paged"), HasSubstr("\x1b[31m")));
    EXPECT_THAT(shown("NO_COLOR=1 PAGER=not-installed"),
                testing::AllOf(HasSubstr("main"), Not(HasSubstr("\x1b[31m"))));
}

TEST_F(HostTerminal, TheManualAndCompletionsKnowEveryFlag) {
    const std::string share = BIN_DIR "/../share/";
    for (const auto& [page, flag] : {std::pair("man1/iolens.1", "--percent-limit"),
                                     std::pair("man8/iolensd.8", "--stuck-after")}) {
        const Outcome manual =
            attempt(fmt::format("groff -man -ww -Tascii -P-cbou {}man/{}", share, page));
        EXPECT_THAT(manual.out, HasSubstr(flag));
        EXPECT_EQ(manual.err, "");
    }
    const std::string bash =
        fmt::format("bash --noprofile --rcfile {}bash-completion/completions/iolens", share);
    std::ofstream(directory / ".zshrc") << fmt::format(
        "fpath=({}zsh/vendor-completions $fpath); autoload compinit; compinit -u -D\n", share);
    for (const std::string& shell : {bash, "ZDOTDIR=" + directory.path() + " zsh"}) {
        const Terminal terminal("HISTFILE=/dev/null " + shell);
        terminal.press("'echo $((6 * 7))-ready' Enter");
        terminal.await_text("42-ready");
        terminal.press("'iolens expo' Tab ' --form' Tab ht Tab");
        terminal.await_text("--format html");
    }
}

}  // namespace
}  // namespace iolens::test
