#include "lib/elf/debug_names.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>

#include "lib/base/owned.h"
#include "lib/elf/demangle.h"
#include "lib/elf/elf_symbols.h"
#include "lib/profile/merge.h"

namespace iolens {
namespace {

namespace fs = std::filesystem;

UniqueFd open_regular(const fs::path& path) {
    std::error_code absent;
    return UniqueFd(fs::is_regular_file(path, absent) ? open(path.c_str(), O_RDONLY | O_CLOEXEC)
                                                      : -1);
}

class DebugFile {
  public:
    DebugFile(UniqueFd fd, ElfFile elf)
        : fd_(std::move(fd)), elf_(std::move(elf)), symbols_(read_elf_symbols(elf_)) {}

    const SymbolTable& functions() const { return symbols_.functions; }

    bool has_dwarf() {
        if (std::exchange(opened_, true)) return dwarf_ != nullptr;
        dwarf_.reset(dwarf_begin_elf(elf_.handle(), DWARF_C_READ, nullptr));
        // clang writes no .debug_aranges, which libdw's own search needs.
        Dwarf_Die unit;
        for (Dwarf_CU* at = nullptr; dwarf_ && dwarf_get_units(dwarf_.get(), at, &at, nullptr,
                                                               nullptr, &unit, nullptr) == 0;) {
            Dwarf_Addr base = 0, start = 0, end = 0;
            for (ptrdiff_t range = 0;
                 (range = dwarf_ranges(&unit, range, &base, &start, &end)) > 0;)
                units_[start] = unit;
        }
        return dwarf_ != nullptr;
    }

    /// Innermost first.
    std::vector<std::string> inlined_at(uint64_t address) {
        std::vector<std::string> names;
        const auto next = has_dwarf() ? units_.upper_bound(address) : units_.begin();
        if (next != units_.begin()) add_inlined(std::prev(next)->second, address, names);
        return names;
    }

  private:
    static bool add_inlined(Dwarf_Die scope, uint64_t address, std::vector<std::string>& names,
                            int depth = 0) {
        Dwarf_Die child;
        for (int none = depth < 256 ? dwarf_child(&scope, &child) : 1; !none;
             none = dwarf_siblingof(&child, &child)) {
            const int tag = dwarf_tag(&child);
            if (tag == DW_TAG_namespace && add_inlined(child, address, names, depth + 1))
                return true;
            if (dwarf_haspc(&child, address) != 1) continue;
            add_inlined(child, address, names, depth + 1);
            Dwarf_Attribute linkage;
            const char* name =
                dwarf_formstring(dwarf_attr_integrate(&child, DW_AT_linkage_name, &linkage));
            if (!name) name = dwarf_diename(&child);
            if (tag == DW_TAG_inlined_subroutine && name)
                names.push_back(demangle(name) + " (inlined)");
            return true;
        }
        return false;
    }

    UniqueFd fd_;
    ElfFile elf_;
    ElfSymbols symbols_;
    bool opened_ = false;
    Owned<Dwarf, dwarf_end> dwarf_;
    std::map<uint64_t, Dwarf_Die> units_;
};

class DebugFiles {
  public:
    Status index(const std::string& directory) {
        std::error_code failure;
        for (fs::recursive_directory_iterator
                 entry(directory, fs::directory_options::skip_permission_denied, failure),
             end;
             !failure && entry != end; entry.increment(failure)) {
            const UniqueFd fd = open_regular(entry->path());
            if (const StatusOr<ElfFile> elf = ElfFile::open(fd.get()); elf.ok())
                paths_[elf->build_id()].push_back(entry->path());
        }
        return failure ? error(Code::kNotFound, "cannot read {}: {}", directory, failure.message())
                       : Status();
    }

    std::list<DebugFile>& of(const std::string& build_id, const std::string& module) {
        const auto [files, fresh] = files_.try_emplace(build_id);
        if (!fresh) return files->second;
        std::vector<fs::path>& paths = paths_[build_id];
        paths.insert(paths.end(), {"/usr/lib/debug/" + build_id_path(build_id), module});
        for (const fs::path& path : paths) {
            UniqueFd fd = open_regular(path);
            if (StatusOr<ElfFile> elf = ElfFile::open(fd.get());
                elf.ok() && elf->build_id() == build_id)
                files->second.emplace_back(std::move(fd), *std::move(elf));
        }
        return files->second;
    }

  private:
    std::map<std::string, std::vector<fs::path>> paths_;
    std::map<std::string, std::list<DebugFile>> files_;
};

}  // namespace

StatusOr<Names> add_debug_names(Profile& profile, const DebugOptions& options) {
    DebugFiles debug;
    for (const std::string& directory : options.directories)
        RETURN_IF_ERROR(debug.index(directory));
    Names missing;
    const auto expand = [&](Frame frame, Dictionary& dictionary, Stack& frames) {
        const std::string module = dictionary.strings[frame.module];
        const uint64_t address = frame.offset + frame.bias;
        bool wants_inlined = options.inlined && frame.build_id != StringId{};
        if (frame.build_id != StringId{} && (wants_inlined || frame.symbol == StringId{})) {
            for (DebugFile& file : debug.of(dictionary.strings[frame.build_id], module)) {
                if (const auto symbol = frame.symbol == StringId{} ? file.functions().find(address)
                                                                   : std::nullopt) {
                    frame.symbol = dictionary.intern(demangle(symbol->name));
                    frame.namesake = symbol->namesake;
                }
                if (!wants_inlined || !file.has_dwarf()) continue;
                wants_inlined = false;
                for (const std::string& name : file.inlined_at(address))
                    frames.push_back(dictionary.frames.intern(
                        {.module = frame.module, .symbol = dictionary.intern(name)}));
            }
            if (wants_inlined || frame.symbol == StringId{})
                missing.insert(module.substr(module.rfind('/') + 1));
        }
        frames.push_back(dictionary.frames.intern(frame));
    };
    Profile named;
    merge(named, profile, expand);
    named.coverage = profile.coverage;
    profile = std::move(named);
    return missing;
}

}  // namespace iolens
