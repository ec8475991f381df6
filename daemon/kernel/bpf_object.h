#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "daemon/kernel/dialect.h"
#include "lib/base/status.h"
#include "lib/base/time.h"
#include "lib/base/unique_fd.h"

struct bpf_link;
struct bpf_map;
struct bpf_object;

namespace iolens {

/// An attached program. Nothing is pinned, so the kernel detaches it however the daemon ends.
using Link = std::shared_ptr<bpf_link>;

/// One compiled BPF file. Naming a map or program that it lacks is a programming error.
class BpfObject {
  public:
    template <typename Skeleton>
    static StatusOr<BpfObject> open(Dialect dialect) {
        size_t size = 0;
        const void* image = dialect == Dialect::kFull ? Skeleton::Full::elf_bytes(&size)
                                                      : Skeleton::Basic::elf_bytes(&size);
        return open(image, size);
    }

    // Before loading.
    bool has_map(const char* map) const;
    void set_entries(const char* map, uint32_t entries);
    void use_map(const char* map, int fd);
    void set_value_size(const char* map, uint32_t bytes);
    template <typename T>
    void set_constants(const char* section, const T& value) {
        set_constants(section, &value, sizeof value);
    }

    /// Where an fentry or fexit program will attach; modules are searched too.
    Status set_function(const std::string& program, const std::string& function);

    /// Loads the maps and these programs alone.
    Status load(const std::vector<std::string>& programs);

    // After loading.
    StatusOr<Link> attach(const std::string& program);

    StatusOr<Link> attach_to_tracepoint(const std::string& program, const std::string& tracepoint);

    /// Runs a raw_tp program once, on this thread.
    Status run(const std::string& program);

    /// Runs an attached iterator program over all its objects, on this thread.
    static Status iterate(const Link& link);

    int program_fd(const std::string& program) const;

    /// The link owns the descriptor, if this succeeds.
    StatusOr<Link> attach_to_perf_event(const std::string& program, int fd);

    /// The memory of an array or data section, for as long as this object lives.
    StatusOr<std::span<std::byte>> share(const char* map);

    /// Every CPU's copy of a per-CPU array's first element.
    template <typename T>
    std::vector<T> read_per_cpu(const char* map) const {
        std::vector<T> values(possible_cpus());
        const uint32_t key = 0;
        lookup(map, &key, values.data());
        return values;
    }

    struct Usage {
        uint64_t recursion_misses;  // it was skipped, being already running on that CPU
        Duration run_time;          // while programs were being timed
    };
    Usage usage(const std::string& program) const;

    /// The kernel times all BPF programs for as long as the result lives.
    static StatusOr<UniqueFd> time_programs();

    static uint32_t possible_cpus();

  private:
    static StatusOr<BpfObject> open(const void* image, size_t size);
    bpf_map* find_map(const char* name) const;
    void set_constants(const char* section, const void* value, size_t size);
    void lookup(const char* map, const void* key, void* value) const;

    std::shared_ptr<bpf_object> object_;
    std::vector<std::shared_ptr<void>> mappings_;
};

}  // namespace iolens
