#include "daemon/symbols/address_space.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

namespace iolens {

AddressSpace AddressSpace::parse(std::string_view proc_maps) {
    AddressSpace space;
    // 7f1c2a428000-7f1c2a57d000 r-xp 00026000 fe:00 1837    /usr/lib/libc.so.6
    for (const absl::string_view line :
         absl::StrSplit(absl::string_view(proc_maps.data(), proc_maps.size()), '\n')) {
        const std::vector<absl::string_view> fields = absl::StrSplit(line, absl::MaxSplits(' ', 5));
        if (fields.size() < 5 || fields[1].size() < 3 || fields[1][2] != 'x') continue;
        const std::pair<absl::string_view, absl::string_view> range =
            absl::StrSplit(fields[0], '-');
        Mapping mapping;
        if (!absl::SimpleHexAtoi(range.first, &mapping.start) ||
            !absl::SimpleHexAtoi(range.second, &mapping.end) ||
            !absl::SimpleHexAtoi(fields[2], &mapping.offset))
            continue;
        if (fields.size() > 5)
            mapping.path = std::string(
                absl::StripSuffix(absl::StripLeadingAsciiWhitespace(fields[5]), " (deleted)"));
        mapping.inode = absl::StrCat(fields[3], " ", fields[4]);
        if (mapping.path.empty()) mapping.path = "[anon]";
        space.mappings.push_back(std::move(mapping));
    }
    return space;
}

const Mapping* AddressSpace::find(uint64_t address) const {
    const auto mapping = std::ranges::upper_bound(mappings, address, {}, &Mapping::end);
    return mapping != mappings.end() && mapping->start <= address ? &*mapping : nullptr;
}

}  // namespace iolens
