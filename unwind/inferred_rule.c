#include "unwind/inferred_rule.h"

#include "base/array.h"
#include "base/scope.h"
#include "symbolize/code_reader.h"
#include "symbolize/code_shape.h"

enum {
    STEP_LIMIT = 8192,          /* instructions in one search */
    FORK_LIMIT = 512,           /* places where its paths start */
    ENTRY_DISTANCE = 128 << 10, /* how far away a reference to a function is looked for */
    RESOLVER_ARGUMENTS = 16,    /* bytes that a lazy PLT stub pushes */
};

/* Offsets count from sp at the start of the search. */
struct path {
    uint64_t pc;
    int64_t sp, fp;
    int64_t highest_sp; /* slots below it may have been rewritten by the path */
    bool sp_is_lost, has_fp;
    bool link_is_lost;        /* a call has overwritten the link register */
    unsigned call_alignments; /* a bit for sp modulo CALL_ALIGNMENT at each call */
    uint64_t saved, restored;
    int64_t saved_at[REGISTER_COUNT], restored_from[REGISTER_COUNT];
};

enum outcome { CONTINUES, DEAD_END, ARRIVED, USES_FRAME_POINTER };

struct goal {
    uint64_t pc;          /* 0 for the function's end */
    bool any_jump_leaves; /* a jump through a register counts as a tail call, not as a switch */
};

struct search {
    struct code_reader code;
    struct goal goal;
    struct path *paths; /* array; the last is next */
    uint64_t *forks;    /* array */
    size_t steps;
};

/* A call may never return, so paths through one wait until the others are done. */
static void fork_at(struct search *search, struct path path, uint64_t pc, bool after_call)
{
    array_each(seen, search->forks)
        if (*seen == pc)
            return;
    if (arrlenu(search->forks) == FORK_LIMIT)
        return;
    arrput(search->forks, pc);
    path.pc = pc;
    arrput(search->paths, path);
    if (after_call) {
        memmove(search->paths + 1, search->paths, (arrlenu(search->paths) - 1) * sizeof path);
        search->paths[0] = path;
    }
}

static unsigned alignment_bit(int64_t sp)
{
    return 1U << (uint64_t)sp % CALL_ALIGNMENT;
}

static void note_spill(struct path *path, struct register_spill spill)
{
    uint64_t bit = REGISTER_BIT(spill.number);
    int64_t slot = path->sp + spill.offset;
    if (spill.number == REGISTER_LINK && spill.direction != SPILL_NONE) {
        /* What saves it after a call is the next function. */
        path->sp_is_lost |= spill.direction == SPILL_SAVE && path->link_is_lost;
        path->link_is_lost = false;
    }
    if (path->sp_is_lost)
        return;
    if (spill.direction == SPILL_SAVE && !(path->saved & bit)) {
        path->saved |= bit;
        path->saved_at[spill.number] = slot;
    } else if (spill.direction == SPILL_RESTORE && slot >= path->highest_sp) {
        bool saved_on_the_way = (path->saved & bit) && path->saved_at[spill.number] == slot;
        path->restored = saved_on_the_way ? path->restored & ~bit : path->restored | bit;
        path->restored_from[spill.number] = slot;
    }
}

/* False if sp comes from a frame pointer that was set before the path began. */
static bool move_sp(struct path *path, struct instruction instruction)
{
    bool pops_fp = instruction.kind == INSTRUCTION_LEAVE_FRAME;
    bool is_leave = pops_fp && instruction.spill.direction == SPILL_NONE;
    struct register_spill spill = instruction.spill;
    note_spill(path, spill);
    if (spill.is_pair)
        note_spill(path, (struct register_spill){spill.direction, spill.second,
                                                 .offset = spill.offset + WORD_SIZE});
    if (is_leave || instruction.kind == INSTRUCTION_SP_FROM_FP) {
        if (!path->has_fp)
            return false;
        path->sp = path->fp + instruction.operand;
        path->sp_is_lost = false;
    }
    if (pops_fp) {
        path->sp += WORD_SIZE;
        path->has_fp = false;
    } else if (instruction.kind == INSTRUCTION_MOVE_SP) {
        path->sp += instruction.operand;
    } else if (instruction.kind == INSTRUCTION_ENTER_FRAME) {
        path->fp = path->sp + instruction.operand;
        path->has_fp = !path->sp_is_lost;
    }
    path->sp_is_lost |=
        instruction.kind == INSTRUCTION_ALIGN_SP || instruction.kind == INSTRUCTION_COMPUTE_SP;
    if (!path->sp_is_lost && path->sp > path->highest_sp)
        path->highest_sp = path->sp;
    return true;
}

/* A path may have run past a call that never returns, into the next function. Such a path is
 * dropped if sp would have been misaligned at one of its calls. */
