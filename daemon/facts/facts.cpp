#include "daemon/facts/facts.h"

#include <re2/re2.h>
#include <unistd.h>

#include <sstream>

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include "daemon/naming/disk_names.h"
#include "daemon/naming/mounts.h"
#include "lib/base/file.h"

namespace iolens {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

constexpr size_t kMostMounts = 256;

Words split(const std::string& text, char separator = ' ') {
    return absl::StrSplit(text, separator, absl::SkipEmpty());
}

Words lines_of(const fs::path& file) {
    return split(read_file(file).value_or(""), '\n');
}

struct CgroupFiles {
    const char* controller;  // empty for v2
    const char* limits;
    std::vector<std::pair<const char*, const char*>> counters;  // a file, and its keys
};

constexpr const char* kMemoryStats = "workingset_refault_file workingset_refault_anon pgmajfault";

const CgroupFiles kCgroupFiles[] = {
    {"",
     "cpu.max memory.max memory.high io.max io.latency",
     {{"cpu.stat", "nr_periods nr_throttled throttled_usec"},
      {"memory.events", "high max oom_kill"},
      {"memory.stat", kMemoryStats}}},
    {"cpu", "cpu.cfs_quota_us", {{"cpu.stat", "nr_periods nr_throttled throttled_time"}}},
    {"memory", "memory.limit_in_bytes", {{"memory.failcnt", ""}, {"memory.stat", kMemoryStats}}},
    {"blkio",
     "blkio.throttle.read_bps_device blkio.throttle.write_bps_device "
     "blkio.throttle.read_iops_device blkio.throttle.write_iops_device"},
};

class Reader {
  public:
    explicit Reader(fs::path root) : root_(std::move(root)) {}

    void read_host() {
        for (const char* resource : {"cpu", "io", "memory"})
            read_pressure(root_ / "proc/pressure" / resource, resource, "");
        std::istringstream cpus(read_attribute(root_ / "proc/stat"));
        std::array<std::string, 9> fields;  // "cpu", user, nice, system, idle, iowait, irq, softirq
        for (std::string& field : fields) cpus >> field;
        if (uint64_t ticks = 0; absl::SimpleAtoi(fields.back(), &ticks))
            facts.counters[{"steal_usec"}] = ticks * (1'000'000 / sysconf(_SC_CLK_TCK));
    }

    void read_queues() {
        static const RE2 chosen(R"(\[(.*)\])");
        for (const std::string& disk : list_directory(root_ / "sys/block")) {
            const fs::path directory = root_ / "sys/block" / disk;
            if (read_attribute(directory / "size") <= "0") continue;
            const std::string mapped = read_attribute(directory / "dm/name");
            set({.name = "device.model", .device = multipath_head(disk)},
                read_attribute(directory / "device/model"));
            for (const std::string name : {"scheduler", "nr_requests", "wbt_lat_usec", "rotational",
                                           "read_ahead_kb", "write_cache"}) {
                std::string value = read_attribute(directory / "queue" / name);
                if (std::string one; RE2::PartialMatch(value, chosen, &one)) value = one;
                set({.name = "queue." + name,
                     .device = mapped.empty() ? multipath_head(disk) : mapped},
                    value);
            }
        }
    }

    /// One for each file system.
    void read_mounts_of(const std::string& pid) {
        for (const Mount& mount : read_mounts(root_ / "proc" / pid / "mountinfo")) {
            const std::string& type = mount.type;
            const bool stores = mount.source.starts_with("/dev/") || type.starts_with("nfs") ||
                                type.starts_with("fuse.") || type == "fuse" || type == "ceph" ||
                                type == "zfs";
            if (!stores || file_systems_.size() == kMostMounts ||
                !file_systems_.insert(mount.device).second)
                continue;
            set({.name = "mount.type", .mount = mount.point}, type);
            set({.name = "mount.source", .mount = mount.point}, mount.source);
            set({.name = "mount.options", .mount = mount.point}, mount.options);
        }
    }

    void read_cgroups_of(const std::string& pid) {
        static const RE2 membership(R"(\d+:([^:]*):(/.*))", RE2::Latin1);
        for (const std::string& line : lines_of(root_ / "proc" / pid / "cgroup")) {
            std::string controllers, path;
            if (!RE2::FullMatch(line, membership, &controllers, &path) || path == "/" ||
                path.starts_with("/.."))
                continue;
            for (const CgroupFiles& files : kCgroupFiles) {
                const std::string controller = files.controller;
                if (!std::ranges::count(Words(absl::StrSplit(controllers, ',')), controller))
                    continue;
                if (!controller.empty()) set({.name = "cgroup." + controller, .pid = pid}, path);
                for (fs::path group = path; group != "/"; group = group.parent_path())
                    if (read_.emplace(controller, group).second) read_cgroup(files, group);
            }
        }
    }

    Facts facts;

  private:
    void set(const Fact& fact, const std::string& value) {
        if (!value.empty()) facts.settings[fact] = value;
    }

    void read_pressure(const fs::path& file, const std::string& resource,
                       const std::string& cgroup) {
        static const RE2 total(R"((\w+) .*total=(\d+))");
        std::string kind;
        uint64_t stalled = 0;
        for (const std::string& line : lines_of(file))
            if (RE2::FullMatch(line, total, &kind, &stalled))
                facts.counters[{fmt::format("{}.pressure.{}_usec", resource, kind), cgroup}] =
                    stalled;
    }

    void read_cgroup(const CgroupFiles& files, const fs::path& group) {
        static const RE2 unlimited(R"(max( \d+)?|-1|9223\d{15})");
        const bool version2 = !*files.controller;
        fs::path directory = root_ / "sys/fs/cgroup" / files.controller;
        if (std::error_code absent; version2 && fs::exists(directory / "unified", absent))
            directory /= "unified";
        directory /= group.relative_path();

        for (const std::string& name : split(files.limits)) {
            const std::string value = fmt::to_string(fmt::join(lines_of(directory / name), "; "));
            if (value.empty() || RE2::FullMatch(value, unlimited)) continue;
            set({name, group}, value);
            if (name == "cpu.cfs_quota_us")
                set({"cpu.cfs_period_us", group}, read_attribute(directory / "cpu.cfs_period_us"));
        }
        for (const auto& [file, keys] : files.counters) {
            const Words wanted = split(keys);
            for (const std::string& line : lines_of(directory / file)) {
                const size_t space = line.find(' ');
                const std::string key = line.substr(0, space);
                uint64_t count = 0;
                if ((wanted.empty() || std::ranges::count(wanted, key)) &&
                    absl::SimpleAtoi(line.substr(space + 1), &count))
                    facts.counters[{wanted.empty() ? file : fmt::format("{}.{}", file, key),
                                    group}] = count;
            }
        }
        for (const std::string resource : {"cpu", "io", "memory"})
            if (version2) read_pressure(directory / (resource + ".pressure"), resource, group);
    }

    const fs::path root_;
    Names file_systems_;
    std::set<std::pair<std::string, std::string>> read_;
};

}  // namespace

Facts read_facts(const std::vector<std::string>& pids, const fs::path& root) {
    Reader reader(root);
    reader.read_host();
    reader.read_queues();
    reader.read_mounts_of("1");  // first, since a service sees them all as read-only
    reader.read_mounts_of("self");
    for (const std::string& pid : pids) reader.read_cgroups_of(pid);
    return std::move(reader.facts);
}

}  // namespace iolens
