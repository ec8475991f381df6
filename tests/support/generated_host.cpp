#include "tests/support/generated_host.h"

namespace iolens::test {
namespace {

StackId stack_of(Dictionary& dictionary, const std::string& table, uint32_t id) {
    Stack stack;
    for (uint32_t depth = 0, turns = id; depth < 20; ++depth, turns /= 2) {
        const bool kernel = depth < 10;
        stack.push_back(dictionary.frames.intern(
            {.module = dictionary.intern(kernel ? "[kernel.kallsyms]" : "/usr/bin/db"),
             .build_id =
                 dictionary.intern(kernel ? "" : "5d41402abc4b2a76b9719d911017c592aa3b1f20"),
             .offset = kernel ? 0 : 4096 * depth + turns,
             .symbol = dictionary.intern(fmt::format("{}_step_{}_{}", table, depth, turns)),
             .kernel = kernel}));
    }
    return dictionary.stacks.intern(std::move(stack));
}

}  // namespace

void GeneratedHost::add_table(Profile& profile, const std::string& name, const Names& exact_labels,
                              int rows, const std::function<Labels(uint32_t)>& labels_of) {
    Dictionary& dictionary = profile.dictionary;
    const bool timed = !exact_labels.empty();
    Table& table = profile.add_table(
        {name, name, "ns", {}, exact_labels, profile.coverage.resolution, {{"recursion", 1}}});
    for (int row = 0; row < rows; ++row) {
        // Three in four are always there.
        const uint32_t id = row < rows * 3 / 4 ? row : random_() % (2UL * rows);
        Labels labels = labels_of(id);
        labels.insert(labels.end(), {{"host", host_.name},
                                     {"comm", fmt::format("db-{}", id % 4)},
                                     {"pid", std::to_string(1000 + id % 4)},
                                     {"cgroup", "/system.slice/db.service"}});
        for (const auto& [label, value] : labels) table.labels.emplace(label);
        Measure measure;
        for (uint32_t i = 1 + random_() % 4 + 40 / (id + 1); i > 0; --i) {
            const auto value =
                timed ? static_cast<uint64_t>(std::lognormal_distribution(12.0, 0.7)(random_))
                      : 20'408'163;
            measure.merge({.count = 1, .sum = value, .max = value, .samples = 1});
            if (timed) measure.histogram.add(Histogram::index_of(value), 1);
        }
        table.samples[{stack_of(dictionary, name, id), dictionary.intern(labels)}].merge(measure);
        std::erase_if(labels,
                      [&](const auto& label) { return !exact_labels.contains(label.first); });
        measure.samples = 0;
        if (timed) table.totals[{.labels = dictionary.intern(labels)}].merge(measure);
    }
}

Profile GeneratedHost::interval(Span span) {
    Profile profile{{{span}, {host_}, span.length()}};
    add_table(profile, "cpu", {}, 25 * size_, [](uint32_t) { return Labels(); });
    add_table(profile, "block", {"host", "device", "op"}, 12 * size_, [](uint32_t id) {
        return Labels{{"device", fmt::format("nvme{}n1", id % 4)},
                      {"op", id % 3 ? "read" : "write"}};
    });
    add_table(profile, "offcpu", {"host", "state", "syscall"}, 8 * size_, [](uint32_t id) {
        return Labels{{"state", "io"}, {"syscall", id % 2 ? "pread64" : "fsync"}};
    });
    add_table(profile, "lock", {"host", "type"}, 5 * size_, [](uint32_t id) {
        const std::string name = fmt::format("lock_{}", id % 16);
        return Labels{{"type", id % 2 ? "mutex" : "rwsem:R"},
                      {"lock", name},
                      {"class", name},
                      {"caller", "under_" + name},
                      {"holder", "db-0"}};
    });
    return profile;
}

}  // namespace iolens::test
