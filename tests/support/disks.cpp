#include "tests/support/disks.h"

#include <fcntl.h>
#include <linux/loop.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>

#include <fstream>

#include <absl/strings/str_split.h>

#include "lib/base/file.h"

namespace iolens::test {
namespace {

bool loop_control(unsigned long request, int number) {
    const UniqueFd control(open("/dev/loop-control", O_RDWR | O_CLOEXEC));
    if (!control) throw std::runtime_error(message(errno_error("cannot open /dev/loop-control")));
    return ioctl(control.get(), request, number) >= 0;
}

}  // namespace

void Disk::set(const std::string& queue_attribute, const std::string& value) const {
    sh(fmt::format("echo '{}' >/sys/block/{}/queue/{}", value, name_, queue_attribute));
}

std::vector<std::string> Disk::schedulers() const {
    return absl::StrSplit(read_attribute("/sys/block/" + name_ + "/queue/scheduler"),
                          absl::ByAnyChar(" []"), absl::SkipEmpty());
}

DiskStats Disk::stats() {
    std::ifstream diskstats("/proc/diskstats");
    for (std::string word; diskstats >> word && word != name_;) continue;
    std::array<double, 16> change{};
    for (size_t i = 0; i < change.size(); ++i) {
        double value = 0;
        if (!(diskstats >> value)) throw std::runtime_error(name_ + " is not in /proc/diskstats");
        change[i] = value - std::exchange(last_stats_[i], value);
    }
    return {change[0], change[1],       change[2] * 512, change[3],  change[4],
            change[5], change[6] * 512, change[7],       change[11], change[15]};
}

std::string Disk::fio(const std::string& options) const {
    return fmt::format(
        "fio --output-format=json --group_reporting --name=job --filename={} --direct=1 --bs=4k "
        "--rw=randread "
        "--norandommap --thread {}",
        path(), options);
}

// Numbered by the process, or a test would find the I/O of one beside it under its own disk's name.
LoopDisk::LoopDisk(const std::string& size, const std::string& backing)
    : number_(1000 + getpid() % 887 * 10) {
    while (!loop_control(LOOP_CTL_ADD, number_))
        if (++number_ == 10'000) throw std::runtime_error("cannot add a loop device");
    name_ = fmt::format("loop{}", number_);
    sh(fmt::format("truncate -s {0} {1}; losetup {2} {1}; udevadm settle 2>/dev/null || true", size,
                   backing.empty() ? directory_ / "image" : backing, path()));
    stats();
}

LoopDisk::~LoopDisk() {
    attempt("losetup -d " + path());
    await(name_ + " to be removed", [&] { return loop_control(LOOP_CTL_REMOVE, number_); });
}

NullDisk::NullDisk(const std::string& settings) {
    static int made = 0;
    const std::string name = fmt::format("null{}", made++);
    directory_ = "/sys/kernel/config/nullb/" + name;
    sh(fmt::format(R"(
        [ -d /sys/kernel/config/nullb ] ||
            {{ modprobe null_blk nr_devices=0; mount -t configfs none /sys/kernel/config; }}
        mkdir {0}; cd {0}
        for setting in size=1024 queue_mode=2 {1} power=1; do echo ${{setting#*=}} >${{setting%=*}}; done)",
                   directory_, settings));
    // Older kernels number it instead.
    name_ = std::filesystem::exists("/dev/" + name)
                ? name
                : "nullb" + sh("printf %s $(cat " + directory_ + "/index)");
    stats();
}

NullDisk::~NullDisk() {
    attempt("rmdir " + directory_);
}

std::string NullDisk::completing_in(int microseconds) {
    return fmt::format("irqmode=2 completion_nsec={}000", microseconds);
}

MappedDisk::MappedDisk(const std::string& name, const std::string& target) : Disk(name) {
    sh(fmt::format(
        "modprobe -a dm-delay dm-round-robin; dmsetup create {0} --table '0 65536 {1}'; "
        "dmsetup mknodes; ln -s mapper/{0} /dev/{0}",
        name, target));
}

MappedDisk::~MappedDisk() {
    attempt(fmt::format("rm /dev/{0}; dmsetup remove --retry {0}", name_));
}

ScsiDisk::ScsiDisk() {
    sh("modprobe sd_mod; modprobe scsi_debug dev_size_mb=32 delay=0 max_queue=32 add_host=2");
    const std::string list =
        "cd /sys/bus/pseudo/drivers/scsi_debug; basename -a adapter*/host*/target*/*/block/*";
    await("both paths", [&] {
        return attempt("set -- $(" + list + "); blockdev --getsz /dev/$1 /dev/${2-absent}").code ==
               0;
    });
    const std::vector<std::string> names = absl::StrSplit(sh(list), '\n');
    name_ = names[0];
    other_path_ = std::make_unique<Disk>(names[1]);
}

void ScsiDisk::misbehave(const std::string& script) {
    sh("cd /sys/bus/pseudo/drivers/scsi_debug; " + script);
}

Filesystem::Filesystem(const Disk& disk, const std::string& type) {
    enter_private_mounts();
    const char* options =
        type == "ext4" ? "-F -b 4096 -E lazy_itable_init=0,lazy_journal_init=0,nodiscard" : "-f -K";
    sh(fmt::format("mkfs.{0} -q {1} {2}; mount -t {0} {2} {3}", type, options, disk.path(),
                   path()));
}

Filesystem::~Filesystem() {
    umount2(path().c_str(), MNT_DETACH);
}

Json fio_result(const std::string& output) {
    return Json::parse(output.substr(output.find('{'))).at("jobs").at(0);
}

}  // namespace iolens::test
