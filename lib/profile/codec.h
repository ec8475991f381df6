// Profiles as protobuf messages, and as bytes.
#pragma once

#include <string>
#include <string_view>

#include "lib/base/status.h"
#include "lib/profile/profile.h"

namespace iolens {

namespace v1 {
class Profile;
}

void encode(const Profile& profile, v1::Profile& message);

/// Checks every index, so that nothing else has to.
StatusOr<Profile> decode(const v1::Profile& message);

/// The message, compressed.
std::string pack(const Profile& profile);
StatusOr<Profile> unpack(std::string_view bytes);

/// A recording: "IOLENS\0", a byte with the format version, and a packed profile.
std::string to_recording(const Profile& profile);
StatusOr<Profile> from_recording(std::string_view bytes);

}  // namespace iolens
