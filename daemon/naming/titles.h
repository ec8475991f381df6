#pragma once

#include <mutex>

#include "bpf/abi.h"
#include "lib/base/worker.h"
#include "lib/profile/profile.h"

namespace iolens {

/// The start of a first argument, up to any word that could hold a secret or never repeat.
std::string clean_title(std::string_view argument);

/// What processes call themselves. A sample that is taken in the process brings its title; any
/// other is read in the background, since that takes a lock which a stuck process can hold.
class Titles {
  public:
    static constexpr size_t kMostPerCommand = 32;

    /// Once per drain, before the others.
    void advance(Duration now);
    void learn(const abi::origin& task);
    /// Empty until it is known.
    std::string of(const abi::origin& task);

  private:
    struct Known {
        std::string title;
        Duration used_at;
    };
    struct Inbox {
        std::mutex mutex;
        std::vector<std::pair<uint32_t, std::string>> titles;
    };

    std::string bounded(const std::string& comm, const std::string& title);

    Duration now_;
    Duration swept_at_;
    absl::flat_hash_map<uint32_t, Known> by_pid_;
    absl::flat_hash_map<std::string, absl::flat_hash_map<std::string, Duration>> by_command_;
    std::shared_ptr<Inbox> inbox_ = std::make_shared<Inbox>();
    Worker reader_{2048};
};

}  // namespace iolens
