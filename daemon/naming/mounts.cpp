#include "daemon/naming/mounts.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_split.h>

#include "lib/base/file.h"

namespace iolens {

std::vector<Mount> read_mounts(const std::filesystem::path& mountinfo) {
    std::vector<Mount> mounts;
    // 36 35 98:0 /root /mount rw,noatime master:1 - ext4 /dev/sda1 rw,data=ordered
    const std::string text = read_file(mountinfo).value_or("");
    for (const absl::string_view line : absl::StrSplit(text, '\n')) {
        const std::vector<std::string> fields = absl::StrSplit(line, ' ');
        const auto dash = std::ranges::find(fields, "-");
        if (dash - fields.begin() < 6 || fields.end() - dash < 4) continue;
        Mount mount{.device = fields[2],
                    .type = dash[1],
                    .source = dash[2],
                    .options = fields[5] + ',' + dash[3]};
        if (absl::CUnescape(fields[3], &mount.root) && absl::CUnescape(fields[4], &mount.point))
            mounts.push_back(std::move(mount));
    }
    return mounts;
}

}  // namespace iolens
