// Text in the shapes that bug reports have.
#include <absl/strings/str_replace.h>
#include <gmock/gmock.h>

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/diagnose/diagnose.h"
#include "lib/formats/formats.h"
#include "lib/query/samples.h"
#include "tests/support/shell.h"
#include "tests/unit/property.h"

namespace iolens::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::UnorderedElementsAre;
using Texts = std::vector<std::string>;

std::string paste(const std::string& name) {
    return must(read_file(SOURCE_DIR "/tests/fixtures/pastes/" + name + ".txt"));
}

/// Of each event, its name and then each row by the default keys, as "KEY|KEY SELF".
Texts reading_of(const std::string& text) {
    const Imported file = must(read_any(text));
    EXPECT_EQ(file.skipped_lines, 0U) << "line " << file.first_skipped << " of " << text;
    Texts lines;
    for (const Table& table : file.profile.tables) {
        lines.push_back(table.name);
        const Texts keys = keys_with_values(file.profile, table.name, ReportSpec().keys);
        for (const ReportRow& row :
             must(make_report(file.profile, ReportSpec::flat(table.name, {}, keys))).rows)
            lines.push_back(fmt::format("{}{} {:g}", fmt::join(row.keys, "|"),
                                        row.kernel ? "[k]" : "",
                                        static_cast<double>(row.self.sum) / table.scale));
    }
    return lines;
}

std::string stacks_of(const std::string& text) {
    const Imported file = must(read_any(text));
    EXPECT_EQ(file.skipped_lines, 0U) << text;
    return write_folded(must(select_samples(file.profile, {.keys = {"symbol"}})));
}

std::string why_not(const std::string& text) {
    return message(read_any(text).status());
}

Diagnosis diagnosis_of(const std::string& text) {
    const Profile profile = must(read_any(text)).profile;
    return must(diagnose({&profile, 1}, {}, {}));
}

TEST(Pastes, AGroupIsItsEventsWithOrWithoutTitles) {
    const Texts both = {"cycles",
                        "ledger|ledger|pack_rows 60",
                        "ledger|ledger|flush_page 30",
                        "ledger|[kernel.kallsyms]|copy_block[k] 10",
                        "cache-misses",
                        "ledger|[kernel.kallsyms]|copy_block[k] 80",
                        "ledger|ledger|flush_page 15",
                        "ledger|ledger|pack_rows 5"};
    EXPECT_EQ(reading_of(paste("group-stdio")), both);
    const std::string untitled = paste("group-no-header");
    EXPECT_EQ(reading_of(untitled), both);
    EXPECT_EQ(reading_of(untitled.substr(untitled.find('\n'))).at(1), both[1]);
    EXPECT_THAT(reading_of("# Samples: 9 of events 'a, b'\n"
                           "#       Children          Self     Samples  Symbol\n"
                           "   90.00% 80.00%  7.00% 6.00%   5    4  [.] f\n"),
                ElementsAre("a", "f 7", "b", "f 6"));
    EXPECT_THAT(why_not(" 9.00%  5.00%  4.00%  db  [k] f\n"), HasSubstr("no telling"));
}

TEST(Pastes, PerfReportsOfOtherShapes) {
    EXPECT_THAT(
        reading_of(paste("guest-kernel")),
        ElementsAre("report", "[kernel]|copy_block[k] 70", "[guest.kernel]|guest_poll[k] 30"));
    EXPECT_THAT(reading_of(paste("hierarchy")),
                ElementsAre("cycles", "ledger|ledger|pack_rows 45",
                            "backup|[kernel.kallsyms]|copy_block[k] 30",
                            "ledger|[kernel.kallsyms]|copy_block[k] 25"));
    EXPECT_THAT(reading_of("Overhead  Command / Symbol\n-  70.00%   db\n   +  50.00%   [.] f\n"
                           "+  30.00%   backup\n"),
                ElementsAre("report", "db|f 50", "backup|[unknown] 30", "db|[unknown] 20"));
    EXPECT_THAT(reading_of(paste("trace-output")),
                ElementsAre("block:block_rq_issue", "7,3 FF 0 () 0 + 0 [kworker/1:1H] 75",
                            "7,3 WS 4096 () 800 + 8 [ledger] 25"));
    const std::string diff = paste("perf-diff");
    for (const std::string& text : {diff, diff.substr(diff.find("#\n"))})
        EXPECT_THAT(reading_of(text), ElementsAre("report", "[kernel.kallsyms]|copy_block[k] 60",
                                                  "ledger|pack_rows 40", "ledger|scan_index 0",
                                                  "report#2", "[kernel.kallsyms]|copy_block[k] 55",
                                                  "ledger|pack_rows 25", "ledger|scan_index 20"));
    EXPECT_THAT(reading_of("Overhead  Command\n+  60.00%  db\n   - 40.00% commit\n"
                           "        9.00% fsync\n+  40.00%  my backup\n"),
                ElementsAre("report", "db 60", "my backup 40"));
}

