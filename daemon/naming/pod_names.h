#pragma once

#include <filesystem>
#include <map>
#include <mutex>
#include <optional>

#include "lib/base/worker.h"

namespace iolens {

struct Pod {
    std::string name_space;
    std::string name;
};

/// The names of this node's pods, without the API server: a kubelet makes the directory
/// NAMESPACE_NAME_UID for a pod's logs before it starts the pod.
class PodNames {
  public:
    explicit PodNames(std::filesystem::path logs = "/var/log/pods") : logs_(std::move(logs)) {}

    /// It hardly waits for the disk, so ask again for one that is not found.
    std::optional<Pod> find(const std::string& uid);

  private:
    struct Listing {
        std::mutex mutex;
        std::map<std::string, Pod> pods;  // by UID
    };

    std::optional<Pod> listed(const std::string& uid) const;

    const std::filesystem::path logs_;
    const std::shared_ptr<Listing> listing_ = std::make_shared<Listing>();
    std::optional<Worker> lister_;  // on a node alone
    Duration listed_at_ = -absl::InfiniteDuration();
};

}  // namespace iolens
