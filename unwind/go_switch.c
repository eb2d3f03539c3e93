/* The code that this follows is in Go's runtime/asm_*.s and sys_linux_*.s. */
#include "unwind/go_switch.h"

#include "arch/runtimes.h"
#include "base/array.h"

static uint64_t word_or_zero(const struct snapshot *snapshot, uint64_t address)
{
    uint64_t word = 0;
    snapshot_read(snapshot, address, &word, sizeof word);
    return word;
}

static bool is_goroutine_in_c(uint64_t sp, const struct snapshot *snapshot)
{
    const struct snapshot_goroutine *goroutine = &snapshot->goroutine;
    for (size_t i = 0; i < COUNT_OF(go_calls_into_c); i++)
        if (word_or_zero(snapshot, sp + go_calls_into_c[i].g_at) == goroutine->address &&
            word_or_zero(snapshot, sp + go_calls_into_c[i].used_stack_at) ==
                goroutine->stack_high - goroutine->saved_sp)
            return true;
    return false;
}

uint64_t go_switch_find_cfa(const struct unwind_rule *rule, const struct registers *registers,
                            bool interrupted, const struct snapshot *snapshot)
{
    enum switch_kind kind = unwind_rule_switch_kind(rule);
    uint64_t sp = 0;
    if (kind == SWITCH_KEEPS_SP && registers_has(registers, REGISTER_GO_KEPT_SP))
        sp = registers->values[REGISTER_GO_KEPT_SP];
    /* The other two have surely switched only while they are in a call. */
    if (!interrupted &&
        (kind == SWITCH_SYSTEM_STACK ||
         (kind == SWITCH_INTO_C && is_goroutine_in_c(registers->values[REGISTER_SP], snapshot))))
        sp = snapshot->goroutine.saved_sp;
    return sp ? sp + (uint64_t)rule->cfa_offset : 0;
}

struct go_switch go_switch_describe(size_t depth, const struct registers *registers,
                                    const struct snapshot *snapshot)
{
    uint64_t sp = registers->values[REGISTER_SP];
    struct go_switch met = {
        depth, {registers_has(registers, REGISTER_GO_G) ? registers->values[REGISTER_GO_G] : 0}};
    for (size_t i = 0; i < COUNT_OF(go_calls_into_c); i++)
        met.likely_gs[i + 1] = word_or_zero(snapshot, sp + go_calls_into_c[i].g_at);
    return met;
}
