#pragma once

#include <memory>
#include <string_view>
#include <vector>

struct btf;

namespace iolens {

/// Where a kernel structure keeps its members.
class Layout {
  public:
    Layout(std::shared_ptr<const btf> types, uint32_t id) : types_(std::move(types)), id_(id) {}

    /// For a path such as "reqs.data->ref": an offset, and one more for each "->". None if this
    /// kernel has no such member.
    std::vector<uint32_t> offsets(std::string_view path) const;

  private:
    std::shared_ptr<const btf> types_;
    uint32_t id_;
};

}  // namespace iolens
