// Profiles as protobuf messages, and as bytes.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "lib/base/status.h"
#include "lib/profile/profile.h"

namespace iolens {

namespace v1 {
class Profile;
}

void encode(const Profile& profile, v1::Profile& message);

/// Cuts a profile into self-contained messages of about `part_bytes`, whose merge is the profile.
/// Stops, and returns false, when `take` does.
bool encode_in_parts(const Profile& profile, size_t part_bytes,
                     const std::function<bool(v1::Profile& part, bool last)>& take);

/// The message, compressed.
std::string pack(const Profile& profile);
StatusOr<Profile> unpack(std::string_view bytes);

/// A recording: "IOLENS\0", a byte with the format version, and a packed profile.
std::string to_recording(const Profile& profile);
bool is_recording(std::string_view bytes);
StatusOr<Profile> from_recording(std::string_view bytes);

// A series of profiles can share one dictionary. Each is then packed as two messages: the entries
// that it added to the dictionary, and all the rest.

struct DictionarySize {
    uint32_t strings = 0;
    uint32_t frames = 0;
    uint32_t stacks = 0;
    uint32_t label_sets = 0;

    static DictionarySize of(const Dictionary& dictionary);
    bool operator==(const DictionarySize&) const = default;
};

std::string pack_dictionary(const Dictionary& dictionary, DictionarySize already_packed);
std::string pack_without_dictionary(const Profile& profile);

/// Merges a series of messages into one profile. Their dictionary entries are numbered as one list.
/// It checks every index, so that nothing else has to.
class Decoder {
  public:
    enum class Wanted { kNothing, kTotals, kAll };
    using TableFilter = std::function<Wanted(const TableHeader&)>;

    /// A message that fails adds nothing.
    Status add(const v1::Profile& message);
    /// A message with a dictionary of its own.
    Status add_part(const v1::Profile& message);
    Status add_packed(std::string_view bytes, const TableFilter& wanted = nullptr);

    /// A stack enters the profile with the first row that uses it. Calling this before any row
    /// enters them all, under their stored numbers.
    void keep_unused_stacks();

    Profile profile;

  private:
    struct StoredStack {
        uint32_t first;  // in stack_frames_
        uint32_t depth;
        StackId id{};
    };

    StackId stack_at(uint32_t position);
    bool is_sound(const v1::Profile& message) const;
    void add_dictionary(const v1::Profile& message);
    void add_rows(const auto& messages, Rows& rows);

    std::vector<StringId> strings_;
    std::vector<FrameId> frames_;
    std::vector<StoredStack> stacks_;
    std::vector<FrameId> stack_frames_;
    std::vector<LabelSetId> label_sets_;
};

}  // namespace iolens
