// What is known about kernel functions from their names.
#pragma once

#include "lib/profile/profile.h"
#include "lib/query/prefixes.h"

namespace iolens {

enum class Layer {
    kApplication,
    kSyscall,
    kAsync,
    kVfs,
    kFilesystem,
    kPageCache,
    kBlock,
    kDriver,
    kScheduler,
    kLocking,
    kOtherKernel,
    kInterrupt,  // where one enters; shown as kOtherKernel
};

bool has_kernel_frame(const Dictionary& dictionary, StackId stack, const Prefixes& functions);

std::string_view layer_name(Layer layer);

/// A helper that such a layer calls counts as part of it.
inline bool is_storage(Layer layer) {
    return layer >= Layer::kAsync && layer <= Layer::kDriver;
}

/// kOtherKernel is for helpers, such as memcpy, that are no part of the storage stack.
Layer layer_of(const Dictionary& dictionary, const Frame& frame);
Layer kernel_layer(std::string_view module, std::string_view function);

/// Whether a stack ends in the code that a task runs, or spins in, when a kernel lock is contended.
bool is_in_lock_slow_path(const Dictionary& dictionary, StackId stack);

/// What a task is waiting for, or doing instead of its own work.
enum class Wait { kOther, kLock, kTag, kQos, kDirty, kJournal, kReclaim, kDirectIo, kPageCache };

Wait wait_of(std::string_view function);
/// The most specific that a stack shows.
Wait wait_in(const Dictionary& dictionary, StackId stack);
/// To follow "waiting for".
std::string_view wait_name(Wait wait);
/// For --focus.
std::string wait_pattern(Wait wait);

/// The throttle that a stack is in, as the label `by` names it. Empty if it is in none.
std::string_view throttle_in(const Dictionary& dictionary, StackId stack);

/// Whether a stack's spinlock is one by which a task is woken, or is passed work.
bool spins_to_hand_off(const Dictionary& dictionary, StackId stack);
bool spins_paravirtually(const Dictionary& dictionary, StackId stack);
bool is_in_interrupt(const Dictionary& dictionary, StackId stack);

/// Of a request that a file system makes for itself.
bool writes_a_journal(const Dictionary& dictionary, StackId stack);

/// The scheduler's functions, which every sleep ends in.
bool is_how_it_sleeps(std::string_view function);
/// Up to `most` names, from the first frame that says what is waited for and not how.
std::vector<std::string> telling_frames(const Dictionary& dictionary, StackId stack,
                                        size_t most = 64);
bool is_futex_code(const std::string& function);
bool is_inode_lock(std::string_view lock_class);

/// The C and C++ libraries and the dynamic linker, by the file's name.
bool is_runtime_library(std::string_view name);

/// The innermost function outside the code of locks: the kernel's, or for `user` the C and C++
/// libraries'. Where the stack ends before that, its last.
std::string lock_caller(const Dictionary& dictionary, StackId stack, bool user = false);

}  // namespace iolens
