#include "sampler/left_out.h"

#include <inttypes.h>

#include "base/array.h"
#include "base/scope.h"
#include "base/text.h"
#include "target/live/process.h"

void left_out_clear(struct left_out *left_out)
{
    arrfree(left_out->living);
}

bool left_out_has(const struct left_out *left_out, pid_t pid)
{
    array_each(process, left_out->living)
        if (process->pid == pid)
            return true;
    return false;
}

/* A leader that has exited may have left other threads. */
static bool read_living(pid_t pid, struct proc_stat *stat)
{
    return process_read_thread_stat(pid, pid, stat) && (!stat->is_exiting || stat->threads > 1);
}

/* Gives whether it is the first. */
static bool count(struct left_out *left_out, enum left_out_cause cause, pid_t pid,
                  const struct proc_stat *stat)
{
    struct left_out_total *total = &left_out->totals.by_cause[cause];
    if (total->count++)
        return false;
    total->pid = pid;
    memcpy(total->name, stat->name, sizeof total->name);
    return true;
}

void left_out_add(struct left_out *left_out, pid_t pid, size_t group, const struct error *refusal)
{
    struct proc_stat stat;
    if (left_out_has(left_out, pid) || !read_living(pid, &stat))
        return;
    bool is_32_bit = !refusal || proc_stat_is_32_bit(&stat);
    /* Then all its threads may be exiting, which is no refusal. */
    if (!is_32_bit && stat.is_exiting)
        return;
    arrput(left_out->living, ((struct left_out_process){pid, stat.start_ticks, group}));
    if (count(left_out, is_32_bit ? LEFT_OUT_32_BIT : LEFT_OUT_REFUSED, pid, &stat) && !is_32_bit)
        left_out->totals.refusal = *refusal;
}

void left_out_add_doubted(struct left_out *left_out, pid_t pid)
{
    struct proc_stat stat;
    if (read_living(pid, &stat))
        count(left_out, LEFT_OUT_DOUBTED, pid, &stat);
}

void left_out_sweep(struct left_out *left_out)
{
    for (size_t i = arrlenu(left_out->living); i-- > 0;) {
        struct proc_stat stat;
        if (!read_living(left_out->living[i].pid, &stat) ||
            stat.start_ticks != left_out->living[i].start_ticks)
            arrdelswap(left_out->living, i);
    }
}

int64_t left_out_count(const struct left_out_totals *totals)
{
    int64_t sum = 0;
    for (size_t cause = 0; cause < LEFT_OUT_CAUSE_COUNT; cause++)
        sum += totals->by_cause[cause].count;
    return sum;
}

void left_out_warn(const struct left_out_totals *totals, const struct warner *warner)
{
    for (size_t cause = 0; cause < LEFT_OUT_CAUSE_COUNT; cause++) {
        const struct left_out_total *total = &totals->by_cause[cause];
        if (!total->count)
            continue;
        SCOPED(pointer_free) char *name = text_clean(total->name);
        SCOPED(pointer_free) char *who = memory_format("process %d (%s)", total->pid, name);
        if (total->count > 1)
            memory_append(&who, " and %" PRId64 " more", total->count - 1);
        if (cause == LEFT_OUT_32_BIT)
            warner_say(
                warner,
                "no stacks for %s: stacktap cannot read a 32-bit program; try 'perf record -g'",
                who);
        else if (cause == LEFT_OUT_REFUSED)
            warner_say(warner, "no stacks for %s: %s", who, totals->refusal.message);
        else
            warner_say(
                warner,
                "no stacks for %s: it was orphaned before it was seen, and may or may not be "
                "the target's; try a higher --rate, or sample its whole cgroup with --cgroup",
                who);
    }
}
