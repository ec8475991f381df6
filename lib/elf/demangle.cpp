#include "lib/elf/demangle.h"

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

namespace iolens {
namespace {

/// The demangler searches a pack expansion without printing, and back-references can make that
/// search exponential.
bool has_endless_pack(const std::string& mangled) {
    if (std::ranges::none_of(std::array{"Dp", "sp", "sP", "sZ"}, [&](const char* code) {
            return mangled.find(code) != std::string::npos;
        }))
        return false;
    void* memory = nullptr;
    std::vector<const demangle_component*> pending = {
        cplus_demangle_v3_components(mangled.c_str(), DMGL_NO_OPTS, &memory)};
    if (!pending.front()) return true;
    for (int budget = 20'000; budget > 0 && !pending.empty(); --budget) {
        const demangle_component* node = pending.back();
        pending.pop_back();
        if (!node) continue;
        switch (node->type) {
            case DEMANGLE_COMPONENT_NAME:
            case DEMANGLE_COMPONENT_OPERATOR:
            case DEMANGLE_COMPONENT_BUILTIN_TYPE:
            case DEMANGLE_COMPONENT_EXTENDED_BUILTIN_TYPE:
            case DEMANGLE_COMPONENT_FIXED_TYPE:
            case DEMANGLE_COMPONENT_SUB_STD:
            case DEMANGLE_COMPONENT_TEMPLATE_PARAM:
            case DEMANGLE_COMPONENT_FUNCTION_PARAM:
            case DEMANGLE_COMPONENT_CHARACTER:
            case DEMANGLE_COMPONENT_NUMBER:
            case DEMANGLE_COMPONENT_UNNAMED_TYPE:
            case DEMANGLE_COMPONENT_EXTENDED_OPERATOR:
            case DEMANGLE_COMPONENT_CTOR:
            case DEMANGLE_COMPONENT_DTOR:
                break;
            case DEMANGLE_COMPONENT_LAMBDA:
            case DEMANGLE_COMPONENT_DEFAULT_ARG:
                pending.push_back(node->u.s_unary_num.sub);
                break;
            default:
                pending.insert(pending.end(), {node->u.s_binary.left, node->u.s_binary.right});
        }
    }
    std::free(memory);
    return !pending.empty();
}

}  // namespace

std::string demangle(std::string_view name) {
    std::string mangled(name);
    if (!name.starts_with("_Z") && !name.starts_with("_R")) return mangled;
    // A short name can stand for gigabytes. These allocate nothing, so they can be left midway.
    const demangle_callbackref append = [](const char* part, size_t size, void* text) {
        if (static_cast<std::string*>(text)->append(part, size).size() > kLongestName)
            throw std::length_error("");
    };
    for (const auto demangler : {rust_demangle_callback, cplus_demangle_v3_callback}) {
        if (demangler == cplus_demangle_v3_callback && has_endless_pack(mangled)) break;
        std::string text;
        try {
            if (demangler(mangled.c_str(), DMGL_NO_OPTS, append, &text)) return text;
        } catch (const std::length_error&) {
            return text.substr(0, kLongestName);
        }
    }
    return mangled;
}

}  // namespace iolens
