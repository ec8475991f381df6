// detours SECONDS: built without frame pointers. It spends that long in each of the places that an
// unwinder can lose its way in.
#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <string>

namespace detours {

using Clock = std::chrono::steady_clock;
std::chrono::duration<double> length;
volatile double sink = 0;

[[gnu::always_inline]] inline void repeat(const auto& work) {
    for (const auto start = Clock::now(); Clock::now() - start < length;)
        for (int i = 0; i < 1000; ++i) work();
}

/// Through the PLT and the vDSO.
[[gnu::noinline]] void read_clock() {
    repeat([] { Clock::now(); });
}
[[gnu::noinline]] void handle_signal(int) {
    repeat([] { sink = sink + 1; });
}
[[gnu::noinline]] void raise_signal() {
    std::signal(SIGUSR1, handle_signal);
    std::raise(SIGUSR1);
}

[[gnu::noinline]] void call_plugin() {
    void* library = dlopen("libz.so.1", RTLD_NOW);
    const auto crc32 = reinterpret_cast<unsigned long (*)(unsigned long, const void*, unsigned)>(
        dlsym(library, "crc32"));
    const std::string bytes(1000, 'x');
    repeat([&] { crc32(0, bytes.data(), bytes.size()); });
}

[[gnu::noinline]] void work_in_child() {
    if (fork() != 0) return static_cast<void>(wait(nullptr));
    repeat([] { sink = sink + 1; });
    _exit(0);
}

[[gnu::noinline]] void run_generated_code() {
#ifdef __aarch64__
    // stp x29,x30,[sp,#-16]!; mov x29,sp; mov w9,#10000; 1: subs w9,w9,#1; b.ne 1b; ldp; ret
    constexpr unsigned kCode[] = {0xa9bf7bfd, 0x910003fd, 0x5284e209, 0x71000529,
                                  0x54ffffe1, 0xa8c17bfd, 0xd65f03c0};
#else
    // push %rbp; mov %rsp,%rbp; mov $10000,%ecx; 1: dec %ecx; jnz 1b; pop %rbp; ret
    constexpr char kCode[] = "\x55\x48\x89\xe5\xb9\x10\x27\x00\x00\xff\xc9\x75\xfc\x5d\xc3";
#endif
    void* memory =
        mmap(nullptr, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    std::memcpy(memory, kCode, sizeof kCode);
    __builtin___clear_cache(static_cast<char*>(memory), static_cast<char*>(memory) + sizeof kCode);
    const std::string map = "/tmp/perf-" + std::to_string(getpid()) + ".map";
    std::ofstream(map) << memory << " 20 generated loop\n";
    repeat(reinterpret_cast<void (*)()>(memory));
    std::remove(map.c_str());
}

[[gnu::noinline]] void recurse(int depth) {
    if (depth == 0) return repeat([] { sink = sink + 1; });
    recurse(depth - 1);
    sink = 0;
}

}  // namespace detours

int main(int argc, char** argv) {
    using namespace detours;
    if (argc != 2) return 2;
    length = std::chrono::duration<double>(std::stod(argv[1]));
    read_clock();
    raise_signal();
    call_plugin();
    work_in_child();
    run_generated_code();
    recurse(200);
}
