/* rule_lock() and rule_gil() of rules.h. */
#include <math.h>

#include "base/array.h"
#include "report/slow/lock_table.h"
#include "report/slow/rules.h"

enum { MOST_JUDGED_LOCKS = 8 };

/* In a pool, one thread may hold a lock while it waits for work, and the others wait for their turn
 * to do the same. Gives for how long some thread waited for work inside `function`. */
static double idle_time_in(struct evidence *evidence, string_id function)
{
    double time = 0;
    array_each(sample, evidence->profile->samples)
        if (sample->labels.state == STATE_WAITING &&
            own_stacks_awaits_work(&evidence->stacks, sample->stack, sample->labels.wait) &&
            own_stack_has(own_stacks_get(&evidence->stacks, sample->stack), function))
            time += sample->weight;
    return time;
}

/* The holders that keep threads from work. An array, with stack 0 for those that are unknown. */
static struct weighted_stack *harmful_holders(struct evidence *evidence, const struct lock_row *row,
                                              string_id taker)
{
    struct weighted_stack *parts = NULL;
    const struct profile *profile = evidence->profile;
    double unexplained = 1 - fmin(1, idle_time_in(evidence, taker) / evidence->duration);
    array_each(id, row->samples) {
        const struct profile_sample *sample = &profile->samples[*id];
        const struct profile_blame *blame = &profile->blames[sample->labels.blame];
        if (row->kind == WAIT_GIL)
            arrput(parts, ((struct weighted_stack){blame->stack, sample->weight}));
        else if (blame->state != STATE_WAITING ||
                 !own_stacks_awaits_work(&evidence->stacks, blame->stack, blame->wait) ||
                 !own_stack_has(own_stacks_get(&evidence->stacks, blame->stack), taker))
            arrput(parts, ((struct weighted_stack){
                              blame->stack, sample->weight * (blame->state ? 1 : unexplained)}));
    }
    return parts;
}

static void append_state(char **text, const struct profile *profile, const struct lock_row *row,
                         struct main_path path, struct own_stacks *stacks)
{
    double times[STATE_COUNT] = {0};
    array_each(id, row->samples) {
        const struct profile_blame *blame = &profile->blames[profile->samples[*id].labels.blame];
        if (own_stack_has(own_stacks_get(stacks, blame->stack), own_stack_innermost(path.stack)))
            times[blame->state] += profile->samples[*id].weight;
    }
    SCOPED(pointer_free) char *state = own_stacks_state_text(profile, times, path.stack.call);
    memory_append(text, " (%s)", state);
}

static char *describe(struct evidence *evidence, const struct lock_row *row, struct main_path taker,
                      const struct weighted_stack *holders, double threads)
{
    const struct profile *profile = evidence->profile;
    SCOPED(array_free) struct weighted_stack *known = NULL;
    double known_time = 0;
    array_each(holder, holders) {
        if (holder->stack)
            arrput(known, *holder);
        known_time += holder->stack ? holder->weight : 0;
    }
    SCOPED(pointer_free) char *title = lock_table_title(profile, row);
    char *text = memory_format("%s contention: %s", row->kind == WAIT_GIL ? "GIL" : "Lock", title);
    bool has_holder = known_time >= threads * evidence->duration / 4;
    if (has_holder) {
        double held = floor(100 * lock_table_held_share(profile, row));
        struct main_path path = main_path_find(&evidence->stacks, known, 0.5);
        memory_append(&text, " is held");
        if (held)
            memory_append(&text, " %s%.0f%% of the time,", held < 100 ? "at least " : "", held);
        if (path.stack.depth) {
            SCOPED(pointer_free) char *where = main_path_text(profile, path);
            memory_append(&text, " %sby %s", path.share < 0.9 ? "mostly " : "", where);
            append_state(&text, profile, row, path, &evidence->stacks);
        } else {
            memory_append(&text, " by many different functions");
        }
        memory_append(&text, ", and");
    }
    memory_append(&text, " keeps %.1f threads waiting on average", threads);
    if (!has_holder && taker.stack.depth) {
        memory_append(&text, ", in ");
        own_stacks_append_name(&text, profile, own_stack_innermost(taker.stack));
    }
    memory_append(&text, "%s.", has_holder ? "" : "; its holder is not known");
    return text;
}

static struct measure measure_worst(struct evidence *evidence, struct measure least, bool of_gil)
{
    SCOPED(lock_table_free) struct lock_row *rows = lock_table_make(evidence->profile);
    for (size_t i = 0; i < arrlenu(rows) && i < MOST_JUDGED_LOCKS &&
                       rows[i].waited >= least.threads * evidence->duration;
         i++) {
        if (!rows[i].name || (rows[i].kind == WAIT_GIL) != of_gil)
            continue;
        SCOPED(array_free)
        struct weighted_stack *waiters = lock_table_waiters(evidence->profile, &rows[i]);
        struct main_path taker = main_path_find(&evidence->stacks, waiters, 0.5);
        SCOPED(array_free)
        struct weighted_stack *holders =
            harmful_holders(evidence, &rows[i], own_stack_innermost(taker.stack));
        double waited = 0;
        array_each(holder, holders)
            waited += holder->weight;
        struct measure measure = {.threads = waited / evidence->duration,
                                  .share = waited / (waited + evidence_runnable(evidence))};
        if (measure_reaches(measure, least)) {
            measure.text = describe(evidence, &rows[i], taker, holders, measure.threads);
            evidence_append_process(evidence, &measure.text, rows[i].kind, rows[i].name);
            measure.next = evidence_report_command(evidence, "--locks");
            return measure;
        }
    }
    return (struct measure){0};
}

struct measure rule_lock(struct evidence *evidence, struct measure least)
{
    return measure_worst(evidence, least, false);
}

struct measure rule_gil(struct evidence *evidence, struct measure least)
{
    return measure_worst(evidence, least, true);
}
