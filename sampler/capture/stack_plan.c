#include "sampler/capture/stack_plan.h"

#include <sys/param.h>

enum {
    FIRST_COPY_SIZE = 32 << 10,
    COPY_GROWTH = 8,
    OWN_STACK_SIZE = 8 << 20, /* further below the top, sp may well be on some coroutine's stack */
    TOP_MARGIN = 256,         /* the root frame's own words */
    SAME_TOP = 4096,          /* tops this close are one stack's */
    OTHER_STACK_MARGIN = 256, /* a rule may read the slots of a frame in any order */
};

static size_t copy_size_of(const struct stack_plan *plan)
{
    return plan->copy_size ? plan->copy_size : FIRST_COPY_SIZE;
}

static bool is_on_own_stack(const struct stack_plan *plan, uint64_t address)
{
    return !plan->switches_stacks && address < plan->top &&
           plan->top - address <= MAX(plan->copy_size, (size_t)OWN_STACK_SIZE);
}

/* A copy also ends at the first unmapped or guard page, so on an ordinary stack asking for
 * too much costs little. */
static size_t size_from(const struct stack_plan *plan, uint64_t address)
{
    return is_on_own_stack(plan, address) ? plan->top - address : copy_size_of(plan);
}

/* Copies from `address` upwards, and as much of the `margin` below it as is mapped. */
static size_t copy_range(struct remote remote, uint64_t address, size_t size, size_t margin,
                         struct snapshot *snapshot, unsigned char *buffer, size_t capacity)
{
    size_t got = remote_read(remote, address - margin, buffer, MIN(size + margin, capacity));
    if (got <= margin) {
        margin = 0;
        got = remote_read(remote, address, buffer, MIN(size, capacity));
    }
    snapshot->ranges[snapshot->range_count++] =
        (struct snapshot_range){address - margin, got, buffer};
    return got;
}

/* 0 if nothing more can be had. */
static uint64_t find_missing(struct stack_guide guide, struct snapshot *snapshot)
{
    struct code_map code;
    uint64_t address = 0;
    snapshot->has_all_stacks =
        address_space_peek_code(guide.space, &code) &&
        unwinder_find_missing(*guide.unwinder, code, snapshot, guide.is_in_handler, &address);
    return address;
}

static size_t copy_other_stacks(const struct stack_plan *plan, struct stack_guide guide,
                                struct remote remote, struct snapshot *snapshot,
                                unsigned char *buffer, size_t capacity)
{
    size_t used = 0;
    uint64_t address, word;
    while ((address = find_missing(guide, snapshot)) &&
           snapshot->range_count < SNAPSHOT_MAX_RANGES - 1) {
        /* One that goes on where the last ended is deep. */
        const struct snapshot_range *last = &snapshot->ranges[snapshot->range_count - 1];
        size_t size = is_on_own_stack(plan, address)           ? plan->top - address
                      : address - last->start < 2 * last->size ? COPY_GROWTH * last->size
                                                               : FIRST_COPY_SIZE;
        used += copy_range(remote, address, MIN(size, (size_t)STACK_COPY_LIMIT), OTHER_STACK_MARGIN,
                           snapshot, buffer + used, capacity - used);
        if (!snapshot_read(snapshot, address, &word, sizeof word))
            break;
    }
    return used;
}

size_t stack_plan_copy(const struct stack_plan *plan, struct stack_guide guide,
                       struct remote remote, struct snapshot *snapshot, unsigned char *buffer,
                       size_t capacity)
{
    uint64_t sp = snapshot->registers.values[REGISTER_SP];
    capacity = MIN(capacity, (size_t)STACK_COPY_LIMIT);
    snapshot->range_count = 0;
    size_t used =
        copy_range(remote, sp, size_from(plan, sp), RED_ZONE_SIZE, snapshot, buffer, capacity);
    snapshot->goroutine = (struct snapshot_goroutine){0};
    if (go_system_stack_holds(&plan->go, sp))
        used += go_system_stack_copy(&plan->go, remote, snapshot, buffer + used, capacity - used);
    snapshot->has_all_stacks = false;
    if (plan->has_other_stacks)
        used += copy_other_stacks(plan, guide, remote, snapshot, buffer + used, capacity - used);
    return used;
}

static void learn_top(struct stack_plan *plan, uint64_t top)
{
    if (plan->top && MAX(top, plan->top) - MIN(top, plan->top) > SAME_TOP)
        plan->switches_stacks = true;
    plan->top = plan->switches_stacks ? top : MAX(top, plan->top);
}

static bool learn_longer(struct stack_plan *plan, uint64_t start, uint64_t missing)
{
    size_t needed = missing - start;
    if (needed < size_from(plan, start) && !is_on_own_stack(plan, start))
        return false; /* we asked for it, so it is not mapped */
    if (is_on_own_stack(plan, start) && missing + sizeof(uint64_t) <= plan->top)
        return false;
    plan->top = 0;
    plan->copy_size = MIN(MAX(needed * COPY_GROWTH, copy_size_of(plan)), (size_t)STACK_COPY_LIMIT);
    return true;
}

bool stack_plan_learn(struct stack_plan *plan, const struct snapshot *snapshot,
                      const struct walk *walk)
{
    if (walk->depth == 0)
        return false;
    if (plan->is_go_news) {
        plan->is_go_news = false;
        return true;
    }
    uint64_t last_sp = walk->frames[walk_depth_before_switch(walk) - 1].sp,
             missing = walk->missing_address;
    if (walk->end == WALK_ROOT)
        learn_top(plan, last_sp + TOP_MARGIN);
    if (walk->end != WALK_UNREADABLE)
        return false;

    /* A frame that starts in what was copied mostly ends further up the same stack. */
    const struct snapshot_range *first = &snapshot->ranges[0];
    uint64_t sp = snapshot->registers.values[REGISTER_SP];
    bool is_near = missing - last_sp < FIRST_COPY_SIZE;
    if (last_sp - first->start <= first->size && missing > sp && missing - sp < STACK_COPY_LIMIT &&
        (is_near || !walk->has_left_stack))
        return learn_longer(plan, sp, missing + sizeof(uint64_t));
    /* Else the walk left for another stack, as it does out of a handler on a sigaltstack. */
    plan->has_other_stacks = true;
    return !snapshot->has_all_stacks;
}
