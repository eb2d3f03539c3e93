#include "runtime/go/system_stack.h"

#include <sys/param.h>

#include "base/array.h"
#include "runtime/go/layout.h"

/* The clock does not save sp in the g, so this much of the stack's top is always copied. */
enum { TOP_COPY = 16 << 10 };

static bool is_on(const struct go_g_start *g, uint64_t sp)
{
    return g->stack_low <= sp && sp < g->stack_high;
}

static bool read_system_g(struct remote remote, uint64_t thread, uint64_t address,
                          struct go_g_start *g0)
{
    return go_layout_read_g_start(remote, address, g0) && g0->thread == thread;
}

bool go_system_stack_learn(struct go_system_stack *stack, struct remote remote,
                           const struct snapshot *snapshot, const struct walk *walk)
{
    const struct go_switch *met = &walk->go_switch;
    if (!met->depth || met->depth < walk->depth)
        return false;
    uint64_t sp = walk->frames[met->depth - 1].sp;
    if (go_system_stack_holds(stack, sp) && !snapshot->goroutine.is_thread_stale)
        return false;
    for (size_t i = 0; i < COUNT_OF(met->likely_gs); i++) {
        struct go_g_start g, g0;
        uint64_t address;
        if (go_layout_read_g_start(remote, met->likely_gs[i], &g) &&
            remote_read_all(remote, g.thread, &address, sizeof address) &&
            read_system_g(remote, g.thread, address, &g0) && is_on(&g0, sp)) {
            *stack = (struct go_system_stack){g.thread, g0.stack_low, g0.stack_high};
            return true;
        }
    }
    return false;
}

/* Where one version has curg, the others have nothing that points to another g of this thread. */
static uint64_t find_goroutine(struct remote remote, uint64_t thread, const uint64_t *words,
                               struct go_g_start *g)
{
    for (size_t i = 0, tried = 0; i < go_layout_count; i++) {
        size_t offset = go_layouts[i].current_goroutine;
        uint64_t address = words[offset / WORD_SIZE];
        if (offset != tried && address != words[0] && go_layout_read_g_start(remote, address, g) &&
            g->thread == thread)
            return address;
        tried = offset;
    }
    return 0;
}

size_t go_system_stack_copy(const struct go_system_stack *stack, struct remote remote,
                            struct snapshot *snapshot, unsigned char *buffer, size_t capacity)
{
    uint64_t words[GO_M_SIZE / WORD_SIZE];
    struct go_g_start g, g0;
    if (snapshot->range_count == SNAPSHOT_MAX_RANGES ||
        !remote_read_all(remote, stack->thread, words, sizeof words))
        return 0;
    uint64_t address = find_goroutine(remote, stack->thread, words, &g);
    if (!address || g.stack_low >= g.stack_high)
        return 0;
    /* The runtime lends an m to a thread of C's for each call into Go, and then to another. */
    if (!read_system_g(remote, stack->thread, words[0], &g0) || !is_on(&g0, stack->high - 1)) {
        snapshot->goroutine.is_thread_stale = true;
        return 0;
    }
    uint64_t saved_sp = is_on(&g, g.sp) ? g.sp : 0;
    size_t size = MAX(MIN(g.stack_high - g.stack_low, (uint64_t)TOP_COPY),
                      saved_sp ? g.stack_high - saved_sp : 0);
    if (size > MIN(capacity, (size_t)GO_LARGEST_GOROUTINE_COPY))
        return 0;
    size_t got = remote_read(remote, g.stack_high - size, buffer, size);
    snapshot->ranges[snapshot->range_count++] =
        (struct snapshot_range){g.stack_high - size, got, buffer};
    snapshot->goroutine = (struct snapshot_goroutine){address, saved_sp, g.stack_high, false};
    return got;
}
