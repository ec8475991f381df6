#include "daemon/naming/pod_names.h"

#include <absl/strings/str_split.h>

#include "lib/base/file.h"

namespace iolens {

std::optional<Pod> PodNames::listed(const std::string& uid) const {
    const std::scoped_lock lock(listing_->mutex);
    const auto pod = listing_->pods.find(uid);
    return pod == listing_->pods.end() ? std::nullopt : std::optional(pod->second);
}

std::optional<Pod> PodNames::find(const std::string& uid) {
    constexpr Duration kPause = absl::Milliseconds(500), kPatience = absl::Milliseconds(30);
    if (const auto pod = listed(uid); pod || monotonic_time() - listed_at_ < kPause) return pod;
    listed_at_ = monotonic_time();
    if (!lister_) lister_.emplace(1);
    lister_->post([logs = logs_, listing = listing_] {
        std::map<std::string, Pod> pods;
        for (const std::string& directory : list_directory(logs))
            if (const std::vector<std::string> parts = absl::StrSplit(directory, '_');
                parts.size() == 3)
                pods[parts[2]] = {parts[0], parts[1]};
        const std::scoped_lock lock(listing->mutex);
        listing->pods = std::move(pods);
    });
    lister_->wait_until_idle(kPatience);
    return listed(uid);
}

}  // namespace iolens
