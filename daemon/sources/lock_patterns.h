#pragma once

#include "bpf/abi.h"
#include "daemon/kernel/kernel_features.h"

namespace iolens {

/// Teaches bpf/lock/identity.h to recognise the locks that kernel structures embed.
class LockPatterns {
  public:
    LockPatterns(abi::lock_patterns& shared, const KernelFeatures& kernel);

    /// Adds those of modules that have been loaded since.
    void follow_modules();

    /// For abi::lock_note::pattern; empty for none.
    std::string_view name(uint32_t pattern) const {
        return pattern - 1 < names_.size() ? names_[pattern - 1] : "";
    }

    struct Structure;

  private:
    void add(const Structure& structure, const Layout& layout);
    void add_waiting(const KernelFeatures& kernel);

    abi::lock_patterns& shared_;
    std::vector<std::string_view> names_;
    std::vector<const Structure*> waiting_;  // for their module
};

}  // namespace iolens