static enum outcome leave_function(const struct search *search, const struct path *path)
{
    bool consistent = !path->sp_is_lost && !path->link_is_lost && path->sp >= path->highest_sp &&
                      !(path->call_alignments & ~alignment_bit(path->sp + CALL_PUSH_SIZE));
    return consistent && !search->goal.pc ? ARRIVED : DEAD_END;
}

/* Padding or a landing pad, and then a push, are the next function: the call before them never
 * returns. */
static bool starts_next_function(struct search *search, uint64_t pc)
{
    uint64_t start = pc;
    struct instruction next = code_reader_at(&search->code, pc);
    for (; next.is_padding && pc - start < CALL_ALIGNMENT; next = code_reader_at(&search->code, pc))
        pc += next.length;
    if (next.is_landing_pad)
        next = code_reader_at(&search->code, pc += next.length);
    return pc != start && next.kind == INSTRUCTION_MOVE_SP && next.operand < 0;
}

static enum outcome advance(struct search *search, struct path *path)
{
    if (search->goal.pc && path->pc == search->goal.pc)
        return path->sp_is_lost ? USES_FRAME_POINTER : ARRIVED;
    struct instruction instruction = code_reader_next(&search->code, &path->pc);
    if (instruction.length == 0 || search->steps++ >= STEP_LIMIT)
        return DEAD_END;
    uint64_t target = path->pc + (uint64_t)instruction.operand;
    switch (instruction.kind) {
    case INSTRUCTION_CALL:
    case INSTRUCTION_INDIRECT_CALL:
        path->call_alignments |= path->sp_is_lost ? 0 : alignment_bit(path->sp);
        path->link_is_lost = HAS_LINK_REGISTER;
        if (path->pc == search->goal.pc || !starts_next_function(search, path->pc))
            fork_at(search, *path, path->pc, true);
        return DEAD_END;
    case INSTRUCTION_BRANCH:
        fork_at(search, *path, target, false);
        return CONTINUES;
    case INSTRUCTION_JUMP:
        fork_at(search, *path, target, false);
        return DEAD_END;
    case INSTRUCTION_INDIRECT_JUMP:
        if (code_reader_at(&search->code, path->pc - instruction.length - RESOLVER_PUSH_DISTANCE)
                .may_push_for_resolver)
            path->sp += RESOLVER_ARGUMENTS;
        if (!instruction.leaves_function && !search->goal.any_jump_leaves)
            return DEAD_END;
        return leave_function(search, path);
    case INSTRUCTION_RETURN:
        return instruction.operand == 0 ? leave_function(search, path) : DEAD_END;
    case INSTRUCTION_TRAP:
        return DEAD_END;
    default:
        return move_sp(path, instruction) ? CONTINUES : USES_FRAME_POINTER;
    }
}

/* Follows `path` and its forks, and leaves it as the one that decided the outcome. */
static enum outcome explore(const struct module *module, struct goal goal, struct path *path)
{
    struct search search = {.code.module = module, .goal = goal};
    enum outcome outcome = DEAD_END;
    arrput(search.paths, *path);
    while (outcome == DEAD_END && arrlenu(search.paths)) {
        *path = arrpop(search.paths);
        do
            outcome = advance(&search, path);
        while (outcome == CONTINUES);
    }
    arrfree(search.paths);
    arrfree(search.forks);
    return outcome;
}

static struct unwind_rule make_rule(int64_t sp, int64_t entry_sp, uint64_t on_stack,
                                    const int64_t slots[REGISTER_COUNT])
{
    int64_t cfa = entry_sp + CALL_PUSH_SIZE;
    struct unwind_rule rule = {RULE_COMPACT, REGISTER_SP, .cfa_offset = cfa - sp};
    for (size_t i = 0; i < PRESERVED_REGISTER_COUNT; i++) {
        unsigned number = preserved_registers[i];
        if ((on_stack & REGISTER_BIT(number)) && slots[number] >= sp &&
            !unwind_rule_set_slot(&rule, number, cfa - slots[number]))
            return (struct unwind_rule){.kind = RULE_NONE};
    }
    return rule;
}

/* The nearest address at or below `pc` that nearby code calls or takes the address of; else 0. */
static uint64_t find_entry(const struct module *module, uint64_t pc)
{
    uint64_t first = module_code(module).start.value, entry = 0;
    if (pc > first && pc - first > ENTRY_DISTANCE)
        first = pc - ENTRY_DISTANCE;
    size_t wanted = (size_t)2 * ENTRY_DISTANCE;
    SCOPED(pointer_free) unsigned char *code = memory_allocate(wanted, 1);
    size_t size = module_read(module, (struct file_address){first}, code, wanted);
    for (size_t offset = 0; offset < size; offset++) {
        uint64_t target;
        if (instruction_refers_to_code(code + offset, size - offset, first + offset, &target) &&
            target >= first && target <= pc && target > entry)
            entry = target;
    }
    return entry;
}

