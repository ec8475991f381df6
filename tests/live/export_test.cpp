#include <fstream>

#include <gmock/gmock.h>

#include "lib/base/text.h"
#include "tests/support/daemon.h"
#include "tests/support/disks.h"
#include "tests/support/stages.h"
#include "tests/support/witness.h"

namespace iolens::test {
namespace {

using testing::HasSubstr;

TEST(HostExport, PprofReadsItWithTheSameTotals) {
    const LoopDisk disk;
    const TempDir directory;
    const Daemon daemon("--events block");
    sh(disk.fio("--number_ios=300"));
    sh(daemon.cli("export -e block --format pprof -o " + directory / "block.pb.gz" + disk.where()));
    const Json ours = daemon.report("-e block --sort symbol" + disk.where());
    const auto top = [&](const std::string& flags) {
        return sh("go tool pprof -symbolize=none -top -nodefraction=0 " + flags + " " +
                  directory / "block.pb.gz");
    };
    EXPECT_THAT(top("-sample_index=samples"), HasSubstr("of 300 total"));
    EXPECT_THAT(top("-unit=ns"),
                HasSubstr(fmt::format("of {}ns total", ours["total"].get<uint64_t>())));
    EXPECT_THAT(top("-unit=ns"),
                testing::ContainsRegex(fmt::format(
                    " {}ns +[0-9.]+% +blkdev_read_iter",
                    row(ours, {{"symbol", "blkdev_read_iter"}})["children"].get<uint64_t>())));
}

TEST(HostExport, DiffComparesTimesPerIo) {
    const LoopDisk disk;
    const Daemon daemon("--events block --interval 200ms");
    const auto after_reads = [&](int reads) {
        sh(disk.fio(fmt::format("--number_ios={}", reads)));
        const Json reached = daemon.report("-e block --sort device")["end"];
        Json durable;
        await("its interval", [&] {
            return (durable = daemon.json("status")["durable_until"]).is_string() &&
                   durable > reached;
        });
        return durable.get<std::string>();
    };
    const std::string between = after_reads(100);
    after_reads(300);
    const Json diff =
        daemon.json(fmt::format("diff -e block -s op -c per-io --baseline-until {0} --since {0}{1}",
                                between, disk.where()));
    EXPECT_EQ(diff["baseline"]["ios"], 100);
    EXPECT_EQ(diff["compared"]["ios"], 300);
    EXPECT_DOUBLE_EQ(row(diff)["per_io"].get<double>(), row(diff)["self"].get<double>() / 300);
}

/// Headless Chromium, through WebDriver, in a network namespace that has only its loopback.
class HostPage : public testing::Test {
  protected:
    HostPage() {
        enter_private_network();
        driver.emplace("chromedriver --port=9515");
        await("chromedriver",
              [&] { return driver->out().find("successfully") != std::string::npos; });
        Json flags = {"--headless", "--disable-gpu", "--disable-background-networking",
                      "--window-size=1300,900", "--user-data-dir=" + directory / "profile"};
        if (geteuid() == 0) flags.push_back("--no-sandbox");
        session = "/" + post("", {{"capabilities",
                                   {{"alwaysMatch",
                                     {{"goog:chromeOptions", {{"args", flags}}}}}}}})["sessionId"]
                            .get<std::string>();
    }
    ~HostPage() override {
        attempt("curl -s --noproxy '*' -X DELETE 127.0.0.1:9515/session" + session);
    }

    Json post(const std::string& path, const Json& body = Json::object()) const {
        std::ofstream(directory / "request") << body;
        return Json::parse(sh(
            fmt::format("curl -s --fail-with-body --noproxy '*' -d @{} 127.0.0.1:9515/session{}{}",
                        directory / "request", session, path)))["value"];
    }

    std::string element(const std::string& xpath) const {
        return "/element/" +
               post("/element", {{"using", "xpath"}, {"value", xpath}}).front().get<std::string>();
    }
    Json evaluate(const std::string& expression) const {
        return post("/execute/sync", {{"script", "return " + expression}, {"args", Json::array()}});
    }
    Json frame(const std::string& name, const std::string& property) const {
        return evaluate(fmt::format(
            "[...flame.children].find(box => box.title.startsWith('{}:'))?.{}", name, property));
    }

