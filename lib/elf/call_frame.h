#pragma once

#include <functional>
#include <vector>

#include "bpf/unwind_abi.h"
#include "lib/elf/cursor.h"

namespace iolens {

/// Runs call frame instructions (DWARF 5, section 6.4.2), following only the CFA, the frame pointer
/// and the return address.
class CallFrame {
  public:
    /// Gets the rule that holds for the next `length` bytes of code.
    using Advance = std::function<void(abi::unwind_rule, uint64_t length)>;

    /// With a CIE's initial instructions.
    CallFrame(uint64_t code_factor, int64_t data_factor, DwarfCursor initial);

    /// After an instruction that it cannot follow, the rule is UNWIND_UNKNOWN.
    void run(DwarfCursor instructions, const Advance& advance);
    abi::unwind_rule rule() const;

  private:
    struct Register {
        enum Place {
            kUnchanged,
            kUndefined,
            kAtCfa,
            kAtFramePointer,
            kElsewhere
        } place = kUnchanged;
        uint64_t offset = 0;
    };

    struct State {
        uint64_t cfa_register = 0;
        uint64_t cfa_offset = 0;
        std::string_view cfa_expression;
        Register frame_pointer, return_address;
    };

    abi::unwind_rule rule_with_link_register() const;
    void step(DwarfCursor& in, const Advance& advance);
    void set(uint64_t number, Register value);
    void restore(uint64_t number);

    uint64_t code_factor_;
    uint64_t data_factor_;  // offsets wrap as two's complement, so that no input can overflow them
    State state_, initial_;
    std::vector<State> remembered_;
    bool lost_ = false;
};

}  // namespace iolens
