// crowd THREADS DEVICE: that many threads are alive at once, and each makes one direct read.
#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <latch>
#include <string>
#include <thread>
#include <vector>

int main(int argc, char** argv) {
    if (argc != 3) return 2;
    const int count = std::stoi(argv[1]);
    const int device = open(argv[2], O_RDONLY | O_DIRECT);
    std::latch all_alive(count);
    std::vector<std::jthread> threads(count);
    for (std::jthread& thread : threads)
        thread = std::jthread([&] {
            alignas(4096) char block[4096];
            all_alive.arrive_and_wait();
            if (pread(device, block, sizeof block, 0) < 0) std::abort();
        });
}
