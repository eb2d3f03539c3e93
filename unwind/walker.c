#include "unwind/walker.h"

#include "arch/runtimes.h"
#include "unwind/go_switch.h"
#include "unwind/inferred_rule.h"
#include "unwind/rule_step.h"

/* In code with no CFI, a frame pointer further above sp than this is taken to be other data. */
enum { FRAME_POINTER_DISTANCE = 1 << 20 };

/* The clock may be read on the system stack, which is then the second. */
enum { MOST_SWITCHES = 2 };

/* GHC's code leaves sp in the frame of the trampoline that started it. That has 16 KiB of scratch
 * space, and saved registers above. The code pushes a few words only around a call. */
enum { TRAMPOLINE_SCRATCH = 16 << 10, TRAMPOLINE_SEARCH = 256, TRAMPOLINE_SLACK = 64 };

/* The last resort. Its rule is a guess, so the walker changes only if the result is plausible. */
static enum walk_end step_by_frame_pointer(struct walker *walker)
{
    const struct snapshot_range *code = &walker->snapshot->code;
    const uint64_t *values = walker->registers.values;
    struct unwind_rule rule = walker->interrupted && code->start == values[REGISTER_PC]
                                  ? inferred_rule_with_frame_pointer(code->bytes, code->size)
                                  : unwind_rule_for_frame_pointer(0);
    if (rule.kind == RULE_NONE)
        return WALK_NO_RULE;
    if (rule.cfa_register == REGISTER_FP && registers_has(&walker->registers, REGISTER_FP)) {
        uint64_t frame = values[REGISTER_FP] + (uint64_t)rule.cfa_offset - WORD_SIZE - WORD_SIZE;
        if (frame % WORD_SIZE != 0 || frame - values[REGISTER_SP] > FRAME_POINTER_DISTANCE)
            return WALK_NO_RULE;
    }
    struct walker trial = *walker;
    enum walk_end end = rule_step_compact(&trial, &rule);
    walker->missing_address = trial.missing_address;
    if (end != STEPPED)
        return end;
    uint64_t return_address = trial.registers.values[REGISTER_PC];
    if (!code_map_find(walker->code, return_address - 1)) {
        walker->met_unknown_code = return_address != 0;
        return WALK_NO_RULE;
    }
    /* The code may have saved the other registers anywhere. */
    trial.registers.known &=
        REGISTER_BIT(REGISTER_FP) | REGISTER_BIT(REGISTER_SP) | REGISTER_BIT(REGISTER_PC);
    /* Where no call pushes it, the return address may be anywhere in the frame. */
    trial.sp_is_least = HAS_LINK_REGISTER;
    *walker = trial;
    return STEPPED;
}

/* Entry code that only jumps, as musl's does, leaves no frame but clears these two. Overwritten
 * stacks look alike, so this counts only above code that has no CFI. */
static bool is_past_root(const struct walker *walker)
{
    const struct registers *registers = &walker->registers;
    return registers_has(registers, REGISTER_FP) && !registers->values[REGISTER_FP] &&
           !registers->values[REGISTER_PC] && HAS_LINK_REGISTER;
}

static bool is_return_address(const struct walker *walker, uint64_t address)
{
    const struct code_region *region = code_map_find(walker->code, address - 1);
    return region &&
           code_cache_precedes_return(walker->rules.cache, code_region_place(region, address - 1));
}

static enum walk_end step_by_runtime(struct walker *walker)
{
    struct frame_state frame = {walker->registers, walker->interrupted};
    enum walk_end end = walker->generated->step(walker->generated, walker->snapshot, &frame,
                                                &walker->missing_address);
    if (end == STEPPED) {
        walker->registers = frame.registers;
        walker->interrupted = false;
    }
    return end == WALK_NO_RULE ? step_by_frame_pointer(walker) : end;
}

