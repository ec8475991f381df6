// Scratch block devices, and the independent truths about their I/O.
#pragma once

#include "tests/support/shell.h"

namespace iolens::test {

/// A line of /proc/diskstats.
struct DiskStats {
    double reads, read_merges, read_bytes, read_ms;
    double writes, write_merges, write_bytes, write_ms;
    double discards, flushes;
};

class Disk {
  public:
    explicit Disk(std::string name = "") : name_(std::move(name)) {}
    Disk(const Disk&) = delete;

    const std::string& name() const { return name_; }
    std::string path() const { return "/dev/" + name_; }

    /// " --where device=NAME"
    std::string where() const { return " --where device=" + name_; }

    void set(const std::string& queue_attribute, const std::string& value) const;
    std::vector<std::string> schedulers() const;

    /// Since the last call.
    DiskStats stats();

    /// The command line of a direct-I/O fio job on this disk, with JSON output.
    std::string fio(const std::string& options) const;

  protected:
    std::string name_;

  private:
    std::array<double, 16> last_stats_{};
};

/// A new loop device, so that no queue setting outlives the test.
class LoopDisk : public Disk {
  public:
    /// Over a sparse file in memory, unless `backing` names another.
    explicit LoopDisk(const std::string& size = "256M", const std::string& backing = "");
    ~LoopDisk();

  private:
    TempDir directory_;
    int number_;
};

/// In guests only. `settings` are its configfs attributes, as "name=value name=value".
class NullDisk : public Disk {
  public:
    explicit NullDisk(const std::string& settings = "");
    ~NullDisk();

    static std::string completing_in(int microseconds);

  private:
    std::string directory_;
};

/// In guests only: a dm device of 32 MiB. `target` is the rest of its table.
class MappedDisk : public Disk {
  public:
    MappedDisk(const std::string& name, const std::string& target);
    ~MappedDisk();
};

/// In guests only: 32 MiB of scsi_debug, which can be made to misbehave, reached over two paths.
class ScsiDisk : public Disk {
  public:
    ScsiDisk();

    const Disk& other_path() const { return *other_path_; }
    /// Runs a script among the driver's settings.
    static void misbehave(const std::string& script);

  private:
    Undo unload_{"modprobe -r scsi_debug"};
    std::unique_ptr<Disk> other_path_;
};

/// A new file system on a disk, mounted in a mount namespace that the test process moves into.
class Filesystem {
  public:
    /// `type` is ext4, xfs or btrfs.
    explicit Filesystem(const Disk& disk, const std::string& type = "ext4");
    ~Filesystem();

    std::string path() const { return directory_.path(); }
    std::string operator/(const std::string& name) const { return directory_ / name; }

  private:
    TempDir directory_;
};

/// The first job of fio's JSON output.
Json fio_result(const std::string& output);

}  // namespace iolens::test
