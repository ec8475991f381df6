#include <sstream>

#include <gmock/gmock.h>

#include "tests/support/daemon.h"

namespace iolens::test {
namespace {

std::string squeezed(const std::string& line) {
    std::istringstream in(line);
    std::string text;
    for (std::string word; in >> word;) text += (text.empty() ? "" : " ") + word;
    return text;
}

/// A report's rows in order, each with its call graph as a set of paths: perf orders equal
/// branches by address, which its script does not give.
std::vector<std::pair<std::string, std::multiset<std::string>>> parse(const std::string& report) {
    std::vector<std::pair<std::string, std::multiset<std::string>>> rows;
    std::map<size_t, std::string> paths;  // by the column of a branch's bar
    std::istringstream lines(report);
    for (std::string line; std::getline(lines, line);) {
        const size_t start = line.find_first_not_of("| ");
        if (start == std::string::npos || line.starts_with('#')) continue;
        if (line.find("] ") != std::string::npos ||
            (start < 10 && line.find('|') == std::string::npos && start > 0)) {
            rows.emplace_back(squeezed(line), std::multiset<std::string>());
            paths = {{0, ""}};
            continue;
        }
        if (line.compare(start, 2, "--") == 0) {
            paths.erase(paths.lower_bound(start), paths.end());
            paths.emplace(start, paths.rbegin()->second);
        }
        rows.back().second.insert(paths.rbegin()->second += " " + squeezed(line.substr(start)));
    }
    return rows;
}

TEST(HostPerfReport, RowsAndCallChainsEqualPerfs) {
    const TempDir directory;
    const std::string data = directory / "perf.data";
    sh("perf record -q -N -g -F 997 -D 100 -o " + data + " burn 2; perf script --no-inline -i " +
       data + " >" + directory / "script");
    for (const char* flags :
         {"", "-g graph,0.5,callee", "-g fractal,0.5,caller", "-g fractal,0.5,callee",
          "--no-children", "--no-children -g graph,0.5,caller",
          "--no-children -g fractal,0.5,callee", "--no-children -g fractal,0.5,caller",
          "-n -s dso,symbol --percent-limit 2", "--no-children --max-stack 2",
          "--no-children -g none --dsos burn",
          "--no-children -g none --comms burn --symbols burn::heavy,burn::light"}) {
        // perf 6.1 prints "[...] (inlined)" from memory that it has not set, and empty IPC columns.
        const auto theirs = parse(sh(fmt::format(
            "perf report --stdio --no-inline -i {} {} | sed -E 's/ (.inlined.|- +- *)$//'", data,
            flags)));
        const auto ours =
            parse(sh(fmt::format("iolens report --stdio -i {} {}", directory / "script", flags)));
        ASSERT_FALSE(theirs.empty()) << flags;
        EXPECT_EQ(ours.size(), theirs.size()) << flags;
        const auto [mine, other] = std::ranges::mismatch(ours, theirs);
        if (mine != ours.end() && other != theirs.end())
            EXPECT_EQ(*mine, *other) << flags << ", row " << mine - ours.begin();
    }
    for (const char* flags : {"--no-children -g folded,1", "--no-children -g flat,1 -t ,"}) {
        const auto lines = [&](const std::string& command) {
            return sh(command + " " + flags + " | grep -v '^#' | tr -d ' ' | grep . | sort");
        };
        EXPECT_EQ(lines("iolens report -i " + data),
                  lines("perf report --stdio --no-inline -i " + data))
            << flags;
    }
    EXPECT_EQ(sh("iolens report -i - <" + data),
              sh("cat " + directory / "script" + " | iolens report -i -"));
}

/// Each function's share, as iolens reads it from what a command prints.
std::map<std::string, double> shares_in(const std::string& command, const std::string& key) {
    const Outcome read = attempt(
        command + " 2>/dev/null | iolens report - --no-children --format json --sort " + key);
    EXPECT_THAT(read.err, testing::Not(testing::HasSubstr("skipped"))) << command;
    if (read.code != 0) throw std::runtime_error(command + ": " + read.err);
    const Json report = Json::parse(read.out);
    std::map<std::string, double> shares;
    for (const Json& one : report["rows"]) {
        const std::string name = one[key];  // with -v, perf adds the parameters
        shares[name.substr(0, name.find('('))] +=
            100 * one["self"].get<double>() / report["total"].get<double>();
    }
    return shares;
}

TEST(HostPerfReport, AnyFieldsOrColumnsGiveTheSameShares) {
    const TempDir directory;
    for (const char* recording : {"-g", "--no-timestamp --per-thread"}) {
        const std::string data = directory / "perf.data";
        sh(fmt::format("perf record -q -N -e cpu-clock -F 997 {} -o {} burn 0.3", recording, data));
        const double heavy = shares_in("cat " + data, "symbol")["burn::heavy"];
        ASSERT_GT(heavy, 30) << recording;
        for (const char* fields : {"ip,sym", "ip,sym,dso", "comm,ip,sym", "tid,ip,sym,symoff",
                                   "pid,tid,period,ip,sym,dso", "event,ip,sym",
                                   "comm,period,event,ip,sym", "comm,tid,misc,event,ip,sym,dso"})
            EXPECT_NEAR(shares_in(fmt::format("perf script --no-inline -i {} -F {}", data, fields),
                                  "symbol")["burn::heavy"],
                        heavy, 0.01)
                << fields;
        for (const char* fields : {"comm", "comm,pid", "comm,event", "comm,period"})
            EXPECT_GT(
                shares_in(fmt::format("perf script -i {} -F {}", data, fields), "comm")["burn"], 95)
                << fields;
        for (const char* flags :
             {"-s sym,dso,comm", "--hierarchy", "-F sample,sym,overhead,period",
              "-s pid,symbol_size,sym -n", "-v", "--show-cpu-utilization", "--children"})
            EXPECT_NEAR(
                shares_in(fmt::format("perf report --stdio --no-inline --no-children -i {} {}",
                                      data, flags),
                          "symbol")["burn::heavy"],
                heavy, 0.02)
                << flags;
    }
}

}  // namespace
}  // namespace iolens::test
