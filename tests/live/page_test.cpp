#include <fstream>

#include <gmock/gmock.h>

#include "tests/support/contention.h"
#include "tests/support/daemon.h"
#include "tests/support/stages.h"
#include "tests/support/witness.h"

namespace iolens::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

// WebDriver's names for keys.
const std::string kTab = "\ue004", kEnter = "\ue007", kEscape = "\ue00c", kHome = "\ue011",
                  kLeft = "\ue012", kUp = "\ue013", kRight = "\ue014", kDown = "\ue015";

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
        post("/url", {{"url", "about:blank"}});
        post("/url", {{"url", "file://" + directory / "page.html"}});
    }

    std::string text(const std::string& selector) const {
        return evaluate(fmt::format("document.querySelector('{}').innerText", selector));
    }
    void click(const std::string& xpath) const { post(element(xpath) + "/click"); }
    /// To whatever has the focus.
    void press(const std::vector<std::string>& keys) const {
        Json actions = Json::array();
        for (const std::string& key : keys)
            for (const char* type : {"keyDown", "keyUp"})
                actions.push_back({{"type", type}, {"value", key}});
        post("/actions", {{"actions", {{{"type", "key"}, {"id", "keys"}, {"actions", actions}}}}});
    }
    std::string search(const std::string& typed) const {
        post(element("//*[@id='search']") + "/clear");
        post(element("//*[@id='search']") + "/value", {{"text", typed}});
        return text("#matched");
    }
    /// How much more red than blue a frame is.
    Json redness(const std::string& name) const {
        return frame(name,
                     "style.backgroundColor.match(/\\d+/g).slice(0, 3).filter((_, i) => i != 1)"
                     ".reduce((red, blue) => red - blue)");
    }
    std::string file(const std::string& name, const std::string& contents) const {
        std::ofstream(directory / name) << contents;
        return directory / name;
    }

    TempDir directory;
    std::optional<Job> driver;
    std::string session;
};

TEST_F(HostPage, TheFlameGraphZoomsSearchesAndKeepsNamesAsText) {
    const std::string hostile = "</script><img src=x onerror=document.title=1>";
    open("iolens export " + file("stacks",
                                 "main;commit;fsync_[k] 51\nmain;scan;read_[k] 20\n"
                                 "main;[unknown] 19\nmain;" +
                                     hostile + " 10\n"));
    EXPECT_EQ(evaluate("document.title + document.images.length"), "iolens: samples0");
    EXPECT_THAT(text("#tables"), HasSubstr(hostile));
    EXPECT_EQ(frame("commit", "title"), "commit: 51.00%, 51 samples");
    EXPECT_EQ(frame("scan", "style.width"), "20%");

    EXPECT_EQ(search("[unknown]"), "Matched 19.00%");
    EXPECT_EQ(search("[vdso]"), "Matched 0.00%");
    EXPECT_THAT(search("scan("), HasSubstr("no regular expression"));
    EXPECT_EQ(search("commit|fsync"), "Matched 51.00%");
    EXPECT_EQ(evaluate("document.querySelectorAll('.match').length"), 2);

    click("//*[@id='flame']/*[.='scan']");
    const std::string shared = evaluate("location.href");
    const auto expect_as_left = [&] {
        EXPECT_EQ(frame("read", "style.width"), "100%");
        EXPECT_EQ(frame("commit", "title"), Json());
        EXPECT_EQ(evaluate("search.value + matched.innerText"), "commit|fsyncMatched 51.00%");
    };
    expect_as_left();
    post("/refresh");
    expect_as_left();
    click("//*[@id='reset']");
    EXPECT_EQ(frame("scan", "style.width"), "20%");
    post("/back");
    await("the zoom", [&] { return frame("commit", "title").is_null(); });
    expect_as_left();
    post("/url", {{"url", "about:blank"}});
    post("/url", {{"url", shared}});
    expect_as_left();
}

TEST_F(HostPage, TheKeyboardAloneWillDoAndANarrowWindowKeepsTables) {
    open("iolens export " +
         file("stacks", "main;commit;fsync_[k] 60\nmain;scan;" + std::string(150, 'x') + " 40\n"));
    const auto focused = [&] {
        return evaluate("document.activeElement.title").get<std::string>();
    };
    click("//*[@id='search']");
    press({kTab, kDown, kDown, kDown});
    EXPECT_THAT(focused(), StartsWith("fsync:"));
    EXPECT_EQ(text("#details"), focused());
    EXPECT_EQ(evaluate("getComputedStyle(document.activeElement).outlineStyle"), "solid");
    press({kUp, kRight, kEnter});
    EXPECT_THAT(focused(), StartsWith("scan:"));
    EXPECT_EQ(frame("scan", "style.width"), "100%");
    press({kEscape, kDown, kDown, kRight, kLeft});
    EXPECT_THAT(focused(), StartsWith("commit:"));
    EXPECT_EQ(evaluate("flame.querySelectorAll('[tabindex=\"0\"]').length"), 1);

    post("/window/rect", {{"width", 500}, {"height", 800}});
    await("a narrow window", [&] { return evaluate("innerWidth") <= 500; });
    EXPECT_LT(evaluate("Math.max(...[...tables.querySelectorAll('tr:not(:has(.long))')].map(row => "
                       "row.offsetHeight))"),
              25);
    EXPECT_EQ(evaluate("document.documentElement.scrollWidth <= innerWidth"), true);
}

