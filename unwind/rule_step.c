#include "unwind/rule_step.h"

#include "unwind/expression.h"

/* A caller that lies this far below sp is on another stack. Nearer, the rule is wrong. */
enum { OTHER_STACK_DISTANCE = 4096, MOST_DESCENTS = 256 };
enum { LARGEST_FRAME = 16 << 20 };

/* An epilogue's rules still name the slots that it has popped. Those lie below sp, which a perf
 * event does not copy, and their registers are back in place. */
static bool was_popped(const struct walker *walker, uint64_t slot)
{
    return walker->interrupted && slot < walker->registers.values[REGISTER_SP];
}

/* OpenSSL's AES-GCM keeps its CFA in a scratch register across a call. The callee must then leave
 * that register alone, so the leaf's value is the caller's too. */
static bool inherit_from_leaf(struct walker *walker, unsigned number)
{
    const struct registers *leaf = &walker->snapshot->registers;
    if (walker->depth != 2 || register_is_preserved(number) || !registers_has(leaf, number))
        return false;
    registers_set(&walker->registers, number, leaf->values[number]);
    return true;
}

/* Only for a rule that does not count from sp. */
static bool descends_to_other_stack(struct walker *walker, uint64_t to)
{
    uint64_t from = walker->registers.values[REGISTER_SP];
    return to < from && from - to >= OTHER_STACK_DISTANCE && to >= OTHER_STACK_DISTANCE &&
           walker->descents++ < MOST_DESCENTS;
}

enum walk_end rule_step_compact(struct walker *walker, const struct unwind_rule *rule)
{
    struct registers *registers = &walker->registers;
    if (!registers_has(registers, rule->cfa_register) &&
        !inherit_from_leaf(walker, rule->cfa_register))
        return WALK_UNKNOWN_REGISTER;
    walker->lacks_link = HAS_LINK_REGISTER && !registers_has(registers, REGISTER_LINK) &&
                         !unwind_rule_slot(rule, REGISTER_LINK);
    if (walker->lacks_link)
        return WALK_UNKNOWN_REGISTER;
    uint64_t cfa = registers->values[rule->cfa_register] + (uint64_t)rule->cfa_offset;
    if (HAS_LINK_REGISTER && walker->sp_is_least && rule->cfa_register == REGISTER_SP) {
        if (!unwind_rule_slot(rule, REGISTER_FP) || !registers_has(registers, REGISTER_FP))
            return WALK_NO_RULE;
        cfa = registers->values[REGISTER_FP] + unwind_rule_slot(rule, REGISTER_FP);
    }
    walker->may_have_left_stack =
        rule->cfa_register != REGISTER_SP &&
        (rule->cfa_register != REGISTER_FP || cfa - registers->values[REGISTER_SP] > LARGEST_FRAME);
    /* An interrupted function may have its return address in a register, or in the red zone. */
    if (cfa + walker->interrupted <= registers->values[REGISTER_SP] &&
        !(walker->may_have_left_stack && descends_to_other_stack(walker, cfa)))
        return WALK_BAD_FRAME;

    uint64_t known = registers->known & PRESERVED_REGISTER_MASK;
#pragma GCC unroll 16
    for (size_t i = 0; i < PRESERVED_REGISTER_COUNT; i++) {
        if (!rule->slots[i])
            continue;
        unsigned number = preserved_registers[i];
        uint64_t slot = cfa - (uint64_t)rule->slots[i] * WORD_SIZE;
        if (walker_read_word(walker, slot, &registers->values[number]))
            known |= REGISTER_BIT(number);
        else if (!was_popped(walker, slot))
            return WALK_UNREADABLE;
    }
    if (HAS_LINK_REGISTER)
        registers->values[REGISTER_PC] = plain_code_address(registers->values[REGISTER_LINK]);
    else if (!walker_read_word(walker, cfa - WORD_SIZE, &registers->values[REGISTER_PC]))
        return WALK_UNREADABLE;
    registers->values[REGISTER_SP] = cfa;
    registers->known = (known & ~REGISTER_BIT(REGISTER_LINK)) | REGISTER_BIT(REGISTER_SP) |
                       REGISTER_BIT(REGISTER_PC);
    walker->interrupted = walker->sp_is_least = false;
    return STEPPED;
}

static enum walk_end evaluate(struct walker *walker, const struct cfi_value *value,
                              const struct expression_frame *frame, uint64_t *result)
{
    switch (expression_evaluate(value->ops, value->op_count, frame, result)) {
    case EXPRESSION_OK:
        if (value->source == CFI_AT_EXPRESSION && !walker_read_word(walker, *result, result))
            return WALK_UNREADABLE;
        return STEPPED;
    case EXPRESSION_UNKNOWN_REGISTER:
        return WALK_UNKNOWN_REGISTER;
    case EXPRESSION_UNREADABLE:
        walker->missing_address = *result;
        return WALK_UNREADABLE;
    default:
        return WALK_BAD_FRAME;
    }
}

