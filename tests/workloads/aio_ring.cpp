// aio_ring FILE shared|private SECONDS: four threads, two on each of two CPUs, read a cached file
// through one AIO context or one each. It prints the reads per second.
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

namespace {

constexpr long kBatch = 16;
constexpr long kPage = 4096;
constexpr long kReadBytes = 512;

aio_context_t new_context() {
    aio_context_t context = 0;
    if (syscall(SYS_io_setup, 1024, &context) != 0) std::abort();
    return context;
}

long read_until(const std::stop_token& stop, const char* path, aio_context_t context, long thread) {
    cpu_set_t cpus{};
    CPU_SET(thread % 2, &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
    const int file = open(path, O_RDONLY | O_NOATIME);
    std::vector<char> memory(kBatch * kPage);
    std::array<iocb, kBatch> requests{};
    std::array<iocb*, kBatch> batch{};
    for (long i = 0; i < kBatch; ++i) {
        batch[i] = &requests[i];
        requests[i].aio_fildes = file;
        requests[i].aio_buf = reinterpret_cast<uintptr_t>(&memory[i * kPage]);
        requests[i].aio_nbytes = kReadBytes;
        requests[i].aio_offset = (thread << 22) + 2 * i * kPage;
    }
    long reads = 0;
    for (std::array<io_event, kBatch> events{}; !stop.stop_requested(); reads += kBatch) {
        if (syscall(SYS_io_submit, context, kBatch, batch.data()) != kBatch) std::abort();
        for (long left = kBatch; left > 0;) {
            const long reaped = syscall(SYS_io_getevents, context, 1, left, events.data(), nullptr);
            if (reaped < 1 || events[0].res != kReadBytes) std::abort();
            left -= reaped;
        }
    }
    return reads;
}

}  // namespace

int main(int argc, char** argv) {
    if (argc != 4) return 2;
    const bool shared = std::string(argv[2]) == "shared";
    const std::chrono::duration<double> length(std::stod(argv[3]));
    const aio_context_t common = new_context();
    std::atomic<long> reads = 0;
    std::vector<std::jthread> threads(4);
    for (long i = 0; i < 4; ++i)
        threads[i] = std::jthread([&, i](const std::stop_token& stop) {
            reads += read_until(stop, argv[1], shared ? common : new_context(), i);
        });
    std::this_thread::sleep_for(length);
    for (std::jthread& thread : threads) thread.request_stop();
    threads.clear();
    std::printf("%.0f\n", static_cast<double>(reads) / length.count());
}
