#include "lib/elf/call_frame.h"

#include <dwarf.h>

#include "lib/arch/arch.h"

namespace iolens {
namespace {

using namespace arch;

constexpr size_t kMostRemembered = 64;
constexpr uint8_t kOperandMask = 0x3f;

template <typename T>
std::optional<T> in_words(uint64_t bytes) {
    const auto offset = static_cast<int64_t>(bytes);
    return offset % kWord == 0 && std::in_range<T>(offset / kWord)
               ? std::optional(static_cast<T>(offset / kWord))
               : std::nullopt;
}

abi::unwind_rule rule_with(uint8_t kind, uint64_t offset) {
    const auto words = in_words<int16_t>(offset);
    return words ? abi::unwind_rule{*words, 0, kind} : abi::unwind_rule{};
}

/// The three that occur: a PLT, a stack that the compiler has realigned, and OpenSSL's assembly.
abi::unwind_rule expression_rule(std::string_view expression) {
    if (!kPltBefore.empty() && expression.size() == kPltBefore.size() + 1 + kPltAfter.size() &&
        expression.starts_with(kPltBefore) && expression.ends_with(kPltAfter))
        return {static_cast<int16_t>(expression[kPltBefore.size()] - DW_OP_lit0), 0,
                abi::UNWIND_PLT};
    DwarfCursor in(expression);
    const auto base = in.fixed<uint8_t>();
    const uint64_t offset = in.signed_leb();
    if (in.fixed<uint8_t>() != DW_OP_deref) return {};
    if (base == DW_OP_breg0 + kFramePointer && !in.more())
        return rule_with(abi::UNWIND_AT_FP, offset);
    const bool adds_a_word =
        in.fixed<uint8_t>() == DW_OP_plus_uconst && in.unsigned_leb() == kWord && !in.more();
    return base == DW_OP_breg0 + kStackPointer && adds_a_word ? rule_with(abi::UNWIND_AT_SP, offset)
                                                              : abi::unwind_rule{};
}

}  // namespace

CallFrame::CallFrame(uint64_t code_factor, int64_t data_factor, DwarfCursor initial)
    : code_factor_(code_factor), data_factor_(data_factor) {
    run(initial, [](abi::unwind_rule, uint64_t) {});
    initial_ = state_;
}

void CallFrame::run(DwarfCursor instructions, const Advance& advance) {
    while (instructions.more()) step(instructions, advance);
    lost_ |= instructions.failed();
}

void CallFrame::set(uint64_t number, Register value) {
    if (number == kFramePointer) state_.frame_pointer = value;
    if (number == kReturnAddress) state_.return_address = value;
}

void CallFrame::restore(uint64_t number) {
    set(number, number == kFramePointer ? initial_.frame_pointer : initial_.return_address);
}

void CallFrame::step(DwarfCursor& in, const Advance& advance) {
    const auto opcode = in.fixed<uint8_t>();
    const uint8_t operand = opcode & kOperandMask;
    switch (opcode > kOperandMask ? opcode - operand : opcode) {
        case DW_CFA_nop:
        case DW_CFA_AARCH64_negate_ra_state:  // the unwinder strips every return address
            return;
        case DW_CFA_advance_loc:
            return advance(rule(), operand * code_factor_);
        case DW_CFA_advance_loc1:
            return advance(rule(), in.fixed<uint8_t>() * code_factor_);
        case DW_CFA_advance_loc2:
            return advance(rule(), in.fixed<uint16_t>() * code_factor_);
        case DW_CFA_advance_loc4:
            return advance(rule(), in.fixed<uint32_t>() * code_factor_);
        case DW_CFA_offset:
            return set(operand, {Register::kAtCfa, in.unsigned_leb() * data_factor_});
        case DW_CFA_restore:
            return restore(operand);
        case DW_CFA_def_cfa_offset:
            state_.cfa_offset = in.unsigned_leb();
            return;
        case DW_CFA_def_cfa_offset_sf:
            state_.cfa_offset = in.signed_leb() * data_factor_;
            return;
        case DW_CFA_def_cfa_expression:
            state_.cfa_expression = in.bytes(in.unsigned_leb());
            return;
        case DW_CFA_remember_state:
            if (remembered_.size() == kMostRemembered) return in.fail();
            return remembered_.push_back(state_);
        case DW_CFA_restore_state:
            if (remembered_.empty()) return in.fail();
            state_ = remembered_.back();
            return remembered_.pop_back();
        default:
            break;
    }

    const uint64_t number = in.unsigned_leb();
    switch (opcode) {
        case DW_CFA_GNU_args_size:
            return;
        case DW_CFA_def_cfa:
        case DW_CFA_def_cfa_sf:
            state_.cfa_offset =
                opcode == DW_CFA_def_cfa ? in.unsigned_leb() : in.signed_leb() * data_factor_;
            [[fallthrough]];
        case DW_CFA_def_cfa_register:
            state_.cfa_register = number;
            state_.cfa_expression = {};
            return;
        case DW_CFA_offset_extended:
            return set(number, {Register::kAtCfa, in.unsigned_leb() * data_factor_});
        case DW_CFA_offset_extended_sf:
            return set(number, {Register::kAtCfa, in.signed_leb() * data_factor_});
        case DW_CFA_restore_extended:
            return restore(number);
        case DW_CFA_undefined:
            return set(number, {Register::kUndefined});
        case DW_CFA_same_value:
            return set(number, {Register::kUnchanged});
        case DW_CFA_register:
        case DW_CFA_val_offset:
        case DW_CFA_val_offset_sf:
            return set(number, {Register::kElsewhere, in.unsigned_leb()});
        case DW_CFA_expression:
        case DW_CFA_val_expression: {
            constexpr char kFramePointerItself[] = {DW_OP_breg0 + kFramePointer, 0};
            const bool there =
                in.bytes(in.unsigned_leb()) == std::string_view(kFramePointerItself, 2) &&
                opcode == DW_CFA_expression;
            return set(number, {there ? Register::kAtFramePointer : Register::kElsewhere});
        }
        default:
            return in.fail();
    }
}

abi::unwind_rule CallFrame::rule() const {
    const auto& [cfa_register, cfa_offset, expression, frame_pointer, return_address] = state_;
    if (lost_) return {};
    if (return_address.place == Register::kUndefined) return {.kind = abi::UNWIND_OUTERMOST};
    if (kHasLinkRegister) return rule_with_link_register();
    if (return_address.place != Register::kAtCfa || in_words<int8_t>(return_address.offset) != -1)
        return {};

    abi::unwind_rule rule = !expression.empty()             ? expression_rule(expression)
                            : cfa_register == kStackPointer ? rule_with(abi::UNWIND_SP, cfa_offset)
                            : cfa_register == kFramePointer ? rule_with(abi::UNWIND_FP, cfa_offset)
                                                            : abi::unwind_rule{};
    if (rule.kind == abi::UNWIND_UNKNOWN) return rule;
    if (rule.kind == abi::UNWIND_AT_FP)
        return frame_pointer.place == Register::kAtFramePointer ? rule : abi::unwind_rule{};
    const int8_t saved = frame_pointer.place == Register::kAtCfa
                             ? in_words<int8_t>(frame_pointer.offset).value_or(0)
                             : int8_t{0};
    rule.fp = static_cast<int8_t>(frame_pointer.place == Register::kUnchanged ? abi::FP_UNCHANGED
                                  : saved < 0                                 ? int{saved}
                                                                              : abi::FP_LOST);
    return rule;
}

abi::unwind_rule CallFrame::rule_with_link_register() const {
    const auto& [cfa_register, cfa_offset, expression, frame_pointer, return_address] = state_;
    if (!expression.empty() || (cfa_register != kStackPointer && cfa_register != kFramePointer))
        return {};
    abi::unwind_rule rule =
        rule_with(cfa_register == kStackPointer ? abi::UNWIND_SP : abi::UNWIND_FP, cfa_offset);
    if (return_address.place == Register::kUnchanged) {
        rule.return_at = abi::RETURN_IN_REGISTER;
        return rule;
    }
    if (return_address.place != Register::kAtCfa) return {};

    const bool paired = frame_pointer.place == Register::kAtCfa &&
                        frame_pointer.offset + kWord == return_address.offset;
    rule.return_at = paired                                        ? abi::RETURN_ABOVE_FP
                     : frame_pointer.place == Register::kUnchanged ? abi::RETURN_IN_SLOT
                                                                   : abi::RETURN_IN_SLOT_FP_LOST;
    // GCC saves them at the bottom of a frame, and clang at its top.
    const uint64_t slot = (paired ? frame_pointer : return_address).offset;
    rule.from_base = !in_words<int8_t>(slot);
    const auto words = in_words<int8_t>(rule.from_base ? slot + cfa_offset : slot);
    if (!words) return {};
    rule.fp = *words;
    return rule;
}

}  // namespace iolens
