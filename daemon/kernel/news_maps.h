#pragma once

#include <list>
#include <mutex>

#include "bpf/abi.h"
#include "daemon/kernel/bpf_object.h"

namespace iolens {

/// The daemon's side of the maps of bpf/news.h. Safe for any thread.
class NewsMaps : public std::enable_shared_from_this<NewsMaps> {
  public:
    static StatusOr<std::shared_ptr<NewsMaps>> create();

    /// Before the object is loaded.
    void share_with(BpfObject& object) const;

    /// Has switches passed on to a program for as long as the result lives, which the object must
    /// too. Of several in one place, the last gets them.
    StatusOr<std::shared_ptr<void>> follow_switches(abi::switch_follower place,
                                                    const BpfObject& object,
                                                    const std::string& program);

    /// Whether the pass of this drain found a long wait that may be that source's.
    bool has_waiters_for(abi::switch_follower source) const;

  private:
    bool call_last(uint32_t place);

    UniqueFd news_, completions_, followers_;
    std::shared_ptr<void> memory_;
    std::mutex mutex_;
    std::array<std::list<int>, abi::SWITCH_FOLLOWERS> programs_;
};

}  // namespace iolens