TEST(Pastes, PerfsColumnsMayComeInAnyOrder) {
    for_all([](std::mt19937& random) {
        std::vector<std::pair<std::string, std::string>> columns = {
            {"Overhead", "12.50%"},       {"Samples", "25"},
            {"Command", "my db"},         {"Shared Object", "[JIT] tid 7"},
            {"Symbol", "[.] f<a, b>::g"}, {"Odd column", "L1 or L2 hit"}};
        std::ranges::shuffle(columns, random);
        const std::string text =
            fmt::format("# {:<16}\n  {:<16}\n", fmt::join(columns | std::views::keys, "  "),
                        fmt::join(columns | std::views::values, "  "));
        RC_ASSERT(reading_of(text) ==
                  (Texts{"report", "my db|[JIT] tid 7|f<a, b>::g|L1 or L2 hit 12.5"}));
    });
    // Without their spacing, two texts side by side cannot be told apart.
    EXPECT_THAT(why_not("Overhead Command Cgroup Symbol\n9.00% my db a [k] f\n"),
                HasSubstr("does not fit"));
}

TEST(Pastes, LockContention) {
    EXPECT_THAT(reading_of(paste("lock-contention")),
                ElementsAre("lock", "store_append[k] 1.5e+09", "index_lookup[k] 4.99e+08",
                            "queue_push[k] 1e+06"));
    const Report report = must(make_report(must(read_any(paste("lock-contention"))).profile,
                                           ReportSpec::flat("", {}, {"caller", "type"})));
    EXPECT_EQ(report.total.count, 540U);
    EXPECT_THAT(report.rows.at(0).keys, ElementsAre("store_append", "rwsem:W"));
    EXPECT_THAT(
        reading_of(" contended   total wait     max wait     avg wait          pid   comm\n\n"
                   "         3     1.50 m      50.00 s      30.00 s           410   my db\n"),
        ElementsAre("lock", "my db 9e+10"));
}

TEST(Pastes, OpreportWithAnyColumns) {
    EXPECT_THAT(reading_of(paste("opreport-linenr")),
                ElementsAre("CPU_CLK_UNHALTED", "ledger|pack_rows|rows.c:41 60",
                            "libz.so.1|/usr/lib/libz.so.1| 30", "ledger|flush_page|page.c:7 10"));
    EXPECT_THAT(
        reading_of(
            "Counted A events (x)\nCounted B events (y)\n"
            "samples  cum. samples  %  cum. %  samples  cum. samples  %  cum. %  symbol name\n"
            "6  6   60.0000  60.0000  0  0  0  0  f\n"
            "4  10  40.0000  100.000  9  9  100.000  100.000  g(int, int)\n"),
        ElementsAre("A", "f 60", "g(int, int) 40", "B", "g(int, int) 100", "f 0"));
    EXPECT_THAT(reading_of("samples  %  symbol name\n-----\n  6  100.000  main\n6  60.0000  f\n"
                           "  6  100.000  f [self]\n"),
                ElementsAre("report", "f 60"));
}

TEST(Pastes, PerfScript) {
    EXPECT_THAT(reading_of(paste("script-quoted")),
                ElementsAre("block:block_rq_issue", "ledger 2", "backup 1"));
    EXPECT_EQ(stacks_of(paste("script-quoted-stacks")),
              "ledger;main;copy_block_[k] 250000\nledger;main;pack_rows 250000\n");
    EXPECT_THAT(reading_of(paste("script-event-trace-only")),
                ElementsAre("block:block_bio_queue", "7,3 WS 800 + 16 [ledger] 1",
                            "block:block_rq_issue", "7,3 WS 4096 () 800 + 8 0x2,0,4 [ledger] 1",
                            "7,3 WS 4096 () 808 + 8 0x2,0,4 [ledger] 1"));
    EXPECT_EQ(stacks_of("              dd    30     1.500000:            401200 main\n"),
              "dd;main 1\n");
    EXPECT_EQ(stacks_of("dd\n                  401200 f+0x8 (/dd)\n  f.c:68\n                  "
                        "401300 main+0x8 (/dd)\n"),
              "dd;main;f 1\n");
    EXPECT_EQ(stacks_of("dd 30 1.500000: 7\ncycles:\n\t          401200 f<a,\nb>\n(/dd)\n"),
              "dd;f<a, b> 7\n");
}

