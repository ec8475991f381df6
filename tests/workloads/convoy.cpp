// convoy shared|private SECONDS: four threads commit under one mutex or one each, and a fifth idles
// on a condition variable. 70% of the work is under write_data, and 30% under write_meta. It prints
// the seconds that its threads spent getting a mutex.
#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace convoy {

using Clock = std::chrono::steady_clock;

struct alignas(64) Journal {
    std::mutex mutex;
    volatile unsigned state = 1;
};

[[gnu::noinline]] void digest(Journal& journal, int rounds) {
    while (rounds-- > 0) journal.state = journal.state * 31 + 7;
}

[[gnu::noinline]] void write_data(Journal& journal) {
    digest(journal, 70'000);
}
[[gnu::noinline]] void write_meta(Journal& journal) {
    digest(journal, 30'000);
}

[[gnu::noinline]] Clock::duration commit(Journal& journal) {
    const Clock::time_point asked = Clock::now();
    const std::scoped_lock lock(journal.mutex);
    const Clock::duration waited = Clock::now() - asked;
    write_data(journal);
    write_meta(journal);
    return waited;
}

}  // namespace convoy

int main(int argc, char** argv) {
    if (argc != 3) return 2;
    const bool shared = std::string(argv[1]) == "shared";
    std::array<convoy::Journal, 4> journals;
    std::atomic<double> waited = 0;
    {
        std::vector<std::jthread> threads;
        threads.emplace_back([](const std::stop_token& stop) {
            std::mutex mutex;
            std::unique_lock lock(mutex);
            std::condition_variable_any().wait(lock, stop, [] { return false; });
        });
        for (size_t i = 0; i < journals.size(); ++i)
            threads.emplace_back([&, i](const std::stop_token& stop) {
                while (!stop.stop_requested())
                    waited +=
                        std::chrono::duration<double>(convoy::commit(journals[shared ? 0 : i]))
                            .count();
            });
        std::this_thread::sleep_for(std::chrono::duration<double>(std::stod(argv[2])));
        for (std::jthread& thread : threads) thread.request_stop();
    }
    std::printf("%f\n", waited.load());
}
