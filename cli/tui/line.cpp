#include "cli/tui/line.h"

namespace iolens {

bool Folds::is_open(const std::string& id) const {
    if (const auto said = single_.find(id); said != single_.end()) return said->second;
    bool open = false;
    for (const auto& [prefix, whole] : whole_)  // shorter prefixes come first
        if (id.starts_with(prefix)) open = whole;
    return open;
}

void Folds::set_whole(const std::string& id, bool open) {
    const auto under = [&](const auto& entry) { return entry.first.starts_with(id); };
    std::erase_if(single_, under);
    std::erase_if(whole_, under);
    whole_[id] = open;
}

}  // namespace iolens
