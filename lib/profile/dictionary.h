// The strings, frames, stacks and label sets of a profile, each held once.
#pragma once

#include <compare>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <absl/container/node_hash_map.h>

#include "lib/schema/lists.h"

namespace iolens {

// The zero of each is the empty value.
enum class StringId : uint32_t {};
enum class FrameId : uint32_t {};
enum class StackId : uint32_t {};
enum class LabelSetId : uint32_t {};

template <typename Id>
constexpr uint32_t index(Id id) {
    return static_cast<uint32_t>(id);
}

/// The fields are described in profile.proto.
struct Frame {
    StringId module{};
    StringId build_id{};
    uint64_t offset = 0;
    StringId symbol{};
    uint32_t namesake = 0;
    bool kernel = false;
    uint64_t bias = 0;

    bool operator==(const Frame&) const = default;
    template <typename H>
    friend H AbslHashValue(H hash, const Frame& f) {
        return H::combine(std::move(hash), f.module, f.build_id, f.offset, f.symbol, f.namesake,
                          f.kernel, f.bias);
    }
};

using Stack = std::vector<FrameId>;                           // leaf first
using LabelSet = std::vector<std::pair<StringId, StringId>>;  // key and value, sorted

/// Numbers distinct values in the order of their first appearance.
template <typename Id, typename T>
class Interner {
  public:
    Interner() { intern(T{}); }
    Interner(Interner&&) noexcept = default;
    Interner& operator=(Interner&&) noexcept = default;

    template <typename Value = T>
    Id intern(Value&& value) {
        const auto [entry, fresh] = ids_.try_emplace(std::forward<Value>(value), Id(size()));
        if (!fresh) return entry->second;
        values_.push_back(&entry->first);
        bytes_ += sizeof *entry + kOverheadBytes;
        if constexpr (std::ranges::range<T>) bytes_ += std::span(entry->first).size_bytes();
        return entry->second;
    }

    void reserve(size_t values) { ids_.reserve(values); }

    const T& operator[](Id id) const { return *values_[index(id)]; }
    uint32_t size() const { return static_cast<uint32_t>(values_.size()); }
    const std::vector<const T*>& values() const { return values_; }
    size_t bytes() const { return bytes_; }

  private:
    static constexpr size_t kOverheadBytes = 56;  // of the two containers, and of malloc

    size_t bytes_ = 0;
    absl::node_hash_map<T, Id> ids_;
    std::vector<const T*> values_;
};

/// Labels as text, before they are interned.
using Labels = std::vector<std::pair<std::string_view, std::string>>;
/// Of iolens's own, so their names are checked.
using RowLabels = std::vector<std::pair<LabelName, std::string>>;

struct Dictionary {
    Interner<StringId, std::string> strings;
    Interner<FrameId, Frame> frames;
    Interner<StackId, Stack> stacks;
    Interner<LabelSetId, LabelSet> label_sets;

    StringId intern(std::string_view text);
    LabelSetId intern(LabelSet set);
    LabelSetId intern(const Labels& labels);  // those with an empty value are left out
    LabelSetId intern_row(const RowLabels& labels) {
        return intern(Labels(labels.begin(), labels.end()));
    }

    /// The set with that value instead of any that it has; an empty one takes the label away.
    LabelSetId relabel(LabelSetId set, LabelName name, std::string_view value);

    /// Empty if the set has no such label.
    const std::string& label(LabelSetId set, std::string_view key) const;
    /// A name in the code is written "comm"_label, which is checked.
    const std::string& label(LabelSetId set, const char* key) const = delete;

    size_t bytes() const {
        return strings.bytes() + frames.bytes() + stacks.bytes() + label_sets.bytes();
    }
};

}  // namespace iolens
