#pragma once

#include <functional>
#include <span>

#include "lib/profile/profile.h"

namespace iolens {

/// Translates one dictionary's IDs into another's, copying only what is asked for.
class Importer {
  public:
    /// Interns what is to stand for a frame, whose strings are already in the target dictionary,
    /// and adds that to the stack.
    using FrameEdit = std::function<void(Frame, Dictionary&, Stack&)>;

    Importer(const Dictionary& from, Dictionary& to, FrameEdit edit = nullptr);

    RowKey operator()(RowKey key) { return {(*this)(key.stack), (*this)(key.labels)}; }
    StringId operator()(StringId id);
    StackId operator()(StackId id);
    LabelSetId operator()(LabelSetId id);

  private:
    Frame copy(FrameId id);

    const Dictionary& from_;
    Dictionary& to_;
    FrameEdit edit_;
    // Indexed by the old ID; zero until translated.
    std::vector<StringId> strings_;
    std::vector<FrameId> frames_;
    absl::flat_hash_map<FrameId, Stack> edited_;
    std::vector<StackId> stacks_;
    std::vector<LabelSetId> label_sets_;
};

/// Associative and commutative: the one merge behind time ranges, roll-ups and fleets.
void merge(Profile& into, const Profile& from, Importer::FrameEdit edit = nullptr);

/// Merges them into `storage`, but does not copy one that is alone.
const Profile& merge_all(std::span<const Profile> parts, Profile& storage);

}  // namespace iolens
