// burn SECONDS: spends CPU time in two functions, five parts to three, and more in the kernel.
#include <fcntl.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>

namespace burn {

using Clock = std::chrono::steady_clock;

template <int Rounds>
[[gnu::always_inline]] inline void spin() {
    for (int i = 0; i < Rounds; ++i) asm volatile("pause");
}

[[gnu::noinline]] void heavy() {
    spin<5000>();
}

[[gnu::noinline]] void light() {
    spin<3000>();
}

[[gnu::noinline]] void in_kernel(int random) {
    static char buffer[32 << 10];
    if (read(random, buffer, sizeof buffer) < 0) std::abort();
}

}  // namespace burn

int main(int, char** argv) {
    const int random = open("/dev/urandom", O_RDONLY);
    const auto end =
        burn::Clock::now() + std::chrono::duration<double>(std::strtod(argv[1], nullptr));
    while (burn::Clock::now() < end) {
        burn::heavy();
        burn::light();
        burn::in_kernel(random);
    }
}
