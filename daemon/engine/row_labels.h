// The labels that do not depend on the source.
#pragma once

#include "daemon/naming/cgroup_names.h"
#include "daemon/naming/file_names.h"
#include "daemon/naming/titles.h"

namespace iolens {

struct Namers {
    CgroupNames cgroups;
    Titles titles;
    FileNames files;
};

/// Without `names`, it has no title.
void describe_task(const abi::origin& task, bool names, Namers& namers, RowLabels& labels);

/// Adds those of the file's labels that the table has. Returns its path, which is empty without
/// `names`.
std::string describe_file(const abi::file_name& name, bool names, const TableHeader& table,
                          bool of_journal, FileNames& files, RowLabels& labels);

/// `boot` is the time at which the monotonic clock was 0.
void describe_slow(const abi::slow_operation& slow, bool names, Time boot, RowLabels& labels);

}  // namespace iolens
