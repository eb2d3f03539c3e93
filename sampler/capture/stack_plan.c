#include "sampler/capture/stack_plan.h"

#include <sys/param.h>

enum {
    FIRST_COPY_SIZE = 32 << 10,
    COPY_GROWTH = 8,
    OWN_STACK_SIZE = 8 << 20, /* further below the top, sp may well be on some coroutine's stack */
    TOP_MARGIN = 256,         /* the root frame's own words */
    SAME_TOP = 4096,          /* tops this close are one stack's */
    SECOND_STACK_MARGIN = 16 << 10, /* the next signal may interrupt a deeper call */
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
static size_t copy_range(const struct stack_plan *plan, struct remote remote, uint64_t address,
                         size_t margin, struct snapshot *snapshot, unsigned char *buffer,
                         size_t capacity)
{
    size_t size = size_from(plan, address);
    size_t got = remote_read(remote, address - margin, buffer, MIN(size + margin, capacity));
    if (got <= margin) {
        margin = 0;
        got = remote_read(remote, address, buffer, MIN(size, capacity));
    }
    snapshot->ranges[snapshot->range_count++] =
        (struct snapshot_range){address - margin, got, buffer};
    return got;
}

size_t stack_plan_copy(const struct stack_plan *plan, struct remote remote,
                       struct snapshot *snapshot, unsigned char *buffer, size_t capacity)
{
    uint64_t sp = snapshot->registers.values[REGISTER_SP];
    snapshot->range_count = 0;
    size_t used = copy_range(plan, remote, sp, RED_ZONE_SIZE, snapshot, buffer, capacity);
    bool reached_top = is_on_own_stack(plan, sp) && snapshot->ranges[0].start + used >= plan->top;
    if (plan->second_stack && !reached_top)
        used += copy_range(plan, remote, plan->second_stack, SECOND_STACK_MARGIN, snapshot,
                           buffer + used, capacity - used);
    snapshot->goroutine = (struct snapshot_goroutine){0};
    if (go_system_stack_holds(&plan->go, sp))
        used += go_system_stack_copy(&plan->go, remote, snapshot, buffer + used, capacity - used);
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

    /* A frame that starts in what was copied ends further up the same stack. */
    for (size_t i = 0; i < snapshot->range_count; i++) {
        const struct snapshot_range *range = &snapshot->ranges[i];
        uint64_t start = i == 0 ? snapshot->registers.values[REGISTER_SP] : plan->second_stack;
        if (last_sp - range->start <= range->size && missing > start &&
            missing - start < STACK_COPY_LIMIT)
            return learn_longer(plan, start, missing + sizeof(uint64_t));
    }
    /* Else the walk left for another stack, as it does out of a handler on a sigaltstack. */
    bool is_new = plan->second_stack != last_sp;
    plan->second_stack = last_sp;
    return is_new;
}
