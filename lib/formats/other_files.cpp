// Files that are pasted or sent beside profiles, so that a refusal can say what it was given.
#include "lib/formats/recognise.h"

namespace iolens {
namespace {

struct OtherFile {
    RE2 mark;
    const char* name;

    OtherFile(const char* pattern, const char* what) : mark(pattern, kBytes), name(what) {}
};

std::string_view first_that_matches(std::span<const OtherFile> files, std::string_view bytes) {
    const auto file = std::ranges::find_if(
        files, [&](const OtherFile& one) { return RE2::PartialMatch(bytes, one.mark); });
    return file == files.end() ? "" : file->name;
}

}  // namespace

std::string_view name_other_text(std::string_view text) {
    static const OtherFile files[] = {
        {R"(^heap profile:|^--- contention)",
         "pprof's legacy text format: convert it with go tool pprof -proto"},
        {R"(flat +flat% +sum%)", "pprof's top: give the profile itself"},
        {R"(<svg[\s>])", "a picture, such as a flame graph: give the folded stacks behind it"},
        {R"((?i)^\s*<(!doctype|html))", "a web page: save its text"},
        {R"(^\s*(\{\s*"|\[\s*\{))", "JSON"},
        {R"(Performance counter stats for|seconds time elapsed)",
         "perf stat, which has no functions: use perf record"},
        {R"(Source code & Disassembly|Percent *(\||│))", "perf annotate"},
        {R"(Shared Data Cache Line|Trace Event Information)", "perf c2c"},
        {R"(Runtime ms +\| +Switches|wait time +sch delay)", "perf sched"},
        {R"(\( *[\d.]+ ms\): |syscall +calls +(errors +)?total)", "perf trace"},
        {R"((?m)^# *(Overhead|Children) *[,;|])", "perf report with -t: run it without"},
        {R"((?m)(^ *\d+[.,]\d\d%  .*\n){3})",
         "rows of perf report without titles or symbols: paste its titles too"},
        {R"(samples +pcnt +(RIP +)?(kernel )?function)", "perf top of Linux 2.6"},
        {R"(samples\| +%\|)", "opreport without symbols: run it with -l"},
        {R"((?m)^\s*# tracer:|^.{1,24}-\d+ +(\([- \d]+\) +)?\[\d+\] +(\S{4,5} +)?\d+\.\d+: )",
         "ftrace's output: record those events with perf"},
        {R"((?m)^ *\d+, *\d+ +\d+ +\d+ +\d+\.\d{9} +\d+ +[A-Z]{1,2} )", "blkparse's output"},
        {R"(: +count +distribution|\d+[KMG]?[)\]] +\d+ \|@* *\|)",
         "a histogram of BCC or bpftrace, which has no stacks"},
        {R"(bytes in \d+ allocations from stack)", "BCC's memleak"},
        {R"((?m)^\s*FUNC +COUNT)", "BCC's funccount, which has no stacks"},
        {R"(avg-cpu: |Device:? +(tps|r/s|rrqm/s))", "iostat, which has no stacks"},
        {R"(procs -+memory-+)", "vmstat, which has no stacks"},
        {R"((?m)^(nr_free_pages|MemTotal:|nr_periods|cpu0) +\d)", "counters from /proc or /sys"},
        {R"(PID +USER +PR|USER +PID +%CPU|TID +PRIO +USER)",
         "a list of processes, as of top or ps"},
        {R"(% time +seconds +usecs/call)", "strace -c, which has no stacks"},
        {R"((?m)^(\[pid +\d+\] |\d+ +)?([\d:.]+ )?\w+\(.*\) += -?\d)", "strace's output"},
        {R"((?m)^\s*#\d+ +(0x[\da-f]+ in |\[[\da-f]{8,}\] ))", "a debugger's backtrace"},
        {R"(java\.lang\.Thread\.State|goroutine \d+ \[)",
         "a dump of a Java or Go program's threads"},
        {R"(Each sample counts as)", "gprof's output"},
        {R"(\(groupid=\d+, jobs=|IOPS=\d)", "fio's results, which have no stacks"},
        {R"((?m)^\s*\[ *\d+\.\d{6}\] | kernel: )", "a kernel's log without a task's call trace"}};
    return first_that_matches(files, text);
}

std::string_view name_other_binary(std::string_view bytes) {
    static const OtherFile files[] = {
        {R"(^(\xff\xfe|\xfe\xff))", "UTF-16: save it as UTF-8"},
        {R"(^\x00{8}\x03\x00{3})",
         "pprof's legacy binary format: convert it with go tool pprof -proto"},
        {R"(^\x7fELF)", "a program or a core dump"},
        {R"(^SQLite format 3)",
         "a database: for a history, give its directory to iolensd --data-dir"},
        {R"(^(\x28\xb5\x2f\xfd|\xfd7zXZ|BZh\d1AY|7z\xbc\xaf))",
         "compressed, and not by gzip: unpack it"},
        {R"((?s)^(PK\x03\x04|.{257}ustar))", "an archive: unpack it"},
        {R"(^(\x89PNG|\xff\xd8\xff|GIF8|%PDF))", "a picture or a PDF: give the text itself"},
        {R"(^\x17\x08\x44tracing)", "trace-cmd's trace.dat"},
        {R"(^FLR\x00)", "a Java flight recording"}};
    return first_that_matches(files, bytes);
}

}  // namespace iolens