/* A function that only distant code refers to may still start with an aligned landing pad, above
 * `entry`. Places within functions have those too, but no frame is built after them. */
static struct unwind_rule rule_from_landing_pad(const struct module *module, uint64_t entry,
                                                uint64_t pc)
{
    enum { FARTHEST_PAD = 2048 };
    struct code_reader code = {.module = module};
    struct path path = {.pc = (pc - 1) - (pc - 1) % CALL_ALIGNMENT};
    for (; path.pc > entry && pc - path.pc < FARTHEST_PAD; path.pc -= CALL_ALIGNMENT) {
        if (!code_reader_at(&code, path.pc).is_landing_pad)
            continue;
        if (explore(module, (struct goal){.pc = pc}, &path) == ARRIVED && path.sp < 0)
            return make_rule(path.sp, 0, path.saved, path.saved_at);
        break;
    }
    return (struct unwind_rule){.kind = RULE_NONE};
}

/* A switch between fibers saves registers, sets sp, and restores them from a frame of the same
 * shape. So the new sp can be ignored. It may end by popping its return address into a register.
 * This follows one from `start`, and gives the rule at `pc`, if the way leads through that. */
static struct unwind_rule follow_context_switch(struct code_reader *code, uint64_t start,
                                                uint64_t pc)
{
    enum { LONGEST_SWITCH = 64 }; /* instructions */
    struct path path = {.pc = start};
    bool has_switched = false, has_passed = false;
    int64_t sp_at_pc = 0;
    for (int step = 0; step < LONGEST_SWITCH; step++) {
        has_passed |= path.pc == pc;
        sp_at_pc = path.pc == pc ? path.sp : sp_at_pc;
        struct instruction next = code_reader_next(code, &path.pc);
        unsigned target = next.spill.number;
        bool pops_and_jumps = next.jumps_by_register && path.restored >> target & 1 &&
                              path.restored_from[target] == path.sp - WORD_SIZE;
        if (has_switched && has_passed && (pops_and_jumps || next.kind == INSTRUCTION_RETURN))
            return make_rule(sp_at_pc, path.sp - (pops_and_jumps ? WORD_SIZE : 0), path.restored,
                             path.restored_from);
        if (!instruction_falls_through(next) || instruction_calls(next) || instruction_jumps(next))
            break;
        has_switched |= next.kind == INSTRUCTION_COMPUTE_SP;
        if (next.kind != INSTRUCTION_COMPUTE_SP && (!move_sp(&path, next) || path.sp_is_lost))
            break;
    }
    return (struct unwind_rule){.kind = RULE_NONE};
}

/* The instruction that sets sp may lie ahead, or a little way back. */
static struct unwind_rule rule_in_context_switch(const struct module *module, uint64_t pc)
{
    enum { FARTHEST_BACK = 96 };
    struct code_reader code = {.module = module};
    struct unwind_rule rule = follow_context_switch(&code, pc, pc);
    for (uint64_t start = pc - FARTHEST_BACK; !rule.kind && start != pc;
         start += SHORTEST_INSTRUCTION)
        if (code_reader_at(&code, start).kind == INSTRUCTION_COMPUTE_SP)
            rule = follow_context_switch(&code, start, pc);
    return rule;
}

struct unwind_rule inferred_rule_from_entry(const struct module *module, struct file_address entry,
                                            struct file_address pc)
{
    struct path path = {.pc = entry.value};
    if (explore(module, (struct goal){.pc = pc.value}, &path) == DEAD_END || path.pc != pc.value ||
        (path.sp_is_lost ? !path.has_fp : path.sp > 0))
        return (struct unwind_rule){.kind = RULE_NONE};
    struct unwind_rule rule =
        make_rule(path.sp_is_lost ? path.fp : path.sp, 0, path.saved, path.saved_at);
    rule.cfa_register = path.sp_is_lost ? REGISTER_FP : REGISTER_SP;
    return rule;
}

/* Tries a path on to a return; then a switch of fibers; then, for a function that never returns,
 * one from its start; then one on to a jump through a register, taken as a tail call. */
