#pragma once

#include <optional>
#include <string>

#include "lib/base/status.h"

struct btf;

namespace iolens {

/// What the running kernel has, by its BTF. Release numbers are never compared: backports lie.
/// It takes several megabytes, so hold one only while starting sources.
class KernelTypes {
  public:
    static StatusOr<KernelTypes> load();

    bool has_tracepoint(const std::string& name) const;

    /// Also finds members of anonymous enums, which CO-RE cannot.
    std::optional<uint32_t> enumerator(std::string_view name) const;

  private:
    std::shared_ptr<btf> btf_;
};

}  // namespace iolens
