// What each file and directory cost.
#pragma once

#include "lib/query/report.h"

namespace iolens {

struct FileUse {
    std::string host;
    std::string name;  // a file's or a directory's; for a process, its title or command
    std::string mount;
    std::string fs_dev;  // which tells apart containers' files of one name
    std::string pid;
    uint64_t waited = 0;
    uint64_t read = 0;
    uint64_t written = 0;
    uint64_t fsyncs = 0;
    uint64_t missed = 0;  // bytes that were read into the page cache
    uint64_t refaulted = 0;
};

struct FileView {
    Coverage coverage;
    // The longest waited for come first.
    std::vector<FileUse> files;
    std::vector<FileUse> directories;
    std::vector<FileUse> processes;
    uint64_t samples = 0;
    bool thinned = false;
    std::vector<std::string> not_measured;
    std::vector<std::string> caveats;
};

std::vector<std::string> file_events();
/// The labels that the view looks at.
std::vector<std::string> file_keys();

/// A file, all that is under a directory or, unless it starts at the root, any path that ends so.
std::vector<Condition> conditions_for_path(std::string path);

/// A condition applies to the events that have its label, and the others show only the files that
/// it finds.
StatusOr<FileView> make_file_view(const Profile& profile, const std::vector<Condition>& where);

/// Who waits for those files and who submits their I/O, with call graphs.
std::vector<Report> file_stacks(const Profile& profile, ReportSpec spec);

}  // namespace iolens
