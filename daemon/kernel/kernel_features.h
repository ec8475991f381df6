#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "daemon/kernel/layout.h"
#include "lib/base/status.h"

struct btf;

namespace iolens {

/// What the running kernel has, by its BTF and by trying. Release numbers are never compared:
/// backports lie. It takes several megabytes, so hold one only while starting sources.
class KernelFeatures {
  public:
    /// Whether there is BTF at all.
    static Status check_types();
    static StatusOr<KernelFeatures> load(bool allow_function_hooks);

    /// Whether fentry and fexit can be used, or why not.
    const Status& function_hooks() const { return function_hooks_; }

    // Of the kernel proper.
    bool has_tracepoint(const std::string& name) const;
    bool has_function(const std::string& name) const;
    /// Their types' names, with "" for those that have none. A pointer has its target's.
    std::vector<std::string> tracepoint_arguments(const std::string& name) const;

    /// Whether an interrupt can run a tracepoint's program inside itself, as before Linux 6.1.
    bool programs_reenter() const { return !has_function("bpf_prog_inc_misses_counter"); }

    /// Also finds members of anonymous enums, which CO-RE cannot.
    std::optional<uint32_t> enumerator(std::string_view name) const;

    /// Whether modules have BTF, as from Linux 5.11. Without it, none counts as loaded.
    bool describes_modules() const { return layout("btf_module").has_value(); }
    static bool has_module(const std::string& module);
    /// A structure of the kernel proper, or of a loaded module.
    std::optional<Layout> layout(const std::string& structure,
                                 const std::string& module = "") const;

    // Of the kernel and its loaded modules.
    std::vector<std::string> tracepoints() const;
    std::vector<std::string> functions() const;

  private:
    Status try_function_hook() const;
    std::vector<std::string> names(uint32_t kind, std::string_view prefix) const;

    std::shared_ptr<btf> btf_;
    Status function_hooks_;
};

}  // namespace iolens
