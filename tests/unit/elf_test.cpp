#include <bcc/bcc_elf.h>
#include <bcc/bcc_syms.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <fstream>
#include <sstream>

#include <gmock/gmock.h>

#include "daemon/symbols/symbolizer.h"
#include "lib/base/file.h"
#include "lib/elf/demangle.h"
#include "lib/elf/unwind_table.h"
#include "tests/support/shell.h"

namespace iolens::test {
namespace {

const std::string kEngine = BIN_DIR "/engine";

ElfFile elf_at(const std::string& path) {
    return must(ElfFile::of_bytes(must(read_file(path))));
}

bool has_function(const ElfSymbols& symbols, const std::string& name) {
    return symbols.functions.locate(name).first != 0;
}

TEST(ElfSymbols, AgreeWithBccOnFioAndRocksDb) {
    for (const std::string command : {"fio", "db_bench"}) {
        const std::string program = sh("printf %s \"$(command -v " + command + ")\"");
        const ElfFile file = elf_at(program);
        const ElfSymbols symbols = read_elf_symbols(file);
        // Aliases are as right as each other, so ours must be one of theirs.
        std::vector<std::pair<uint64_t, std::string>> theirs;
        bcc_symbol_option functions{.use_symbol_type = 1 << STT_FUNC};
        bcc_elf_foreach_sym(
            program.c_str(),
            [](const char* name, uint64_t start, uint64_t size, void* all) {
                if (start && size) static_cast<decltype(theirs)*>(all)->emplace_back(start, name);
                return 0;
            },
            &functions, &theirs);
        ASSERT_GT(theirs.size(), 20U) << program;
        for (const auto& [start, name] : theirs) {
            const std::string ours(
                symbols.functions.find(start).value_or(SymbolTable::Symbol{}).name);
            ASSERT_EQ(std::ranges::count(theirs, std::pair(start, ours)), 1) << name;
        }
    }
}

TEST(ElfSymbols, AStrippedFileGetsThemFromItsDebugLinkItsBuildIdOrMiniDebugInfo) {
    const TempDir directory;
    sh(fmt::format(R"(cd {0}; objcopy --only-keep-debug {1} symbols; strip -o bare {1}
        objcopy --add-gnu-debuglink=symbols bare linked; objcopy -R .note.gnu.build-id linked by-checksum
        strip -g -o mini symbols; xz mini; objcopy --add-section .gnu_debugdata=mini.xz bare with-mini)",
                   directory.path(), kEngine));
    const std::string by_id = "/usr/lib/debug/" + build_id_path(elf_at(kEngine).build_id());
    const auto named = [&](const std::string& file, const std::string& asked_as,
                           const std::string& given) {
        const auto open_file = [&](const std::string& path) {
            return UniqueFd(path == asked_as ? open(given.c_str(), O_RDONLY) : -1);
        };
        return has_function(read_elf_symbols(elf_at(directory / file), "/opt/db", open_file),
                            "_ZN6engine6commitEv");
    };
    EXPECT_FALSE(named("bare", "", ""));
    EXPECT_TRUE(named("bare", by_id, directory / "symbols"));
    EXPECT_TRUE(named("linked", "/opt/.debug/symbols", directory / "symbols"));
    EXPECT_TRUE(named("by-checksum", "/opt/symbols", directory / "symbols"));
    EXPECT_FALSE(named("by-checksum", "/opt/symbols", kEngine));
    EXPECT_TRUE(named("with-mini", "", ""));
}

TEST(UnwindTable, AgreesWithReadelfOnLibc) {
    const AddressSpace space = AddressSpace::parse(read_attribute("/proc/self/maps"));
    const std::string libc = space.find(reinterpret_cast<uint64_t>(&mkdtemp))->path;
    const ElfFile file = elf_at(libc);
    const std::vector<abi::unwind_row> rows = compile_unwind_table(file);
    std::istringstream lines(
        sh("readelf -wF -wN " + libc +
           R"( | awk '/ CIE / { fde = 0 } / FDE / { fde = 1; end = substr($6, 22) }
        $1 == "LOC" { for (i = 1; i <= NF; i++) if ($i == "rbp") fp = i; if ($0 !~ /rbp/) fp = 0 }
        fde && $2 ~ /^r[sb]p\+/ && $NF == "c-8" && !/\(/ && "x" $1 < "x" end { print $1, substr($2, 1, 3), substr($2, 5), fp ? $fp : "u" }')"));
    int compared = 0;
    uint64_t address = 0;
    int offset = 0;
    for (std::string base, saved;
         lines >> std::hex >> address >> base >> std::dec >> offset >> saved; ++compared) {
        const abi::unwind_rule rule =
            std::prev(std::ranges::upper_bound(rows, file.offset_of(address).value_or(0), {},
                                               &abi::unwind_row::offset))
                ->rule;
        ASSERT_EQ(rule.kind, base == "rsp" ? abi::UNWIND_SP : abi::UNWIND_FP)
            << std::hex << address;
        ASSERT_EQ(rule.cfa * 8, offset) << std::hex << address;
        if (saved == "u" || saved.starts_with("c-"))
            ASSERT_EQ(rule.fp * 8, saved == "u" ? 0 : std::stoi(saved.substr(1)))
                << std::hex << address;
    }
    EXPECT_GT(compared, 10'000);
    for (const auto kind : {abi::UNWIND_PLT, abi::UNWIND_SIGNAL, abi::UNWIND_OUTERMOST})
        EXPECT_GT(std::ranges::count(rows, kind,
                                     [](const abi::unwind_row& row) { return row.rule.kind; }),
                  0);
}

TEST(ElfFile, OneThatIsCutShortCostsItsSymbolsAndNothingElse) {
    const std::string whole = must(read_file(kEngine));
    for (const size_t size : {size_t{0}, size_t{3}, size_t{64}, whole.size() / 2}) {
        const StatusOr<ElfFile> file = ElfFile::of_bytes(whole.substr(0, size));
        EXPECT_TRUE(!file.ok() || (read_elf_symbols(*file).functions.memory() == 0 &&
                                   compile_unwind_table(*file).size() == 1))
            << size;
    }
}

TEST(ProcessFiles, OpensOnlyRegularFilesThatTheProcessCouldRead) {
    if (geteuid() != 0) GTEST_SKIP() << "it takes root to be another user";
    const TempDir directory;
    sh("cd " + directory.path() +
       "; touch open secret; chmod 600 secret; chmod 644 open; mkfifo fifo; ln -s secret link");
    Job process(
        "setpriv --reuid=65534 --regid=65534 --clear-groups sh -c 'echo ready; exec sleep 100'");
    await("the process", [&] { return !process.out().empty(); });
    const ProcessFiles files(process.process().pid());
    for (const std::string name : {"open", "secret", "fifo", "link"})
        EXPECT_EQ(static_cast<bool>(files.open_for_reading(files.locate(directory / name))),
                  name == "open")
            << name;

    const std::string map = fmt::format("/tmp/perf-{}.map", process.process().pid());
    const Undo undo("rm -f " + map);
    sh("touch " + map);
    EXPECT_FALSE(files.locate_perf_map()) << "somebody else's";
    sh(fmt::format("chown 65534 {0}/open; ln -sf {0}/open {1}", directory.path(), map));
    EXPECT_FALSE(files.locate_perf_map()) << "a link";
    sh(fmt::format("rm {0}; touch {0}; chown 65534 {0}", map));
    EXPECT_TRUE(files.locate_perf_map());
}

TEST(Binaries, EvictsWhatWasUsedLeastLately) {
    const auto files = std::make_shared<const ProcessFiles>(getpid());
    // Room for three, whatever the build makes of the file's size. An entry itself counts 64 KiB.
    const UniqueFd engine = files->open_for_reading(files->locate(kEngine));
    const size_t symbols = read_elf_symbols(must(ElfFile::open(engine.get()))).functions.memory();
    Binaries binaries(nullptr, 3 * (symbols + (64 << 10)));
    for (const char* identity : {"a", "b", "c", "d"}) {
        binaries.request({identity, kEngine, files->locate(kEngine), files});
        await("the file", [&] { return binaries.find(identity) != nullptr; });
        binaries.find("a");
    }
    EXPECT_TRUE(binaries.contains("a"));
    EXPECT_FALSE(binaries.contains("b"));
}

TEST(Binaries, ForgetsThoseThatNoProcessHasHadForAWhile) {
    const auto files = std::make_shared<const ProcessFiles>(getpid());
    Binaries binaries;
    for (const char* identity : {"running", "gone"}) {
        binaries.request({identity, kEngine, files->locate(kEngine), files});
        await("the file", [&] { return binaries.find(identity) != nullptr; });
    }
    binaries.keep_only({"running"}, absl::Hours(1));
    EXPECT_TRUE(binaries.contains("gone"));
    binaries.keep_only({"running"}, {});
    EXPECT_TRUE(binaries.contains("running"));
    EXPECT_FALSE(binaries.contains("gone"));
}

TEST(Demangle, ReadsRustAndStopsAtANameThatGrowsWithoutEnd) {
    EXPECT_EQ(demangle("_ZN4core3ptr13drop_in_place17h0123456789abcdefE"),
              "core::ptr::drop_in_place");
    EXPECT_EQ(demangle("_RNvNtCs1234_7mycrate5store6commit"), "mycrate::store::commit");
    std::string name = "_Z1fI1AIiiE";
    for (const char earlier : std::string("123456789ABCDEFGHIJKLMNOPQRSTUVW"))
        name += fmt::format("S0_IS{0}_S{0}_E", earlier);
    EXPECT_EQ(demangle(name + "Evv").size(), 1024U);

    std::string pack = "_Z1fIDp1AI1BIiiE";
    for (const char earlier : std::string("23456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"))
        pack += fmt::format("S1_IS{0}_S{0}_E", earlier);
    EXPECT_EQ(demangle(pack + "EEvv"), pack + "EEvv");
    EXPECT_EQ(demangle("_Z8dispatchIJicEEvDpT_"), "dispatch<int, char>");
}

}  // namespace
}  // namespace iolens::test
