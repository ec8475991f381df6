#include "cli/source/profile_file.h"

#include "lib/base/file.h"
#include "lib/profile/codec.h"

namespace iolens {

StatusOr<Profile> read_profile_file(const std::string& path) {
    ASSIGN_OR_RETURN(const std::string bytes, read_file(path == "-" ? "/dev/stdin" : path));
    StatusOr<Profile> profile = from_recording(bytes);
    if (profile.status().code() == Code::kDataLoss)
        return error(Code::kDataLoss,
                     "cannot read {}: {}; copy it again, or make one with iolens record", path,
                     message(profile.status()));
    RETURN_IF_ERROR(in_context("cannot read " + path, profile.status()));
    return profile;
}

}  // namespace iolens
