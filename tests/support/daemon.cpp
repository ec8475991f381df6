#include "tests/support/daemon.h"

#include <algorithm>
#include <iostream>

#include <absl/strings/str_split.h>
#include <gtest/gtest.h>

namespace iolens::test {
namespace {

Json rows_matching(const Json& report, const Json& matching) {
    Json rows = Json::array();
    for (const Json& row : report.at("rows")) {
        bool matches = true;
        for (const auto& item : matching.items()) matches &= row.at(item.key()) == item.value();
        if (matches) rows.push_back(row);
    }
    return rows;
}

/// How far the budget thins stacks depends on the machine's size and speed, so a test has none
/// unless it asks. Benchmarks have the default.
const char* stack_budget(const std::string& flags) {
    const bool testing = testing::UnitTest::GetInstance()->current_test_info() != nullptr;
    return testing && flags.find("--stack-budget") == std::string::npos ? "--stack-budget 100%"
                                                                        : "";
}

}  // namespace

Daemon::Daemon(const std::string& flags, const std::string& wrapper)
    : command_(fmt::format("{} iolensd --listen {} --data-dir {} {} {}", wrapper, address(),
                           directory_ / "history", stack_budget(flags), flags)) {
    start();
}

Daemon::~Daemon() {
    if (std::uncaught_exceptions() > 0 && !job_->process().running())
        std::cerr << "iolensd ended with " << job_->process().wait() << ": " << job_->err();
}

void Daemon::start() {
    job_ = std::make_unique<Job>(command_);
    await("iolensd to listen", [&] {
        if (!job_->process().running()) throw std::runtime_error("iolensd ended: " + job_->err());
        return job_->err().find("is listening") != std::string::npos;
    });
}

void Daemon::restart(int signal) {
    job_->process().signal(signal);
    job_->wait();
    start();
}

std::map<int, std::string> Daemon::attached_programs() {
    // cat goes on past a descriptor that has closed since it was listed.
    const std::set<std::string> ids = absl::StrSplit(
        sh(fmt::format("cat /proc/{}/fdinfo/* | grep -A2 ^link_id | grep ^prog_id | cut -f2",
                       job_->process().pid())),
        '\n');
    std::map<int, std::string> names;
    for (const Json& program : Json::parse(sh("bpftool --json prog show")))
        if (ids.contains(program["id"].dump())) names[program["id"]] = program["name"];
    return names;
}

std::string Daemon::cli(const std::string& arguments) const {
    const size_t command_end = std::min(arguments.find(' '), arguments.size());
    return fmt::format("iolens {} --host {}{}", arguments.substr(0, command_end), address(),
                       arguments.substr(command_end));
}

Json Daemon::json(const std::string& arguments) const {
    return Json::parse(sh(cli(arguments + " --format json")));
}

double sum(const Json& report, const std::string& field, const Json& matching) {
    double total = 0;
    for (const Json& row : rows_matching(report, matching)) total += row.at(field).get<double>();
    return total;
}

Json row(const Json& report, const Json& matching) {
    const Json rows = rows_matching(report, matching);
    if (rows.size() != 1)
        throw std::runtime_error(fmt::format("{} rows match {} in {:.3000}", rows.size(),
                                             matching.dump(), report.dump()));
    return rows.front();
}

double share_under(const Json& report, const std::string& symbol) {
    return sum(report, "children", {{"symbol", symbol}}) / report.at("total").get<double>();
}

}  // namespace iolens::test
