#pragma once

#include <atomic>
#include <memory>

namespace iolens {

/// A limited amount that calls share. Nobody waits for it: a refusal is quick.
class Allowance {
  public:
    explicit Allowance(size_t limit) : limit_(limit) {}

    /// Holds the amount for as long as the result lives; null if there is not that much left.
    std::shared_ptr<void> take(size_t amount = 1) {
        const std::shared_ptr<void> held(this,
                                         [amount](Allowance* self) { self->used_ -= amount; });
        return (used_ += amount) <= limit_ ? held : nullptr;
    }

  private:
    const size_t limit_;
    std::atomic<size_t> used_ = 0;
};

}  // namespace iolens
