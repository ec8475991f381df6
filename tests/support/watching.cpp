#include "tests/support/watching.h"

#include <sstream>

#include "lib/base/time.h"

namespace iolens::test {

Watcher::Watcher(const std::string& command) : Job(command + " --format json") {
    await("the first update", [&] {
        if (!process().running()) throw std::runtime_error("watch ended: " + err());
        return !updates().empty();
    });
}

std::vector<Json> Watcher::updates() const {
    std::vector<Json> updates;
    std::istringstream lines(out());
    for (std::string line; std::getline(lines, line) && !lines.eof();)
        updates.push_back(Json::parse(line));
    return updates;
}

void Watcher::catch_up() const {
    const std::string now = timestamp();
    await("the watcher to catch up", [&] { return updates().back()["end"] > now; });
}

int Watcher::count() const {
    int count = 0;
    for (const Json& update : updates()) count += update["count"].get<int>();
    return count;
}

int Watcher::gaps() const {
    const std::vector<Json> all = updates();
    int gaps = 0;
    for (size_t i = 1; i < all.size(); ++i) {
        if (all[i]["start"] < all[i - 1]["end"])
            throw std::runtime_error("repeated: " + all[i].dump());
        gaps += all[i]["start"] != all[i - 1]["end"];
    }
    return gaps;
}

std::string timestamp() {
    return format_rfc3339(wall_time());
}

Time time_of(const Json& timestamp) {
    Time time;
    if (!absl::ParseTime(absl::RFC3339_full, timestamp.get<std::string>(), &time, nullptr))
        throw std::runtime_error(timestamp.dump() + " is no time");
    return time;
}

void await_intervals(const Daemon& daemon, int count) {
    const Watcher watcher(daemon.cli("watch --sort host"));
    await("the intervals", [&] { return std::ssize(watcher.updates()) >= count; });
}

}  // namespace iolens::test
