// burn SECONDS: spends CPU time in two functions, five parts to three, and up to as much in the
// kernel.
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <ctime>

namespace burn {

/// Not through the vDSO, whose nameless frames perf report and perf script print differently.
double now() {
    timespec time{};
    syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &time);
    return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
}

template <int Rounds>
[[gnu::always_inline]] inline void spin() {
#ifdef __aarch64__
    // A yield takes no time, which would leave these functions too few samples to weigh.
    for (int i = 0; i < Rounds; ++i) asm volatile("isb");
#else
    for (int i = 0; i < Rounds; ++i) asm volatile("pause");
#endif
}

[[gnu::noinline]] void heavy() {
    spin<5000>();
}

[[gnu::noinline]] void light() {
    spin<3000>();
}

[[gnu::noinline]] void in_kernel(int random) {
#ifdef __aarch64__
    // QEMU's cycle counter interrupts late, which moves the samples at a call's end out of it.
    static char buffer[128 << 10];
#else
    static char buffer[32 << 10];
#endif
    if (read(random, buffer, sizeof buffer) < 0) std::abort();
}

}  // namespace burn

int main(int, char** argv) {
    const int random = open("/dev/urandom", O_RDONLY);
    const double end = burn::now() + std::strtod(argv[1], nullptr);
    // An emulated kernel can be so slow that one turn would leave the two a handful of samples.
    int turns = 1;
    for (double start = burn::now(); start < end;) {
        for (int turn = 0; turn < turns; ++turn) {
            burn::heavy();
            burn::light();
        }
        const double spun = burn::now();
        burn::in_kernel(random);
        const double done = burn::now();
        turns = done - spun > spun - start ? turns + 1 : std::max(turns - 1, 1);
        start = done;
    }
    std::_Exit(0);  // exit handlers keep no frame pointers, so their stacks are noise
}
