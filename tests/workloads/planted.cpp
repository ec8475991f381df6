// planted WAY SECONDS [PATH]: the thread `victim` waits in that way again and again, for the thread
// `helper` if it takes two. It prints what its own clock and the kernel's schedstat say of its
// life, and the most that its exit took after that.
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <pthread.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cstdio>
#include <fstream>
#include <functional>
#include <map>
#include <mutex>
#include <semaphore>
#include <string>
#include <thread>

namespace {

using Clock = std::chrono::steady_clock;
using Step = std::function<void()>;

constexpr off_t kBlock = 4096;
constexpr size_t kLarge = 1 << 20;

struct Way {
    Step victim;
    Step helper = [] { usleep(50'000); };
};

const char* path = "";
alignas(kBlock) std::array<char, kLarge> buffer;

int opened(int flags) {
    const int file = open(path, O_RDWR | O_CREAT | flags, 0600);
    if (file < 0) throw std::runtime_error(std::string("cannot open ") + path);
    return file;
}

/// Never next to the last, so that no two are merged.
off_t scattered() {
    static off_t next = 0;
    return next++ * 2 * kBlock % (128 << 20);
}

[[gnu::noinline]] void doze(int microseconds) {
    usleep(microseconds);
}

[[gnu::noinline]] void spin(std::chrono::microseconds time) {
    for (const auto end = Clock::now() + time; Clock::now() < end;) continue;
}

Way through(const std::array<int, 2>& ends, bool victim_writes) {
    const Step fill = [=] { write(ends[1], buffer.data(), victim_writes ? 64 << 10 : 1); };
    const Step empty = [=] { read(ends[0], buffer.data(), kLarge); };
    return {victim_writes ? fill : empty, [=] {
                usleep(30'000);
                (victim_writes ? empty : fill)();
            }};
}

/// The helper always has the lock before the victim asks for it.
Way locking(const std::function<void(bool victim, bool take)>& lock) {
    static std::binary_semaphore taken(0), done(0);
    return {[=] {
                taken.acquire();
                lock(true, true);
                lock(true, false);
                done.release();
            },
            [=] {
                lock(false, true);
                taken.release();
                usleep(700'000);
                lock(false, false);
                done.acquire();
            }};
}

Way piping(bool victim_writes) {
    std::array<int, 2> ends{};
    pipe(ends.data());
    return through(ends, victim_writes);
}

[[gnu::noinline]] void await_byte(int pipe) {
    read(pipe, buffer.data(), 1);
}

Way piping_seldom() {
    std::array<int, 2> ends{};
    pipe(ends.data());
    return {[=] { await_byte(ends[0]); }, [=] { usleep(1'500'000), write(ends[1], "", 1); }};
}

Way submitting() {
    aio_context_t context = 0;
    syscall(SYS_io_setup, 64, &context);
    return {[context, file = opened(O_DIRECT)] {
        iocb read{.aio_fildes = static_cast<uint32_t>(file),
                  .aio_buf = reinterpret_cast<uint64_t>(buffer.data()),
                  .aio_nbytes = kBlock,
                  .aio_offset = scattered()};
        iocb* list = &read;
        syscall(SYS_io_submit, context, 1, &list);
        std::array<io_event, 64> events{};
        timespec at_once{};
        syscall(SYS_io_getevents, context, 0, events.size(), events.data(), &at_once);
    }};
}

Way writing(int sync_flags) {
    return {[sync_flags, file = opened(0)] {
        const off_t place = scattered();
        pwrite(file, buffer.data(), kBlock, place);
        if (sync_flags) sync_file_range(file, place, kBlock, sync_flags);
    }};
}

Way touching(size_t bytes, bool page_out) {
    auto* memory = static_cast<char*>(
        mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    static size_t next = 0;
    if (page_out) {
        for (size_t place = 0; place < bytes; place += kBlock) memory[place] = 1;
        // PATH is its cgroup's memory.reclaim. A page is freed only once it has been written.
        for (int round = 0; round < 3; ++round) std::ofstream(path) << bytes, usleep(200'000);
    }
    return {[=] { ++memory[next++ * kBlock % bytes]; }};
}

/// The helper writes, and as it lets go of the inode a `thief` takes it, before the victim can run.
Way robbed() {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    const int file = opened(0);
    const Step hold = [=] {
        std::array<iovec, 64> parts{};
        parts.fill({buffer.data(), kLarge});
        pwritev(file, parts.data(), parts.size(), 0);
    };
    return {[=] { fchmod(file, 0600); },
            [=] {
                const sched_param urgent{.sched_priority = 1};
                sched_setscheduler(0, SCHED_FIFO, &urgent);
                hold();
                std::thread([&] { pthread_setname_np(pthread_self(), "thief"), hold(); }).join();
            }};
}

const std::map<std::string, std::function<Way()>> kWays = {
    {"spin", [] { return Way{[] { spin(std::chrono::milliseconds(1)); }}; }},
    {"timer", [] { return Way{[] { doze(10'000); }}; }},
    {"long-pipe", piping_seldom},
    {"mixed", [] { return Way{[] { spin(std::chrono::milliseconds(3)), doze(1000); }}; }},
    {"coarse", [] { return Way{[] { spin(std::chrono::milliseconds(24)), doze(8000); }}; }},
    {"empty-pipe", [] { return piping(false); }},
    {"full-pipe", [] { return piping(true); }},
    {"socket",
     [] {
         std::array<int, 2> ends{};
         socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data());
         return through(ends, false);
     }},
    {"mutex",
     [] {
         static std::mutex mutex;
         return locking([](bool, bool take) { take ? mutex.lock() : mutex.unlock(); });
     }},
    {"flock",
     [] {
         return locking([files = std::array{opened(0), opened(0)}](bool victim, bool take) {
             flock(files[victim], take ? LOCK_EX : LOCK_UN);
         });
     }},
    {"read",
     [] { return Way{[file = opened(0)] { pread(file, buffer.data(), kBlock, scattered()); }}; }},
    {"read-direct",
     [] { return Way{[file = opened(O_DIRECT)] { pread(file, buffer.data(), kBlock, 0); }}; }},
    {"submit", submitting},
    {"write", [] { return writing(0); }},
    {"write-and-start", [] { return writing(SYNC_FILE_RANGE_WRITE); }},
    {"write-and-wait", [] { return writing(SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER); }},
    {"fsync", [] { return Way{[file = opened(0)] { fsync(file); }}; }},
    {"chmod-and-fsync",
     [] { return Way{[file = opened(0)] { fchmod(file, 0600), fsync(file); }}; }},
    // An append holds the inode's lock until the disk is done.
    {"behind-an-append",
     [] {
         const int file = opened(O_DIRECT | O_APPEND);
         return Way{[=] { fchmod(file, 0600); }, [=] { write(file, buffer.data(), kLarge); }};
     }},
    {"robbed", robbed},
    {"allocate", [] { return touching(size_t{1} << 30, false); }},
    {"swap-in", [] { return touching(64 << 20, true); }},
};

}  // namespace

int main(int argc, char** argv) {
    if (argc < 3 || !kWays.contains(argv[1])) return 2;
    if (argc > 3) path = argv[3];
    const Way way = kWays.at(argv[1])();
    // Each thread has its name from its first moment.
    pthread_setname_np(pthread_self(), "helper");
    std::thread([&] {
        while (true) way.helper();
    }).detach();
    pthread_setname_np(pthread_self(), "victim");
    const Clock::time_point start = Clock::now();
    const auto elapsed = [&] {
        return std::chrono::duration<double, std::nano>(Clock::now() - start).count();
    };
    const double length = std::stod(argv[2]) * 1e9;
    std::array<char, 64> schedstat{};
    pid_t tid = 0;
    double lived = 0;
    std::thread victim([&] {
        tid = gettid();
        const int file = open("/proc/thread-self/schedstat", O_RDONLY);
        while (elapsed() < length) way.victim();
        timespec unused{};
        clock_gettime(CLOCK_THREAD_CPUTIME_ID,
                      &unused);  // which brings its first figure up to date
        read(file, schedstat.data(), schedstat.size() - 1);
        lived = elapsed();
    });
    pthread_setname_np(pthread_self(), "planted");
    victim.join();
    while (access(("/proc/self/task/" + std::to_string(tid)).c_str(), F_OK) == 0) usleep(100);
    const double exiting = elapsed() - lived;
    char* rest = nullptr;
    const double running = std::strtod(schedstat.data(), &rest);
    std::printf(
        R"({"tid": "%d", "running": %.0f, "runnable": %.0f, "exiting": %.0f, "lived": %.0f})", tid,
        running, std::strtod(rest, nullptr), exiting, lived);
    std::fflush(stdout);
    _exit(0);
}