TEST_F(HostPage, ABaselineShowsWhatHasGoneAndWhatIsUnchanged) {
    open(fmt::format(
        "iolens export {} --baseline {}",
        file("after", "main;commit 60\nmain;scan 20\nmain;parse 20\n"),
        file("before", "main;commit 10\nmain;scan 30\nmain;parse 20\nmain;spin;pause 40\n")));
    EXPECT_THAT(frame("commit", "title").get<std::string>(),
                StartsWith("commit: 60.00%, 60 samples, +50.00 points on the baseline"));
    EXPECT_GT(redness("commit"), 50);
    EXPECT_LT(redness("scan"), -30);
    EXPECT_EQ(redness("parse"), 0);
    EXPECT_EQ(frame("spin", "title"),
              "spin: gone; in the baseline it had 40.00%, 40 samples, under main");
    EXPECT_NEAR(
        frame("main", "offsetWidth").get<double>() / frame("parse", "offsetWidth").get<double>(), 5,
        0.05);
    EXPECT_NEAR(
        frame("pause", "offsetWidth").get<double>() / frame("parse", "offsetWidth").get<double>(),
        2, 0.02);
    EXPECT_THAT(text("#tables"), ContainsRegex("40.00%\t0.00%.*spin \\(gone\\)"));

    open("iolens export " +
         file("partial", "  34.00%  [kernel]  [k] copy\n  19.00%  [kernel]  [k] spin\n"));
    EXPECT_EQ(frame("copy", "title"), "copy: 34.00%");
}

TEST_F(HostPage, TheHeatMapHoldsEveryRequestOfEachDevice) {
    const LoopDisk disk, other;
    const Daemon daemon("--events block --interval 200ms");
    Witness witness(disk);
    sh(other.fio("--number_ios=20"));
    sh(disk.fio("--number_ios=300 --rate_iops=300"));
    expect_reads(daemon, disk, 300 - witness.unseen_reads());
    open(daemon.cli("export -e block" + disk.where() + other.where()));
    const auto drawn = [&] {
        return evaluate(
            "[...heat.querySelectorAll('.cell')].reduce((sum, cell) => sum + parseInt(cell.title), "
            "0)");
    };
    EXPECT_EQ(drawn(), daemon.report("-e block --sort op" + disk.where() + other.where())["count"]);
    EXPECT_THAT(text("#filter"), HasSubstr("only device=" + disk.name()));
    EXPECT_THAT(text("#tables"),
                AllOf(HasSubstr(disk.name()), HasSubstr("Where requests come from")));

    click("//option[.='block, " + disk.name() + "']");
    post("/refresh");
    EXPECT_EQ(drawn(), daemon.report("-e block --sort op" + disk.where())["count"]);
    EXPECT_GT(
        evaluate("new Set([...heat.querySelectorAll('.cell')].map(cell => cell.style.left)).size"),
        3);
    EXPECT_GT(evaluate("heat.querySelectorAll('.tick').length"), 2);
    EXPECT_THAT(text("#heat .key"), HasSubstr("Operations a second"));

    click("(//*[@id='heat']//*[@class='cell'])[2]");
    const std::string title = evaluate("heat.querySelectorAll('.cell')[1].title");
    const std::string clicked = text("#heat .readout");
    EXPECT_EQ(clicked,
              title.substr(title.rfind(", ") + 2) + ": " + title.substr(0, title.rfind(", ")));
    EXPECT_THAT(clicked, ContainsRegex(":[0-9]{2}.* to .*: [1-9][0-9]* of [0-9]+ took from"));
    press({kRight});
    EXPECT_NE(text("#heat .readout"), clicked);
    press({kLeft});
    EXPECT_EQ(text("#heat .readout"), clicked);
}

TEST_F(HostPage, AnIncidentReadsFromFindingsDownToFlameGraphs) {
    const Contention scene;
    const Daemon daemon("--interval 500ms");
    const Cgroup cgroup;
    sh(cgroup.enter() + scene.inode_load("one", 3));
    open(daemon.cli("export" + cgroup.where()));
    EXPECT_EQ(
        evaluate(
            "[...document.querySelectorAll('section:not([hidden])')].map(one => one.id).join()"),
        "findings,timeline,latency,slow,files,flames");
    EXPECT_THAT(text("#findings"), HasSubstr(scene.inode_lock()));
    EXPECT_THAT(text("#timeline .key"), HasSubstr("kernel-lock"));
    click("//*[@id='timeline']/*[@class='plot']");
    press({kHome});
    EXPECT_THAT(text("#timeline .readout"), ContainsRegex(":[0-9]{2}.* to "));
    EXPECT_THAT(text("#slow"), HasSubstr("fio"));
    EXPECT_THAT(text("#files"), HasSubstr(scene.filesystem / "one"));
    EXPECT_EQ(evaluate("document.getElementById('event').value"), "wall");
    click("//option[.='offcpu']");
    EXPECT_THAT(text("#tables table"),
                AllOf(HasSubstr("rwsem_down"), Not(HasSubstr("__schedule"))));
}

}  // namespace
}  // namespace iolens::test
