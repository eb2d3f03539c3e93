#include "unwind/rule.h"

#include <stdlib.h>

#include "arch/machine.h"
#include "base/memory.h"

void unwind_rule_clear(struct unwind_rule *rule)
{
    if (rule->kind == RULE_ROW)
        free(rule->row);
    *rule = (struct unwind_rule){.kind = RULE_NONE};
}

bool unwind_rule_set_slot(struct unwind_rule *rule, unsigned number, int64_t distance)
{
    register_slot words = (register_slot)(distance / WORD_SIZE);
    for (size_t i = 0; i < PRESERVED_REGISTER_COUNT; i++)
        if (preserved_registers[i] == number)
            rule->slots[i] = words;
    return distance > CALL_PUSH_SIZE && distance == (int64_t)words * WORD_SIZE;
}

uint64_t unwind_rule_slot(const struct unwind_rule *rule, unsigned number)
{
    for (size_t i = 0; i < PRESERVED_REGISTER_COUNT; i++)
        if (preserved_registers[i] == number)
            return (uint64_t)rule->slots[i] * WORD_SIZE;
    return 0;
}

struct unwind_rule unwind_rule_for_signal_frame(void)
{
    struct cfi_row *row = NEW(struct cfi_row);
    row->is_signal_frame = true;
    row->cfa = (struct cfi_value){CFI_FROM_REGISTER, .number = REGISTER_SP};
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        row->registers[number] =
            (struct cfi_value){CFI_AT_CFA, .offset = machine_signal_frame_offset(number)};
    return (struct unwind_rule){RULE_ROW, .row = row};
}

struct unwind_rule unwind_rule_for_frame_pointer(int64_t offset)
{
    struct unwind_rule rule = {RULE_COMPACT, REGISTER_FP,
                               .cfa_offset = offset + WORD_SIZE + WORD_SIZE};
    unwind_rule_set_slot(&rule, REGISTER_FP, WORD_SIZE + WORD_SIZE);
    unwind_rule_set_slot(&rule, REGISTER_LINK, WORD_SIZE);
    return rule;
}
