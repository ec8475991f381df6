#include "daemon/kernel/layout.h"

#include <span>

#include <absl/strings/str_split.h>
#include <bpf/btf.h>

namespace iolens {
namespace {

struct Member {
    uint32_t offset;
    uint32_t type;
};

const btf_type* resolve(const btf* types, uint32_t id) {
    return btf__type_by_id(types, btf__resolve_type(types, id));
}

/// Also looks inside anonymous structures and unions.
std::optional<Member> find_member(const btf* types, uint32_t parent, absl::string_view name) {
    const btf_type* type = resolve(types, parent);
    if (!type || !btf_is_composite(type)) return std::nullopt;
    for (uint32_t i = 0; i < btf_vlen(type); ++i) {
        const btf_member& member = btf_members(type)[i];
        const uint32_t offset = btf_member_bit_offset(type, i) / 8;
        if (name == btf__name_by_offset(types, member.name_off)) return Member{offset, member.type};
        if (const auto inner =
                member.name_off ? std::nullopt : find_member(types, member.type, name))
            return Member{offset + inner->offset, inner->type};
    }
    return std::nullopt;
}

}  // namespace

std::vector<uint32_t> Layout::offsets(std::string_view path) const {
    std::vector<uint32_t> offsets;
    uint32_t type = id_;
    for (const absl::string_view run :
         absl::StrSplit(absl::string_view(path.data(), path.size()), "->")) {
        if (!offsets.empty()) {
            const btf_type* pointer = resolve(types_.get(), type);
            if (!pointer || !btf_is_ptr(pointer)) return {};
            type = pointer->type;
        }
        uint32_t& offset = offsets.emplace_back();
        for (const absl::string_view name : absl::StrSplit(run, '.', absl::SkipEmpty())) {
            const std::optional<Member> member = find_member(types_.get(), type, name);
            if (!member) return {};
            offset += member->offset;
            type = member->type;
        }
    }
    return offsets;
}

}  // namespace iolens