struct unwind_rule inferred_rule_in_module(const struct module *module, struct file_address pc,
                                           bool after_call)
{
    const struct path from_here = {.pc = pc.value,
                                   .link_is_lost = HAS_LINK_REGISTER && after_call,
                                   .call_alignments = after_call ? alignment_bit(0) : 0};
    struct path path = from_here;
    enum outcome outcome = explore(module, (struct goal){0}, &path);
    struct unwind_rule in_switch = {.kind = RULE_NONE};
    if (outcome == DEAD_END && !after_call)
        in_switch = rule_in_context_switch(module, pc.value);
    if (in_switch.kind)
        return in_switch;
    if (outcome == DEAD_END) {
        path = (struct path){.pc = find_entry(module, pc.value - after_call)};
        struct unwind_rule from_pad = rule_from_landing_pad(module, path.pc, pc.value);
        if (from_pad.kind)
            return from_pad;
        outcome = path.pc ? explore(module, (struct goal){.pc = pc.value}, &path) : DEAD_END;
        if (outcome == ARRIVED && path.sp <= 0)
            return make_rule(path.sp, 0, path.saved, path.saved_at);
        if (outcome != DEAD_END)
            return (struct unwind_rule){.kind = RULE_NONE};
        path = from_here;
        outcome = explore(module, (struct goal){.any_jump_leaves = true}, &path);
    }
    return outcome == ARRIVED ? make_rule(0, path.sp, path.restored, path.restored_from)
                              : (struct unwind_rule){.kind = RULE_NONE};
}

uint64_t inferred_rule_trampoline_size(const struct module *module,
                                       struct file_address return_address)
{
    enum { LONGEST_TRAMPOLINE = 32 }; /* instructions */
    struct preceding_calls calls;
    if (!code_shape_preceding_calls(module, return_address, &calls) || !calls.direct)
        return 0;
    struct code_reader code = {.module = module};
    struct path path = {.pc = return_address.value + (uint64_t)calls.distance};
    for (int step = 0; step < LONGEST_TRAMPOLINE; step++) {
        struct instruction next = code_reader_next(&code, &path.pc);
        if (next.jumps_by_register)
            return path.sp < 0 && !path.sp_is_lost ? (uint64_t)-path.sp : 0;
        if (!instruction_falls_through(next) || instruction_calls(next) ||
            instruction_jumps(next) || !move_sp(&path, next))
            break;
    }
    return 0;
}

/* HotSpot may reserve a frame first, then copy sp to fp and add a constant. Gives that constant if
 * the addition is at `pc`; else 0. */
static int64_t added_to_fp(struct code_reader *code, uint64_t pc)
{
    struct instruction instruction = code_reader_at(code, pc);
    return instruction.kind == INSTRUCTION_MOVE_FP ? instruction.operand : 0;
}

/* A slot below the path's highest sp does not hold the return address yet. */
static struct unwind_rule rule_without_frame(const struct path *path, int64_t return_slot)
{
    return (struct unwind_rule){return_slot >= path->highest_sp ? RULE_COMPACT : RULE_NONE,
                                REGISTER_SP, .cfa_offset = return_slot + WORD_SIZE};
}

/* With a link register, for a path that ends at `last`, which sets fp or returns. */
static struct unwind_rule rule_by_link(const struct path *path, struct instruction last)
{
    if (last.kind == INSTRUCTION_RETURN)
        return make_rule(0, path->sp, path->restored, path->restored_from);
    if (path->saved & REGISTER_BIT(REGISTER_LINK))
        return make_rule(0, 0, 0, path->saved_at);
    struct unwind_rule rule = unwind_rule_for_frame_pointer(path->sp + last.operand);
    rule.cfa_register = REGISTER_SP;
    return rule;
}

/* All paths agree on whether the frame is set up, so one is enough: no branch is taken. */
struct unwind_rule inferred_rule_with_frame_pointer(const unsigned char *bytes, size_t size)
{
    struct code_reader code = {.bytes = bytes, .size = size};
    if (added_to_fp(&code, 0) > 0)
        return unwind_rule_for_frame_pointer(added_to_fp(&code, 0));
    for (struct path path = {0};;) {
        struct instruction instruction = code_reader_next(&code, &path.pc);
        enum instruction_kind kind = instruction.kind;
        if (HAS_LINK_REGISTER && (kind == INSTRUCTION_ENTER_FRAME || kind == INSTRUCTION_RETURN))
            return rule_by_link(&path, instruction);
        if (kind == INSTRUCTION_ENTER_FRAME)
            return rule_without_frame(&path, path.sp + added_to_fp(&code, path.pc) + WORD_SIZE);
        if (kind == INSTRUCTION_RETURN)
            return rule_without_frame(&path, path.sp);
        if (instruction.length && (kind == INSTRUCTION_MOVE_SP || kind == INSTRUCTION_OTHER))
            move_sp(&path, instruction);
        else if (kind == INSTRUCTION_JUMP && instruction.operand >= 0)
            path.pc += (uint64_t)instruction.operand;
        else if (instruction.length == 0 ||
                 (kind != INSTRUCTION_BRANCH && kind != INSTRUCTION_MOVE_FP))
            return unwind_rule_for_frame_pointer(0);
    }
}
