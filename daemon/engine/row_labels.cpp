#include "daemon/engine/row_labels.h"

#include "lib/base/text.h"
#include "lib/profile/files.h"
#include "lib/profile/fold.h"

namespace iolens {
namespace {

constexpr const char* kKinds[] = {"user", "kernel", "io-worker"};

std::string id_text(uint32_t id) {
    return id == abi::FOLDED_ID ? std::string(kOther) : std::to_string(id);
}

}  // namespace

void describe_task(const abi::origin& task, bool names, Namers& namers, RowLabels& labels) {
    labels.emplace_back("comm"_label, task.pid == 0 ? "swapper" : from_buffer(task.comm));
    labels.emplace_back("pid"_label, id_text(task.pid));
    labels.emplace_back("tid"_label, id_text(task.tid));
    if (names) labels.emplace_back("title"_label, namers.titles.of(task));
    labels.emplace_back("kind"_label, kKinds[task.kind]);
    const CgroupNames::Cgroup& cgroup = namers.cgroups.find(task.cgroup);
    labels.insert(labels.end(), {{"cgroup"_label, cgroup.path},
                                 {"unit"_label, cgroup.unit},
                                 {"container"_label, cgroup.container},
                                 {"namespace"_label, cgroup.pod.name_space},
                                 {"pod"_label, cgroup.pod.name}});
    if (task.tree) labels.emplace_back("tree"_label, std::to_string(task.tree));
}

std::string describe_file(const abi::file_name& name, bool names, const TableHeader& table,
                          bool of_journal, FileNames& files, RowLabels& labels) {
    NamedFile file = files.of(name);
    if (name.kind != abi::FILE_SYSTEM_OWN && !names) file.path.clear();
    if (name.kind == abi::FILE_SYSTEM_OWN && of_journal) file.path = kJournal;
    const auto add = [&](LabelName label, std::string_view value) {
        if (table.labels.contains(label) && !table.total_labels.contains(label))
            labels.emplace_back(label, value);
    };
    add("file"_label, file.path);
    add("dir"_label, directory_of(file.path));
    add("mount"_label, file.mount);
    add("fs"_label, file.type);
    if (name.kind == abi::FILE_AS_SEEN || name.kind == abi::FILE_WITHIN)
        add("fs_dev"_label, device_text(name.device));
    if (name.dirtier_pid) {
        add("dirtier"_label, from_buffer(name.dirtier));
        add("dirtier_pid"_label, std::to_string(name.dirtier_pid));
    }
    return std::move(file.path);
}

void describe_slow(const abi::slow_operation& slow, bool names, Time boot, RowLabels& labels) {
    labels.emplace_back("start"_label, format_microseconds(boot + absl::Nanoseconds(slow.started)));
    // Without its file, it would pass for an offset into the device.
    if (slow.offset >= 0 && names) labels.emplace_back("offset"_label, std::to_string(slow.offset));
}

}  // namespace iolens
