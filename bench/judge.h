// What the benchmarks share.
#pragma once

#include <iostream>

#include "lib/base/time.h"
#include "tests/support/shell.h"

namespace iolens::test {

inline bool judge(const std::string& what, double figure, double target, const std::string& unit) {
    fmt::print("{:<52} {:>8.2f} {:<3} (target {}){}\n", what, figure, unit, target,
               figure <= target ? "" : "  MISSED");
    return figure <= target;
}

inline double median(std::vector<double> values) {
    std::ranges::sort(values);
    return values.at(values.size() / 2);
}

inline double median_seconds(const std::string& command) {
    std::vector<double> times;
    for (int run = 0; run < 5; ++run) {
        const Duration start = monotonic_time();
        sh(command + " >/dev/null");
        times.push_back(absl::ToDoubleSeconds(monotonic_time() - start));
    }
    return median(times);
}

/// `benchmark` says whether it met its targets.
inline int exit_code_of(const std::function<bool()>& benchmark) try {
    return benchmark() ? 0 : 1;
} catch (const std::exception& failure) {
    std::cerr << failure.what() << '\n';
    return 1;
}

/// Runs the parts that the arguments name, or all.
inline int run_parts(int argc, char** argv,
                     const std::vector<std::pair<std::string, bool (*)()>>& parts) {
    return exit_code_of([&] {
        bool met = true;
        for (const auto& [name, part] : parts)
            if (argc == 1 || std::count(argv + 1, argv + argc, name) > 0) met &= part();
        return met;
    });
}

}  // namespace iolens::test
