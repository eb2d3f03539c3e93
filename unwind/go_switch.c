/* The code that this follows is in Go's runtime/asm_amd64.s and sys_linux_amd64.s. */
#include "unwind/go_switch.h"

#include "base/array.h"

/* asmcgocall keeps these in its frame on the system stack: at sp from Go 1.21 on, and further up
 * before. It leaves no g there if it was called on that stack. */
struct call_into_c {
    uint64_t used_stack, g;
};

static const uint64_t call_offsets[] = {0, 40};

static struct call_into_c read_call(const struct snapshot *snapshot, uint64_t address)
{
    struct call_into_c call = {0};
    snapshot_read(snapshot, address, &call, sizeof call);
    return call;
}

static bool is_goroutine_in_c(uint64_t sp, const struct snapshot *snapshot)
{
    const struct snapshot_goroutine *goroutine = &snapshot->goroutine;
    for (size_t i = 0; i < COUNT_OF(call_offsets); i++) {
        struct call_into_c call = read_call(snapshot, sp + call_offsets[i]);
        if (call.g == goroutine->address &&
            call.used_stack == goroutine->stack_high - goroutine->saved_sp)
            return true;
    }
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
    return (struct go_switch){
        depth,
        {registers_has(registers, REGISTER_GO_G) ? registers->values[REGISTER_GO_G] : 0,
         read_call(snapshot, sp + call_offsets[0]).g, read_call(snapshot, sp + call_offsets[1]).g}};
}
