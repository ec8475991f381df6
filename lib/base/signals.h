#pragma once

#include <csignal>
#include <initializer_list>

namespace iolens {

/// For sigwait(). Call it before any thread starts, so that they all inherit the mask.
inline sigset_t block_signals(std::initializer_list<int> numbers) {
    sigset_t signals;
    sigemptyset(&signals);
    for (const int number : numbers) sigaddset(&signals, number);
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    return signals;
}

}  // namespace iolens