    void open(const std::string& command) const {
        sh(command + " --format html -o " + directory / "page.html");
        post("/url", {{"url", "file://" + directory / "page.html"}});
    }

    TempDir directory;
    std::optional<Job> driver;
    std::string session;
};

TEST_F(HostPage, TheFlameGraphZoomsSearchesAndKeepsNamesAsText) {
    const std::string hostile = "</script><img src=x onerror=document.title=1>";
    std::ofstream(directory / "after")
        << "main;commit;fsync_[k] 60\nmain;scan;read_[k] 30\nmain;" << hostile << " 10\n";
    std::ofstream(directory / "before") << "main;commit;fsync_[k] 10\nmain;scan;read_[k] 40\n";
    open("iolens export -i " + directory / "after" + " --baseline " + directory / "before");
    EXPECT_EQ(evaluate("document.title + document.images.length"), "iolens: samples0");
    EXPECT_THAT(evaluate("tables.textContent").get<std::string>(), HasSubstr(hostile));
    EXPECT_EQ(frame("commit", "title"),
              "commit: 60.00%, 60 samples, +40.00 points on the baseline");
    const std::string redder =
        "style.backgroundColor.match(/\\d+/g).slice(0, 3).filter((_, i) => i != 1).reduce((red, "
        "blue) => red - blue)";
    EXPECT_GT(frame("commit", redder), 50);
    EXPECT_LT(frame("scan", redder), -50);

    EXPECT_EQ(frame("scan", "style.width"), "30%");
    post(element("//*[@id='flame']/*[.='scan']") + "/click");
    EXPECT_EQ(frame("read", "style.width"), "100%");
    EXPECT_EQ(frame("commit", "title"), Json());
    post(element("//*[@id='reset']") + "/click");
    post(element("//*[@id='search']") + "/value", {{"text", "commit|fsync"}});
    EXPECT_EQ(evaluate("document.getElementById('matched').textContent + "
                       "document.querySelectorAll('.match').length"),
              "Matched 60.00%2");
}

TEST_F(HostPage, TheHeatMapHoldsEveryRequest) {
    const LoopDisk disk;
    const Daemon daemon("--events block --interval 200ms");
    Witness witness(disk);
    sh(disk.fio("--number_ios=300 --rate_iops=300"));
    expect_reads(daemon, disk, 300 - witness.unseen_reads());
    open(daemon.cli("export -e block" + disk.where()));
    EXPECT_EQ(
        evaluate("[...heat.children].reduce((sum, cell) => sum + parseInt(cell.title || 0), 0)"),
        daemon.report("-e block --sort op" + disk.where())["count"]);
    EXPECT_GT(evaluate("new Set([...heat.children].filter(cell => cell.title).map(cell => "
                       "cell.style.left)).size"),
              3);
    EXPECT_THAT(evaluate("tables.textContent").get<std::string>(), HasSubstr(disk.name()));
}

TEST(HostExport, ADefaultDiffLeadsWithWhatChangedOnEachDevice) {
    const LoopDisk disk;
    const TempDir directory;
    const Daemon daemon("--events block");
    for (const int reads : {10, 260})
        sh(daemon.cli(fmt::format("record -a -e block -o {}/{}{} -- {}", directory.path(), reads,
                                  disk.where(), disk.fio(fmt::format("--number_ios={}", reads)))));
    const std::string diff = "iolens diff -e block " + directory / "10 " + directory / "260";
    const Json sides = Json::parse(sh(diff + " --format json"));
    const std::string rates = format_rate(10 / sides["baseline"]["seconds"].get<double>()) + " → " +
                              format_rate(260 / sides["compared"]["seconds"].get<double>());
    EXPECT_THAT(sh(diff + " | sed -n 3p"),
                testing::ContainsRegex(disk.name() + " +read .*" + rates));
}

}  // namespace
}  // namespace iolens::test