static enum walk_end add_to_register(const struct registers *registers, unsigned number,
                                     int64_t offset, uint64_t *result)
{
    if (!registers_has(registers, number))
        return WALK_UNKNOWN_REGISTER;
    *result = registers->values[number] + (uint64_t)offset;
    return STEPPED;
}

/* The caller's value of register `number`, or the CFA. */
static enum walk_end find_value(struct walker *walker, const struct cfi_value *value,
                                unsigned number, const struct expression_frame *frame,
                                uint64_t *result)
{
    switch (value->source) {
    case CFI_UNCHANGED:
        return add_to_register(frame->registers, number, 0, result);
    case CFI_FROM_REGISTER:
        return add_to_register(frame->registers, value->number, value->offset, result);
    case CFI_AT_CFA:
    case CFI_FROM_CFA:
        if (!frame->cfa)
            return WALK_BAD_FRAME;
        *result = *frame->cfa + (uint64_t)value->offset;
        if (value->source == CFI_AT_CFA && !walker_read_word(walker, *result, result))
            return WALK_UNREADABLE;
        return STEPPED;
    case CFI_AT_EXPRESSION:
    case CFI_FROM_EXPRESSION:
        return evaluate(walker, value, frame, result);
    default:
        return WALK_UNKNOWN_REGISTER;
    }
}

/* gcc leaves a realigned frame's rules, which count from fp, in force after the epilogue has
 * restored fp. They then point outside the frame, at registers that are already back in place. */
static bool is_already_restored(const struct cfi_row *row, unsigned number,
                                const struct expression_frame *frame)
{
    const struct cfi_value *value = &row->registers[number];
    uint64_t slot;
    return !row->is_signal_frame && register_is_preserved(number) &&
           value->source == CFI_AT_EXPRESSION &&
           expression_evaluate(value->ops, value->op_count, frame, &slot) == EXPRESSION_OK &&
           (slot >= *frame->cfa || slot + RED_ZONE_SIZE < frame->registers->values[REGISTER_SP]);
}

/* A signal may have come from any stack. An interrupted function may hold its return address in a
 * register and no stack at all, as vfork does; its caller is not interrupted, so that can't loop.
 */
static bool makes_progress(struct walker *walker, const struct cfi_row *row,
                           const struct registers *caller)
{
    uint64_t from = walker->registers.values[REGISTER_SP], to = caller->values[REGISTER_SP];
    if (row->is_signal_frame)
        return to != from;
    if (row->registers[REGISTER_PC].source == CFI_UNCHANGED)
        return false;
    return to > from || (to == from && walker->interrupted) ||
           (walker->may_have_left_stack && descends_to_other_stack(walker, to));
}

enum walk_end rule_step_row(struct walker *walker, const struct cfi_row *row, struct load_bias bias)
{
    struct expression_frame frame = {&walker->registers, walker->snapshot, bias, NULL};
    uint64_t cfa;
    if (walker->sp_is_least && row->cfa.number != REGISTER_FP)
        return WALK_NO_RULE;
    walker->may_have_left_stack = row->is_signal_frame || row->cfa.source != CFI_FROM_REGISTER ||
                                  row->cfa.number != REGISTER_SP;
    enum walk_end end = find_value(walker, &row->cfa, REGISTER_SP, &frame, &cfa);
    if (end != STEPPED)
        return end;
    frame.cfa = &cfa;

    /* Only sp and pc must be found: the others may never be needed. */
    struct registers caller = {0};
    for (unsigned number = 0; number < REGISTER_COUNT; number++) {
        uint64_t value;
        end = is_already_restored(row, number, &frame)
                  ? add_to_register(frame.registers, number, 0, &value)
                  : find_value(walker, &row->registers[number], number, &frame, &value);
        if (end == WALK_UNREADABLE && register_is_preserved(number) && !row->is_signal_frame &&
            was_popped(walker, walker->missing_address))
            end = add_to_register(frame.registers, number, 0, &value);
        if (end == STEPPED)
            registers_set(&caller, number, value);
        else if (number == REGISTER_SP || number == REGISTER_PC)
            return end;
    }
    if (!makes_progress(walker, row, &caller))
        return WALK_BAD_FRAME;
    caller.values[REGISTER_PC] = plain_code_address(caller.values[REGISTER_PC]);
    walker->registers = caller;
    walker->interrupted = row->is_signal_frame;
    walker->sp_is_least = false;
    return STEPPED;
}
