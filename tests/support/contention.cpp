#include "tests/support/contention.h"

namespace iolens::test {
namespace {

const char* file_size() {
    return in_guest() ? "16M" : "64M";
}

}  // namespace

Contention::Contention(const std::string& type) : filesystem(disk, type) {
    for (const char* name : {"one", "two"})
        sh(fmt::format("head -c {0} /dev/zero >{1}; sync {1}", file_size(), filesystem / name));
}

std::string Contention::inode_load(const std::string& appended, int seconds) const {
    return fmt::format(
        "fio --thread --time_based --runtime={} --bs=4k --direct=1 --fallocate=none --invalidate=0 "
        "--name=r --filename={} --rw=randread --size={} --numjobs=2 --cpus_allowed=0 "
        "--name=w --filename={} --rw=write --file_append=1 --size=1g --cpus_allowed=1 "
        "--rate_iops=500",
        seconds, filesystem / "one", file_size(), filesystem / appended);
}

std::string Contention::aio_load(const std::string& contexts, int seconds) const {
    return fmt::format("aio_ring {} {} {}", filesystem / "two", contexts, seconds);
}

std::string Contention::inode_lock() const {
    return sh(fmt::format("stat --printf 'i_rwsem {}:%i %n' {}", disk.name(), filesystem / "one"));
}

}  // namespace iolens::test
