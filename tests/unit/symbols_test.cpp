#include <bcc/bcc_syms.h>
#include <fcntl.h>
#include <sys/mman.h>

#include <fstream>
#include <random>

#include <gmock/gmock.h>

#include "daemon/symbols/symbolizer.h"
#include "lib/base/file.h"
#include "lib/elf/demangle.h"
#include "tests/support/shell.h"

namespace iolens::test {
namespace {

void write_kallsyms(const TempDir& proc, const std::string& more = "") {
    std::ofstream(proc / "kallsyms") << "ffffffff81000000 T _stext\n"
                                        "ffffffff81000100 T bpf_trace_run1\n"
                                        "ffffffff81000200 t helper\n"
                                        "ffffffff81000300 T blk_mq_submit_bio\n"
                                        "ffffffff81000400 t helper\n"
                                        "ffffffff81000500 T _etext\n"
                                        "ffffffff82000000 D jiffies\n"
                                        "ffffffffc0001000 t bpf_prog_1f_on_request\t[bpf]\n"
                                     << more;
}

TEST(KernelSymbols, FindsFunctionsAndModulesLoadedLater) {
    const TempDir proc;
    write_kallsyms(proc);
    KernelSymbols symbols(proc.path());
    symbols.refresh();
    const KernelSymbols::Location none{};
    EXPECT_EQ(symbols.find(0xffffffff810003ff).value_or(none).symbol.name, "blk_mq_submit_bio");
    EXPECT_EQ(symbols.find(0xffffffff81000400).value_or(none).symbol.namesake, 1U);
    EXPECT_FALSE(symbols.find(0xffffffff82000000));
    EXPECT_FALSE(symbols.find(0xffffffffc0900010));

    write_kallsyms(proc, "ffffffffc0900000 t ext4_writepages\t[ext4]\n");
    std::ofstream(proc / "modules") << "ext4 983040 1 - Live 0xffffffffc0900000\n";
    symbols.refresh();
    EXPECT_EQ(symbols.find(0xffffffffc0900010).value_or(none).module, "[ext4]");
}

TEST(StackBuilder, StripsTheCapturePrologueFromHooksAlone) {
    const TempDir proc;
    write_kallsyms(proc);
    Symbolizer symbols{KernelSymbols(proc.path())};
    symbols.kernel.refresh();
    Dictionary dictionary;
    // The last is a return address just past the end of its function.
    const std::vector<uint64_t> stack = {0xffffffffc0001010, 0xffffffff81000110,
                                         0xffffffff81000400};
    const auto names = [&](bool interrupted) {
        std::vector<std::string> result;
        for (const FrameId frame :
             dictionary
                 .stacks[StackBuilder(symbols, dictionary).build({{}, stack, {}, interrupted})])
            result.push_back(dictionary.strings[dictionary.frames[frame].symbol]);
        return result;
    };
    EXPECT_THAT(names(false), testing::ElementsAre("blk_mq_submit_bio"));
    EXPECT_THAT(names(true), testing::ElementsAre("bpf_prog_1f_on_request", "bpf_trace_run1",
                                                  "blk_mq_submit_bio"));
}

TEST(StackBuilder, ShowsAFunctionOnceThoughItsReturnIsHooked) {
    const TempDir proc;
    write_kallsyms(proc, "ffffffffc0002000 t bpf_trampoline_6442\t[bpf]\n");
    Symbolizer symbols{KernelSymbols(proc.path())};
    symbols.kernel.refresh();
    Dictionary dictionary;
    const auto stack_of = [&](const std::vector<uint64_t>& addresses) {
        return StackBuilder(symbols, dictionary).build({{}, addresses, {}, true});
    };
    const uint64_t body = 0xffffffff81000380, trampoline = 0xffffffffc0002010,
                   entry = 0xffffffff81000305, caller = 0xffffffff81000210;
    EXPECT_EQ(stack_of({body, trampoline, entry, caller}), stack_of({body, caller}));
    EXPECT_NE(stack_of({trampoline, entry, caller}), stack_of({entry, caller})) << "its own cost";
}

TEST(AddressSpace, KeepsExecutableMappings) {
    const AddressSpace space = AddressSpace::parse(
        "1000-2000 r--p 00000000 fe:00 7   /usr/bin/db\n"
        "2000-3000 r-xp 00001000 fe:00 7   /opt/my db (deleted)\n"
        "5000-6000 rwxp 00000000 00:00 0 \n");
    EXPECT_EQ(space.find(0x1fff), nullptr);
    EXPECT_EQ(space.find(0x2000)->path, "/opt/my db");
    EXPECT_EQ(space.find(0x3000), nullptr);
    EXPECT_EQ(space.find(0x5fff)->path, "[anon]");
}

TEST(ElfSymbols, AgreeWithBcc) {
    const AddressSpace space = AddressSpace::parse(read_attribute("/proc/self/maps"));
    void* bcc = bcc_symcache_new(getpid(), nullptr);
    for (const uint64_t address :
         {reinterpret_cast<uint64_t>(&write_kallsyms), reinterpret_cast<uint64_t>(&demangle),
          reinterpret_cast<uint64_t>(&bcc_symcache_new), reinterpret_cast<uint64_t>(&mkdtemp)}) {
        const Mapping& mapping = *space.find(address);
        const UniqueFd fd(open(mapping.path.c_str(), O_RDONLY));
        const ElfSymbols file = read_elf_symbols(must(ElfFile::open(fd.get())));
        const uint64_t offset = address + 1 - mapping.start + mapping.offset;
        const auto ours = file.functions.find(offset + file.bias(offset));
        bcc_symbol theirs{};
        ASSERT_EQ(bcc_symcache_resolve_no_demangle(bcc, address + 1, &theirs), 0);
        EXPECT_EQ(ours.value_or(SymbolTable::Symbol{}).name, theirs.name);
        EXPECT_THAT(sh("readelf -n " + mapping.path),
                    testing::HasSubstr("Build ID: " + file.build_id + "\n"));
    }
    bcc_free_symcache(bcc, getpid());
}

TEST(Symbolizer, NamesAFrameOnceItsFileIsRead) {
    const AddressSpace space = AddressSpace::parse(read_attribute("/proc/self/maps"));
    const auto address = reinterpret_cast<uint64_t>(&demangle);
    const Mapping& mapping = *space.find(address);
    const Symbolizer symbols;
    Profile profile;
    const auto files = std::make_shared<const ProcessFiles>(getpid());
    symbols.binaries->request({"file:self", mapping.path, files->locate(mapping.path), files});
    const Frame frame{.build_id = profile.dictionary.intern("file:self"),
                      .offset = address - mapping.start + mapping.offset};
    profile.add_table({}).samples[{
        profile.dictionary.stacks.intern({profile.dictionary.frames.intern(frame)})}] = {};

    complete_names(*symbols.binaries, profile, absl::Minutes(1));
    EXPECT_THAT(profile.dictionary.strings[profile.dictionary.frames[FrameId{1}].symbol],
                testing::StartsWith("iolens::demangle"));
}

TEST(Demangle, DropsParametersAsPerfDoes) {
    EXPECT_EQ(demangle("_ZN9BlueStore6_writeEPFviE"), "BlueStore::_write");
    EXPECT_EQ(demangle("_ZNK12_GLOBAL__N_13FooclEi"), "(anonymous namespace)::Foo::operator()");
    EXPECT_EQ(demangle("f"), "f");
    EXPECT_EQ(demangle("_Znonsense"), "_Znonsense");
}

}  // namespace
}  // namespace iolens::test
