#include "lib/diagnose/known_facts.h"

#include "lib/profile/files.h"

namespace iolens {
namespace {

const std::multimap<std::string_view, const char*> kLimits = {
    {"cpu", "cpu.max"},
    {"cpu", "cpu.cfs_quota_us"},
    {"memory", "memory.high"},
    {"memory", "memory.max"},
    {"memory", "memory.limit_in_bytes"},
    {"blkio", "io.max"},
    {"blkio", "blkio.throttle.read_bps_device"},
    {"blkio", "blkio.throttle.read_iops_device"},
    {"blkio", "blkio.throttle.write_bps_device"},
    {"blkio", "blkio.throttle.write_iops_device"}};

}  // namespace

KnownFacts::KnownFacts(const Profile& profile, const std::string& host) {
    for (const TableName name : {"fact.setting"_table, "fact.counter"_table}) {
        const Table* table = profile.find(name);
        if (!table) continue;
        for (const auto& [row, measure] : table->samples) {
            const auto label = [&](LabelName of) -> auto& {
                return profile.dictionary.label(row.labels, of);
            };
            if (label("host"_label) != host) continue;
            const Key key{label("fact"_label), label("cgroup"_label) + label("pid"_label) +
                                                   label("device"_label) + label("mount"_label)};
            if (name == "fact.counter"_table)
                counters_[key] += measure.sum;
            else
                settings_[key] = std::max(settings_[key], {measure.sum, label("value"_label)});
        }
    }
}

std::string KnownFacts::setting(const std::string& fact, const std::string& of) const {
    const auto found = settings_.find({fact, of});
    return found == settings_.end() ? "" : found->second.second;
}

uint64_t KnownFacts::growth(const std::string& fact, const std::string& cgroup) const {
    const auto found = counters_.find({fact, cgroup});
    return found == counters_.end() ? 0 : found->second;
}

std::vector<Limit> KnownFacts::limits(const Program& process, const std::string& controller) const {
    const std::string version1 = setting("cgroup." + controller, process.pid);
    const auto [first, end] = kLimits.equal_range(controller);
    std::vector<Limit> found;
    for (std::string group = version1.empty() ? process.cgroup : version1; group.size() > 1;
         group = std::string(directory_of(group)))
        for (const auto& [unused, name] : std::ranges::subrange(first, end))
            if (std::string value = setting(name, group); !value.empty())
                found.push_back({group, name, std::move(value)});
    return found;
}

}  // namespace iolens
