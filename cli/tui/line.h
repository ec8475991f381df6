#pragma once

#include "lib/query/selection.h"

namespace iolens {

/// One line of a view.
struct Line {
    enum class Tone { kPlain, kWarm, kHot, kTitle, kDim };

    std::string text;
    Tone tone = Tone::kPlain;
    /// The same from one refresh to the next. A branch's starts with its parent's.
    std::string id;
    bool opens = false;
    std::string root;              // the id of its row
    std::vector<Condition> zooms;  // the process or device that it is about
};

/// Which lines are open. What has not been said of one is taken from the nearest line above it
/// that was opened or closed whole.
class Folds {
  public:
    bool is_open(const std::string& id) const;
    void set(const std::string& id, bool open) { single_[id] = open; }
    void set_whole(const std::string& id, bool open);

  private:
    std::map<std::string, bool> single_;
    std::map<std::string, bool> whole_;
};

}  // namespace iolens