TEST(Pastes, BccAndBpftrace) {
    EXPECT_EQ(stacks_of(paste("folded-delimiter")),
              "ledger;main;pack_rows 1\nledger;main;write;vfs_write_[k];copy_block_[k] 3\n");
    EXPECT_EQ(stacks_of(paste("bcc-offcputime")),
              "backup;vfs_read_[k];io_schedule_[k];schedule_[k] 1000\n"
              "ledger;fdatasync;ext4_sync_file_[k];jbd2_log_wait_commit_[k];schedule_[k] 3000\n");
    EXPECT_EQ(must(read_any(paste("bcc-offcputime"))).profile.tables.at(0).unit, "us");
    EXPECT_EQ(stacks_of("Tracing 1 functions...\n^C\n  submit_bio\n  entry_SYSCALL_64\n  write\n   "
                        " 12\n\nDetaching...\n"),
              "write;entry_SYSCALL_64_[k];submit_bio_[k] 12\n");
    EXPECT_EQ(stacks_of("@start[7]: 123456789\n" + paste("bpftrace-map")),
              "backup;vfs_read_[k];ext4_mpage_readpages_[k];submit_bio_[k] 10\n"
              "ledger;do_writepages_[k];ext4_io_submit_[k];submit_bio_[k] 30\n");
    EXPECT_EQ(stacks_of("@[db, \n    write+20\n    main+9\n, \n    vfs_write+1\n    "
                        "entry_SYSCALL_64+9\n]: 3\n"),
              "db;main;write;entry_SYSCALL_64_[k];vfs_write_[k] 3\n");
    EXPECT_THAT(reading_of("@reads[db]: 3\n@reads[cp]: 5\n"),
                ElementsAre("@reads", "cp 5", "db 3"));
}

TEST(Pastes, HungTasksAreGroupedByWhatTheyWaitFor) {
    const std::string log = paste("hung-task");
    const std::string stacks =
        "jbd2/loop3-8;jbd2_journal_commit_transaction_[k];io_schedule_[k];__schedule_[k] 1\n"
        "ledger;ext4_sync_file_[k];jbd2_log_wait_commit_[k];schedule_[k];__schedule_[k] 1\n";
    EXPECT_EQ(stacks_of(log), stacks);
    EXPECT_EQ(stacks_of(log + log), stacks);
    for (const char* prefix : {"Dec 24 03:12:00 db1 kernel: [  500.", "<4>[  500."})
        EXPECT_EQ(stacks_of(absl::StrReplaceAll(log, {{"[  500.", prefix}})), stacks);
    EXPECT_EQ(stacks_of(absl::StrReplaceAll(
                  log, {{"? ", "?\n\n"}, {" [jbd2]", "\n\n[jbd2]"}, {"\n", "\n\n"}})),
              stacks);
    const std::string oops =
        "[ 501.0001] WARNING: CPU: 1 at x\n[ 501.0002] Call Trace:\n[ 501.0003]  "
        "dump_stack+0x1/0x2\n";
    EXPECT_EQ(stacks_of(log + oops), stacks);
    EXPECT_THAT(why_not(oops), HasSubstr("no task that is asleep"));

    const Diagnosis diagnosis = diagnosis_of(log + absl::StrReplaceAll(log, {{"410", "411"}}));
    ASSERT_EQ(diagnosis.findings.size(), 2U);
    EXPECT_EQ(diagnosis.findings[0].summary,
              "2 tasks wait for the file system's journal, in jbd2_log_wait_commit.");
    EXPECT_EQ(diagnosis.findings[0].victims, "ledger (410), ledger (411)");
    EXPECT_THAT(diagnosis.findings[0].evidence, ElementsAre(HasSubstr("more than 30 s")));
    EXPECT_EQ(diagnosis.findings[1].summary,
              "1 task waits for I/O to finish, in jbd2_journal_commit_transaction.");
    EXPECT_EQ(diagnosis.findings[1].culprit, "");
}

TEST(Pastes, StacksFromProcLeaveOutIdleTasks) {
    const std::string idle =
        "[<0>] ep_poll+0x1/0x2\n[<0>] __x64_sys_epoll_wait+0x1/0x2\n[<0>] "
        "entry_SYSCALL_64+0x1/0x2\n";
    const std::string locked =
        "[<0>] rwsem_down_write_slowpath+0x1/0x2\n[<0>] xfs_ilock+0x1/0x2 [xfs]\n[<0>] "
        "entry_SYSCALL_64+0x1/0x2\n";
    const Diagnosis diagnosis = diagnosis_of("# cat /proc/7/stack\n" + locked + idle + locked);
    ASSERT_EQ(diagnosis.findings.size(), 1U);
    EXPECT_EQ(diagnosis.findings[0].summary, "2 tasks wait for a kernel lock, in xfs_ilock.");
    EXPECT_EQ(diagnosis.findings[0].victims, "a task (7)");
    EXPECT_THAT(diagnosis_of(idle).idleness, HasSubstr("No task in the file is blocked"));
}

