#include "daemon/symbols/kernel_symbols.h"

#include <charconv>
#include <cstring>
#include <fstream>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>

#include "lib/base/file.h"

namespace iolens {
namespace {

// kallsyms has no sizes. Outside the core a symbol may be followed by code that it does not list.
constexpr uint32_t kLongestCoreFunction = 1 << 20;
constexpr uint32_t kLongestModuleFunction = 32 << 10;

// Other tools' BPF programs come and go without notice.
constexpr Duration kRetryUnknown = absl::Minutes(5);

/// Keeping every variable would take megabytes.
bool may_be_lock(std::string_view name) {
    return !name.starts_with("__") &&
           std::ranges::any_of(std::array{"lock", "mutex", "sem", "mtx", "wait"},
                               [&](const char* word) { return name.find(word) != name.npos; });
}

}  // namespace

KernelSymbols::KernelSymbols(std::filesystem::path proc) : proc_(std::move(proc)) {}

std::optional<KernelSymbols::Location> KernelSymbols::find(uint64_t address) {
    if (address >= text_start_ && address < text_end_)
        if (const auto symbol = core_.find(address)) return Location{"[kernel.kallsyms]", *symbol};
    // Modules and BPF programs interleave, so the nearest symbol wins.
    std::optional<Location> nearest;
    for (const auto& [name, table] : modules_)
        if (const auto symbol = table.find(address);
            symbol && (!nearest || symbol->start > nearest->symbol.start))
            nearest = {name, *symbol};
    missed_ |= !nearest;
    return nearest;
}

std::pair<uint64_t, uint32_t> KernelSymbols::locate_section(const std::string& name) const {
    const auto start = section_edges_.find("__" + name + "_text_start");
    const auto end = section_edges_.find("__" + name + "_text_end");
    if (start == section_edges_.end() || end == section_edges_.end()) return {};
    return {start->second, end->second - start->second};
}

std::string KernelSymbols::find_lock(uint64_t address) const {
    const auto lock = locks_.find(address);
    return lock == locks_.end() ? "" : lock->second;
}

void KernelSymbols::refresh() {
    std::string modules = list_modules();
    const bool retry = missed_ && monotonic_time() - read_at_ > kRetryUnknown;
    if (!stale_ && !retry && modules == module_list_) return;
    module_list_ = std::move(modules);
    stale_ = missed_ = false;
    read_at_ = monotonic_time();
    read();
}

/// Names and addresses, without the use counts, which change all the time.
std::string KernelSymbols::list_modules() const {
    const std::string text = read_attribute(proc_ / "modules");
    std::string list;
    for (const absl::string_view line : absl::StrSplit(text, '\n')) {
        const std::vector<absl::string_view> fields = absl::StrSplit(line, ' ');
        if (fields.size() >= 6) absl::StrAppend(&list, fields[0], fields[4], fields[5]);
    }
    return list;
}

void KernelSymbols::read() {
    core_ = {};
    modules_.clear();
    locks_.clear();
    std::ifstream kallsyms(proc_ / "kallsyms");
    // ffffffffc0a01000 t ext4_writepages\t[ext4]
    for (std::string line; std::getline(kallsyms, line);) {
        uint64_t address = 0;
        const char* end = line.data() + line.size();
        const char* rest = std::from_chars(line.data(), end, address, 16).ptr;
        if (address == 0 || end - rest < 4) continue;
        const std::string_view text(rest + 3, end);
        const size_t tab = text.find('\t');
        const std::string_view name = text.substr(0, tab);
        if (std::strchr("dDbB", rest[1]) && may_be_lock(name))
            locks_[address] = name.substr(0, name.find('.'));
        if (name == "_stext") text_start_ = address;
        if (name == "_etext") text_end_ = address;  // which arm64 lists as data
        if (!std::strchr("tTwW", rest[1])) continue;
        if (name.ends_with("_text_start") || name.ends_with("_text_end"))
            section_edges_[std::string(name)] = address;
        if (name.starts_with("__pfx_")) continue;  // padding before a function
        SymbolTable& table = tab == text.npos ? core_ : modules_[std::string(text.substr(tab + 1))];
        table.add(address, 0, name);
    }
    core_.finish(kLongestCoreFunction);
    for (auto& [name, table] : modules_) table.finish(kLongestModuleFunction);
}

}  // namespace iolens
