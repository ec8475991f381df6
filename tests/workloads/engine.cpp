// engine SECONDS [DEVICE]: built without frame pointers. Three threads commit under one mutex, with
// 70% of the work and of the writes under write_data, and 30% under write_meta.
#include <fcntl.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace engine {

int device = -1;
std::mutex mutex;
volatile unsigned state = 1;

[[gnu::always_inline]] inline void stir() {
    state = state * 31 + 7;
}

[[gnu::noinline]] void checksum(int rounds) {
    while (rounds-- > 0) stir();
}

[[gnu::noinline]] void write_blocks(int blocks) {
    alignas(4096) static const char block[4096] = {};
    for (; blocks > 0; --blocks) {
        checksum(100'000);
        if (device >= 0 && pwrite(device, block, sizeof block, 0) < 0) std::abort();
    }
}

[[gnu::noinline]] void write_data() {
    write_blocks(7);
}
[[gnu::noinline]] void write_meta() {
    write_blocks(3);
}

[[gnu::noinline]] void commit() {
    const std::scoped_lock lock(mutex);
    write_data();
    write_meta();
}

[[gnu::noinline]] void work(const std::stop_token& stop) {
    while (!stop.stop_requested()) commit();
}

}  // namespace engine

int main(int argc, char** argv) {
    if (argc < 2) return 2;
    if (argc > 2) engine::device = open(argv[2], O_WRONLY | O_DIRECT);
    std::vector<std::jthread> threads(3);
    for (std::jthread& thread : threads) thread = std::jthread(engine::work);
    std::this_thread::sleep_for(std::chrono::duration<double>(std::stod(argv[1])));
    // All at once: the mutex is unfair, so one that stops alone can wait minutes for its last turn.
    for (std::jthread& thread : threads) thread.request_stop();
}