TEST(Pastes, EveryFormatReadsTheSameHoweverItWasSent) {
    for (const std::string& name : list_directory(SOURCE_DIR "/tests/fixtures/pastes")) {
        const std::string text = paste(name.substr(0, name.find('.')));
        const auto each_line = [&](const std::string& start, const std::string& end) {
            return fmt::format("{}{}{}", start, absl::StrReplaceAll(text, {{"\n", end + start}}),
                               end);
        };
        for (const std::string& sent :
             {each_line("> ", "\n"), each_line("> > ", "\n"), each_line("    > ", "\n"),
              each_line(">> ", "\r\n"), each_line("&gt; ", "\n"), each_line("", "=20\n"),
              each_line("\x1b[31m", "\x1b[m\n"), each_line("", "\r"),
              "\xef\xbb\xbf```\n" + text + "```\n", absl::StrReplaceAll(text, {{" ", "\u00a0"}})})
            EXPECT_EQ(reading_of(sent), reading_of(text)) << sent;
    }
}

TEST(Pastes, ARefusalNamesWhatTheFileSeemsToBe) {
    for (const auto& [text, name] : std::map<std::string, std::string>{
             {"Device  r/s  w/s\nsda 1 2\n", "iostat"},
             {" Performance counter stats for 'x':\n\n  12 cycles\n", "perf stat"},
             {"  usecs : count     distribution\n  0 -> 1 : 3 |***|\n", "a histogram"},
             {"  fio-12  [001] d..1  50.000100: block_rq_issue: 7,3\n", "ftrace"},
             {"#0  0x00007f00 in read () from libc\n", "a debugger's"},
             {"[    1.000000] sd 0:0:0:0: attached\n", "a kernel's log without"},
             {"nr_free_pages 12\nnr_dirty 3\n", "counters"},
             {"PK\x03\x04", "an archive"}})
        EXPECT_THAT(why_not(text), HasSubstr("it seems to be " + name)) << text;
    EXPECT_THAT(must(read_any(paste("group-stdio") + paste("hung-task"))).notes,
                UnorderedElementsAre(HasSubstr("but also has the kernel's call traces")));
}

TEST(Pastes, NumbersInNamesAndOtherRecordsAreNoWeights) {
    EXPECT_THAT(reading_of("        Worker 1  2150  ffffffff81d23aa8 f\n"
                           "              dd  2146  ffffffff81d23aa8 f\n"
                           "              dd  2146  ffffffff81d23aa8 f\n"),
                ElementsAre("samples", "dd|f[k] 2", "Worker 1|f[k] 1"));
    EXPECT_THAT(reading_of("        Worker 1     250000 cpu-clock:  ffffffff81d23aa8 f\n"),
                ElementsAre("cpu-clock", "Worker 1|f[k] 250000"));
    EXPECT_EQ(stacks_of("sh  2164  1.000000: PERF_RECORD_COMM: sh:2164/2164\n"
                        "dd  2166  1.100000: 7 cycles:\n\t          401200 main (/dd)\n"),
              "dd;main 7\n");
    EXPECT_EQ(stacks_of("    dd  2166\n    \t          401200 f\n    \t          401300 main\n"),
              "dd;main;f 1\n");
}

TEST(Pastes, WhatAWriterLeftOutOrPutBetweenIsNoRow) {
    EXPECT_EQ(stacks_of("[...]\n    db [7]\n  strlen\n  main\n    **2**\n"), "db;main;strlen 2\n");
    EXPECT_EQ(stacks_of("@[\ndecay_load+1\n[...]\nschedule+1\n]: 1\n@[\ndecay_load+1\n]: 2\n"),
              "decay_load_[k] 2\nschedule_[k];decay_load_[k] 1\n");
    const std::string run = "$ perf diff a b\n  1.00%  +0.50%  [kernel]  [k] f\n";
    EXPECT_EQ(must(read_any(run + run)).profile.tables.size(), 4U);
    EXPECT_THAT(why_not(repeat("  9.00%   0.00%  db  [k] f\n", 5)), HasSubstr("no telling"));
}

TEST(Pastes, FramesThatAreAllInDoubtAreKeptWithANote) {
    const std::string log =
        "INFO: task txg_sync:7 blocked for more than 120 seconds.\nCall Trace:\n"
        " [<ffff>] ? io_schedule+0x5/0x7\n [<ffff>] ? zio_wait+0x1/0x2 [zfs]\n";
    EXPECT_EQ(diagnosis_of(log).findings.at(0).summary,
              "1 task waits for I/O to finish, in zio_wait.");
    EXPECT_THAT(must(read_any(log)).notes, ElementsAre(HasSubstr("some may be stale")));
}

}  // namespace
}  // namespace iolens::test
