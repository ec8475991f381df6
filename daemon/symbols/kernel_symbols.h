#pragma once

#include <filesystem>
#include <map>

#include "lib/base/time.h"
#include "lib/elf/symbol_table.h"

namespace iolens {

/// The functions of the kernel, its modules and BPF programs, from kallsyms.
class KernelSymbols {
  public:
    struct Location {
        std::string_view module;  // "[kernel.kallsyms]" or "[MODULE]"
        SymbolTable::Symbol symbol;
    };

    explicit KernelSymbols(std::filesystem::path proc = "/proc");

    /// The result is good until the next refresh().
    std::optional<Location> find(uint64_t address);

    /// See SymbolTable::locate(). Modules are not searched.
    std::pair<uint64_t, uint32_t> locate(std::string_view name) const { return core_.locate(name); }

    /// The same of a section of the text, such as irqentry.
    std::pair<uint64_t, uint32_t> locate_section(const std::string& name) const;

    /// The global lock at an address, or nothing.
    std::string find_lock(uint64_t address) const;
    /// False without CONFIG_KALLSYMS_ALL.
    bool has_locks() const { return locks_.size() > 16; }

    /// Reading kallsyms takes 0.1 s, so this does it only after code has come or gone.
    void refresh();
    void invalidate() { stale_ = true; }

    /// False under kptr_restrict=2, or without CAP_SYSLOG.
    bool has_addresses() const { return text_end_ != 0; }

  private:
    std::string list_modules() const;
    void read();

    std::filesystem::path proc_;
    SymbolTable core_;
    std::map<std::string, SymbolTable, std::less<>> modules_;
    absl::flat_hash_map<uint64_t, std::string> locks_;
    std::map<std::string, uint64_t> section_edges_;
    uint64_t text_start_ = 0;
    uint64_t text_end_ = 0;
    std::string module_list_;
    Duration read_at_;
    bool stale_ = true;
    bool missed_ = false;
};

}  // namespace iolens