/* The frame pointer comes second: in a function that has not set it, it would skip the caller. */
static enum walk_end step_without_cfi(struct walker *walker, const struct code_region *region)
{
    if (registers_has(&walker->registers, REGISTER_FP))
        walker->frames[walker->depth - 1].fp = walker->registers.values[REGISTER_FP];
    if (walker->generated && !module_is_readable(region->module))
        return step_by_runtime(walker);
    if (!walker->rules.cache)
        return step_by_frame_pointer(walker);
    struct unwind_rule rule = code_cache_inferred_rule(
        walker->rules.cache, code_region_place(region, walker->registers.values[REGISTER_PC]),
        !walker->interrupted);
    if (rule.kind == RULE_NONE)
        return step_by_frame_pointer(walker);
    struct walker trial = *walker;
    enum walk_end end = rule_step_compact(&trial, &rule);
    uint64_t caller = trial.registers.values[REGISTER_PC];
    if (end == STEPPED && is_past_root(&trial))
        return WALK_ROOT;
    if (end == STEPPED && !is_return_address(walker, caller)) {
        end = step_by_frame_pointer(walker);
        walker->met_unknown_code |= end != STEPPED && !code_map_find(walker->code, caller - 1);
        return end;
    }
    /* V8's builtins take back fp in ways that the rule does not show. */
    uint64_t *values = trial.registers.values;
    if (end == STEPPED && registers_has(&trial.registers, REGISTER_FP) &&
        values[REGISTER_FP] == values[REGISTER_SP] - WORD_SIZE - WORD_SIZE)
        walker_read_word(&trial, values[REGISTER_FP], &values[REGISTER_FP]);
    *walker = trial;
    return end;
}

static bool is_new_thread(const struct walker *walker)
{
    return registers_has(&walker->registers, REGISTER_RESULT) &&
           walker->registers.values[REGISTER_RESULT] == 0;
}

/* The stack is whole without the goroutine's frames, so they are added only if they are whole too.
 * Were a missing part reported, the sample would be retaken, and this work would be undercounted.
 */
static void follow_go_switch(struct walker *walker, const struct unwind_rule *rule)
{
    walker->go_switch = go_switch_describe(walker->depth, &walker->registers, walker->snapshot);
    uint64_t cfa =
        go_switch_find_cfa(rule, &walker->registers, walker->interrupted, walker->snapshot);
    struct walker trial = *walker;
    uint64_t return_address;
    if (!cfa || trial.switches++ == MOST_SWITCHES ||
        !walker_read_word(&trial, cfa - go_return_distance((uint64_t)rule->cfa_offset),
                          &return_address))
        return;
    trial.registers.known &= REGISTER_BIT(REGISTER_GO_G);
    registers_set(&trial.registers, REGISTER_SP, cfa);
    registers_set(&trial.registers, REGISTER_PC, return_address);
    trial.interrupted = false;
    if (walker_run(&trial) == WALK_ROOT)
        *walker = trial;
}

/* CFI that is exact only at calls, as OCaml's and some assembly's is, goes wrong in an epilogue. If
 * it leads outside all code, the instructions may know better. */
static enum walk_end step_from_interrupted(struct walker *walker, const struct code_region *region,
                                           const struct unwind_rule *rule)
{
    struct walker trial = *walker;
    enum walk_end end = rule_step_compact(walker, rule);
    if (end != STEPPED || !walker->rules.cache ||
        code_map_find(walker->code, walker->registers.values[REGISTER_PC] - 1))
        return end;
    struct unwind_rule inferred = code_cache_inferred_rule(
        trial.rules.cache, code_region_place(region, trial.registers.values[REGISTER_PC]), false);
    if (inferred.kind != RULE_NONE && rule_step_compact(&trial, &inferred) == STEPPED &&
        is_return_address(&trial, trial.registers.values[REGISTER_PC])) {
        *walker = trial;
        walker->met_unknown_code = true; /* since the maps may be to blame instead */
    }
    return STEPPED;
}

static enum walk_end step(struct walker *walker, const struct code_region *region, uint64_t address)
{
    const struct unwind_rule *rule =
        walker->rules.find(walker->rules.cache, code_region_place(region, address));
    switch (rule->kind) {
    case RULE_COMPACT:
        return walker->interrupted ? step_from_interrupted(walker, region, rule)
                                   : rule_step_compact(walker, rule);
    case RULE_ROW:
        return rule_step_row(walker, rule->row, region->bias);
    case RULE_ROOT:
        if (unwind_rule_switch_kind(rule) != SWITCH_NONE)
            follow_go_switch(walker, rule);
        return WALK_ROOT;
    case RULE_BEFORE_ROOT:
        walker->frames[walker->depth - 1].address++; /* so that it gets the root's name */
        return WALK_ROOT;
    case RULE_CLONE:
        return is_new_thread(walker) ? WALK_ROOT : rule_step_compact(walker, rule);
    default:
        return step_without_cfi(walker, region);
    }
}

