#include "report/slow/lock_table.h"

#include <math.h>
#include <sys/param.h>

#include "base/sorted.h"
#include "base/text.h"

static int longest_first(const void *left, const void *right)
{
    const struct lock_row *a = left, *b = right;
    return COMPARE(b->waited, a->waited) ?: COMPARE(a->samples[0], b->samples[0]);
}

struct lock_row *lock_table_make(const struct profile *profile)
{
    struct lock_row *rows = NULL;
    SCOPED(interner_clear) struct interner keys = {0};
    array_each(sample, profile->samples) {
        if (sample->labels.state != STATE_WAITING || !wait_kind_is_lock(sample->labels.wait))
            continue;
        string_id name = profile->blames[sample->labels.blame].lock;
        uint32_t key[] = {name, name ? WAIT_NONE : sample->labels.wait};
        uint32_t id = interner_add(&keys, key, sizeof key);
        if (id >= arrlenu(rows))
            arrput(rows, ((struct lock_row){.name = name, .kind = sample->labels.wait}));
        rows[id].waited += sample->weight;
        arrput(rows[id].samples, (uint32_t)(sample - profile->samples));
    }
    array_sort(rows, longest_first);
    return rows;
}

void lock_table_free(struct lock_row **rows)
{
    array_each(row, *rows)
        arrfree(row->samples);
    arrfree(*rows);
}

static struct weighted_stack *stacks_of(const struct profile *profile, const struct lock_row *row,
                                        bool of_holders)
{
    struct weighted_stack *parts = NULL;
    array_each(id, row->samples) {
        const struct profile_sample *sample = &profile->samples[*id];
        uint32_t stack = of_holders ? profile->blames[sample->labels.blame].stack : sample->stack;
        arrput(parts, ((struct weighted_stack){stack, sample->weight}));
    }
    return parts;
}

struct weighted_stack *lock_table_waiters(const struct profile *profile, const struct lock_row *row)
{
    return stacks_of(profile, row, false);
}

struct weighted_stack *lock_table_holders(const struct profile *profile, const struct lock_row *row)
{
    return stacks_of(profile, row, true);
}

static bool has_holder(const struct profile *profile, uint32_t sample, string_id lock)
{
    const struct profile_blame *blame = &profile->blames[profile->samples[sample].labels.blame];
    return blame->lock == lock && blame->state;
}

struct held_time {
    int32_t pid;
    int64_t start, end;
};

static int by_process_and_start(const void *left, const void *right)
{
    const struct held_time *a = left, *b = right;
    return COMPARE(a->pid, b->pid) ?: COMPARE(a->start, b->start);
}

/* In the process where it is longest, since each has a lock of that name. */
static double time_with_waiter(const struct profile *profile, const struct lock_row *row)
{
    SCOPED(array_free) struct held_time *times = NULL;
    array_each(run, profile->timeline.runs)
        if (has_holder(profile, run->sample, row->name))
            arrput(times, ((struct held_time){profile->samples[run->sample].labels.pid, run->start,
                                              run->end}));
    array_sort(times, by_process_and_start);
    int64_t covered = 0, until = 0, most = 0;
    array_each(time, times) {
        if (time > times && time[-1].pid != time->pid)
            covered = until = 0;
        covered += MAX(0, time->end - MAX(until, time->start));
        until = MAX(until, time->end);
        most = MAX(most, covered);
    }
    return (double)most;
}

static double longest_of_one_waiter(const struct profile *profile, const struct lock_row *row)
{
    SCOPED(interner_clear) struct interner tids = {0};
    SCOPED(array_free) double *waits = NULL;
    double longest = 0;
    array_each(id, row->samples) {
        const struct profile_sample *sample = &profile->samples[*id];
        if (!sample->labels.tid || !has_holder(profile, *id, row->name))
            continue;
        uint32_t thread = interner_add(&tids, &sample->labels.tid, sizeof sample->labels.tid);
        if (thread >= arrlenu(waits))
            arrput(waits, 0);
        longest = fmax(longest, waits[thread] += sample->weight);
    }
    return longest;
}

double lock_table_held_share(const struct profile *profile, const struct lock_row *row)
{
    double held = profile->timeline.runs ? time_with_waiter(profile, row)
                                         : longest_of_one_waiter(profile, row);
    return profile->duration ? fmin(1, held / (double)profile->duration) : 0;
}

char *lock_table_title(const struct profile *profile, const struct lock_row *row)
{
    static const char *const nouns[WAIT_KIND_COUNT][2] = {
        [WAIT_MUTEX] = {"mutex", "mutexes"},
        [WAIT_RWLOCK] = {"rwlock", "rwlocks"},
        [WAIT_STDIO_LOCK] = {"stdio lock", "stdio locks"},
        [WAIT_GIL] = {"GIL", "GILs"},
        [WAIT_FILE_LOCK] = {"file lock", "file locks"},
    };
    if (!row->name)
        return memory_format("%s that are not told apart", nouns[row->kind][1]);
    char *title = NULL;
    if (text_starts_with(profile_string(profile, row->name), "0x"))
        title = memory_format("the %s at ", nouns[row->kind][0]);
    own_stacks_append_name(&title, profile, row->name);
    return title;
}
