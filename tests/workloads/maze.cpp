// maze READS DEVICE [stay]: that many direct reads, up to 131,072, each from a stack of its own.
#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <string>

namespace {

constexpr int kTurns = 17;

/// Each bit of `path` chooses one of two functions.
template <bool Left>
[[gnu::noinline]] void turn(int device, int path, int turns_left) {
    alignas(4096) static char block[4096];  // one for each, so that they are not folded into one
    if (turns_left > 0)
        (path % 2 ? turn<true> : turn<false>)(device, path / 2, turns_left - 1);
    else if (pread(device, block, sizeof block, 0) < 0)
        std::abort();
}

}  // namespace

int main(int argc, char** argv) {
    if (argc < 3) return 2;
    const int device = open(argv[2], O_RDONLY | O_DIRECT);
    for (int path = 0; path < std::stoi(argv[1]); ++path) turn<true>(device, path, kTurns);
    if (argc > 3 && write(STDOUT_FILENO, "done\n", 5) > 0) pause();
}