/* Haskell's own frames are on a stack in the heap, and most of its code has no CFI. */
static enum walk_end step_out_of_trampoline(struct walker *walker, enum walk_end otherwise)
{
    uint64_t sp = walker->frames[walker->depth - 1].sp, address;
    for (uint64_t offset = TRAMPOLINE_SCRATCH;
         walker->rules.cache && offset < TRAMPOLINE_SCRATCH + TRAMPOLINE_SEARCH &&
         snapshot_read(walker->snapshot, sp + offset, &address, sizeof address);
         offset += WORD_SIZE) {
        const struct code_region *region = code_map_find(walker->code, address - 1);
        if (!region || !module_is_readable(region->module) ||
            offset + WORD_SIZE - CALL_PUSH_SIZE -
                    code_cache_trampoline_size(walker->rules.cache,
                                               code_region_place(region, address)) >
                TRAMPOLINE_SLACK)
            continue;
        walker->registers = (struct registers){0};
        registers_set(&walker->registers, REGISTER_SP, sp + offset + WORD_SIZE);
        registers_set(&walker->registers, REGISTER_PC, address);
        walker->interrupted = walker->met_unknown_code = walker->sp_is_least = false;
        return STEPPED;
    }
    return otherwise;
}

struct walker walker_start(struct code_map code, const struct snapshot *snapshot,
                           struct rule_source rules, struct walk_frame *frames)
{
    return (struct walker){
        code, snapshot, rules, frames, .registers = snapshot->registers, .interrupted = true};
}

enum walk_end walker_run(struct walker *walker)
{
    const struct registers *registers = &walker->registers;
    if (!registers_has(registers, REGISTER_PC) || !registers_has(registers, REGISTER_SP))
        return WALK_UNKNOWN_REGISTER;

    const struct code_region *region = NULL;
    enum walk_end end = STEPPED;
    while (end == STEPPED) {
        uint64_t address = registers->values[REGISTER_PC] - !walker->interrupted;
        if (!region || address < region->start || address >= region->end)
            region = code_map_find(walker->code, address);
        if (!region) {
            walker->met_unknown_code = registers->values[REGISTER_PC] != 0;
            return WALK_BAD_FRAME;
        }
        if (walker->depth == UNWIND_MAX_DEPTH)
            return WALK_TOO_DEEP;
        if (walker->states)
            walker->states[walker->depth] = (struct frame_state){*registers, walker->interrupted};
        walker->frames[walker->depth++] = (struct walk_frame){
            address, registers->values[REGISTER_SP], 0, (uint32_t)(region - walker->code.regions),
            .is_caller = !walker->interrupted};
        end = step(walker, region, address);
        if (end != STEPPED && end != WALK_ROOT)
            end = step_out_of_trampoline(walker, end);
    }
    return end;
}

enum walk_end walker_resume(struct walker *walker, unsigned number, uint64_t value)
{
    registers_set(&walker->registers, number, value);
    walker->lacks_link = false;
    walker->depth--;
    return walker_run(walker);
}

struct code_place walker_frame_place(const struct walker *walker, size_t index)
{
    const struct walk_frame *frame = &walker->frames[index];
    return code_region_place(&walker->code.regions[frame->region], frame->address);
}

bool walker_frames_are_linked(const struct walker *walker, size_t first, bool *crossed_signal)
{
    struct code_cache *cache = walker->rules.cache;
    for (size_t i = first; i < walker->depth; i++) {
        struct code_place callee = walker_frame_place(walker, i - 1);
        if (unwind_rule_is_signal_frame(code_cache_rule(cache, callee)))
            *crossed_signal = true;
        else if (code_cache_link(cache, walker_frame_place(walker, i), callee) == LINK_IMPOSSIBLE)
            return false;
    }
    return true;
}
