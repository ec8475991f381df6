#pragma once

#include <atomic>
#include <memory>

namespace iolens {

/// A limited amount that calls share. Nobody waits for it: a refusal is quick.
class Allowance {
  public:
    /// A part of it, held for as long as this lives.
    class Share {
      public:
        explicit Share(Allowance& whole) : whole_(whole) {}
        Share(const Share&) = delete;
        ~Share() { whole_.used_ -= held_; }

        /// False, and nothing changes, unless it shrinks or `headroom` is left for others.
        [[nodiscard]] bool resize(size_t amount, size_t headroom = 0) {
            size_t used = whole_.used_;
            do {
                if (amount > held_ && used - held_ + amount + headroom > whole_.limit_)
                    return false;
            } while (!whole_.used_.compare_exchange_weak(used, used - held_ + amount));
            held_ = amount;
            return true;
        }

      private:
        Allowance& whole_;
        size_t held_ = 0;
    };

    explicit Allowance(size_t limit) : limit_(limit) {}

    size_t limit() const { return limit_; }

    /// Holds the amount for as long as the result lives; null if there is not that much left.
    std::shared_ptr<void> take(size_t amount = 1) {
        const auto share = std::make_shared<Share>(*this);
        return share->resize(amount) ? share : nullptr;
    }

  private:
    const size_t limit_;
    std::atomic<size_t> used_ = 0;
};

}  // namespace iolens
