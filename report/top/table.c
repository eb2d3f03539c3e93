#include "report/top/table.h"

#include <string.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/text.h"

/* What a thread was doing. It is interned by its bytes. */
struct activity {
    uint32_t row, name;
    enum thread_state state;
    enum wait_kind wait;
    uint32_t
        lock; /* with VIEW_BLAME, a name: the thread waited for it, and the rest is its holder's */
};

struct counter {
    const struct table_query *query;
    struct table *table;
    double whole, samples;      /* the weight and the ticks that the query selects */
    double states[STATE_COUNT]; /* weights, in any mode */
    bool lacks_queued;
    size_t visits;
    size_t *last_visits;   /* array, by function: a recursive one counts once in a stack */
    struct interner tids;  /* numbered as the rows are */
    double *thread_wholes; /* array, by row: in any mode */
    struct interner activities;
    double *activity_weights; /* array */
};

static void counter_clear(struct counter *counter)
{
    arrfree(counter->last_visits);
    arrfree(counter->thread_wholes);
    arrfree(counter->activity_weights);
    interner_clear(&counter->tids);
    interner_clear(&counter->activities);
}

static bool is_selected(const struct table_query *query, const struct labels *labels)
{
    return (!query->tid || labels->tid == query->tid) && view_mode_keeps(query->mode, labels);
}

static uint32_t add_name(struct table *table, const char *name)
{
    return interner_add(&table->names, name, strlen(name));
}

static void count_function(struct counter *counter, const char *name, double weight, bool is_self)
{
    struct table *table = counter->table;
    uint32_t id = add_name(table, name);
    if (id >= arrlenu(counter->last_visits)) {
        arrput(table->rows, (struct table_row){.name = table->names.entries[id].bytes});
        arrput(counter->last_visits, 0);
    }
    if (is_self)
        table->rows[id].first += weight;
    if (counter->last_visits[id] != counter->visits)
        table->rows[id].total += weight;
    counter->last_visits[id] = counter->visits;
}

/* From a recursive function's outermost call, so that its callers add up to its total. */
static void count_caller(struct counter *counter, const struct view *view, struct view_stack stack,
                         double weight)
{
    char **path = counter->query->path;
    size_t level = 0, steps = arrlenu(path);
    while (level < stack.depth && strcmp(view_frame_at(view, stack, level)->name, path[0]) != 0)
        level++;
    if (level == stack.depth || level < steps)
        return;
    for (size_t step = 1; step < steps; step++)
        if (strcmp(view_frame_at(view, stack, level - step)->name, path[step]) != 0)
            return;
    count_function(counter, view_frame_at(view, stack, level - steps)->name, weight,
                   strcmp(view_frame_at(view, stack, stack.depth - 1)->name, path[0]) == 0);
}

static void count_functions(struct counter *counter, const struct view *view,
                            struct view_stack stack, double weight)
{
    counter->visits++;
    if (arrlenu(counter->query->path))
        count_caller(counter, view, stack, weight);
    else
        for (size_t level = 0; level < stack.depth; level++)
            count_function(counter, view_frame_at(view, stack, level)->name, weight,
                           level + 1 == stack.depth);
}

/* Where to say that a thread is. Every wait ends in the same few library functions, so for a wait
 * this is the program's own innermost frame. */
static const char *place_of(const struct view *view, struct view_stack stack, bool is_waiting)
{
    for (size_t level = stack.depth; is_waiting && level-- > 0;)
        if (view_frame_at(view, stack, level)->kind == CODE_PROGRAM ||
            view_frame_at(view, stack, level)->kind == CODE_JIT ||
            language_name(view_frame_at(view, stack, level)->kind))
            return view_frame_at(view, stack, level)->name;
    return view_frame_at(view, stack, stack.depth - 1)->name;
}

static uint32_t find_thread(struct counter *counter, const struct profile *profile,
                            const struct labels *labels)
{
    struct table *table = counter->table;
    uint32_t row = interner_add(&counter->tids, &labels->tid, sizeof labels->tid);
    if (row == arrlenu(table->rows)) {
        arrput(table->rows, (struct table_row){.tid = labels->tid});
        arrput(counter->thread_wholes, 0);
    }
    SCOPED(pointer_free) char *clean = text_clean(profile_string(profile, labels->thread));
    table->rows[row].name = interner_keep(&table->names, clean);
    return row;
}

static void count_states(struct counter *counter, const struct profile *profile)
{
    array_each(sample, profile->samples) {
        const struct labels *labels = &sample->labels;
        if (!counter->query->tid || labels->tid == counter->query->tid)
            counter->states[labels->state] += sample->weight;
        if (!counter->query->lists_threads)
            continue;
        uint32_t row = find_thread(counter, profile, labels);
        counter->thread_wholes[row] += sample->weight;
        if (labels->state == STATE_RUNNING)
            counter->table->rows[row].first += sample->weight;
        if (labels->state == STATE_QUEUED)
            counter->table->rows[row].queued += sample->weight;
    }
}

static void count_activity(struct counter *counter, const struct view *view,
                           struct view_stack stack, const struct profile_sample *sample)
{
    struct table *table = counter->table;
    const struct labels *labels = &sample->labels;
    struct activity activity = {.row = find_thread(counter, view->profile, labels),
                                .state = labels->state,
                                .wait = labels->wait};
    table->rows[activity.row].total += sample->weight;
    if (counter->query->mode == VIEW_BLAME) {
        const struct profile_blame *blame = &view->profile->blames[labels->blame];
        SCOPED(pointer_free)
        char *lock = text_clean(blame->lock ? profile_string(view->profile, blame->lock)
                                            : wait_kind_name(labels->wait));
        activity = (struct activity){.row = activity.row,
                                     .state = blame->state,
                                     .wait = blame->wait,
                                     .lock = add_name(table, lock)};
    }
    activity.name = add_name(table, place_of(view, stack, activity.state == STATE_WAITING));
    uint32_t id = interner_add(&counter->activities, &activity, sizeof activity);
    if (id == arrlenu(counter->activity_weights))
        arrput(counter->activity_weights, 0);
    counter->activity_weights[id] += sample->weight;
}

static void count_window(struct counter *counter, const struct window *window)
{
    count_states(counter, window->profile);
    const struct view *view =
        counter->query->mode == VIEW_BLAME ? window->blame_view : window->view;
    for (size_t i = 0; i < arrlenu(view->source->samples); i++) {
        const struct profile_sample *sample = &view->source->samples[i];
        struct view_stack stack = view_stack(view, view->sample_stacks[i]);
        if (!is_selected(counter->query, &sample->labels))
            continue;
        counter->whole += sample->weight;
        counter->samples += (double)sample->count;
        if (counter->query->lists_threads)
            count_activity(counter, view, stack, sample);
        else
            count_functions(counter, view, stack, sample->weight);
    }
}

static void finish_functions(struct counter *counter)
{
    array_each(row, counter->table->rows) {
        row->first /= counter->whole;
        row->total /= counter->whole;
        row->text =
            memory_format("%7.1f%% %7.1f%%  %s", 100 * row->first, 100 * row->total, row->name);
    }
}

static char *describe_activity(const struct counter *counter, const struct activity *activity)
{
    const struct interned *names = counter->table->names.entries;
    const char *place = names[activity->name].bytes, *lock = names[activity->lock].bytes;
    const char *doing = activity->state == STATE_WAITING
                            ? wait_kind_name(activity->wait ? activity->wait : WAIT_UNKNOWN)
                            : thread_state_name(activity->state);
    if (counter->query->mode != VIEW_BLAME)
        return memory_format("%s in %s", doing, place);
    return activity->state ? memory_format("%s; holder: %s in %s", lock, doing, place)
                           : memory_format("%s; no known holder", lock);
}

/* Describes each thread by its commonest activity. One that has none in this mode is left out. */
static void finish_threads(struct counter *counter)
{
    struct table *table = counter->table;
    size_t count = arrlenu(counter->thread_wholes), kept = 0;
    SCOPED(pointer_free) const double **best = memory_allocate(count, sizeof *best);
    const struct interned *activities = counter->activities.entries;
    array_each(weight, counter->activity_weights) {
        const struct activity *activity = activities[weight - counter->activity_weights].bytes;
        if (!best[activity->row] || *weight > *best[activity->row])
            best[activity->row] = weight;
    }
    for (size_t i = 0; i < count; i++) {
        if (!best[i])
            continue;
        const struct activity *activity = activities[best[i] - counter->activity_weights].bytes;
        struct table_row row = table->rows[i];
        /* A pattern may match a waiter's holder, and none of its own stacks. */
        if (counter->thread_wholes[i] > 0) {
            row.first /= counter->thread_wholes[i];
            row.queued /= counter->thread_wholes[i];
        }
        row.total /= counter->whole;
        SCOPED(pointer_free) char *mostly = describe_activity(counter, activity);
        SCOPED(pointer_free)
        char *queued = counter->lacks_queued ? memory_copy_text("-")
                                             : memory_format("%.1f%%", 100 * row.queued);
        row.text = memory_format("%7.1f%% %8s %7.1f%%  %-15s %7d  %s", 100 * row.first, queued,
                                 100 * row.total, row.name, row.tid, mostly);
        table->rows[kept++] = row;
    }
    arrsetlen(table->rows, kept);
}

static int in_order(const void *left, const void *right, void *context)
{
    const struct table_row *a = left, *b = right;
    const int by[ORDER_COUNT] = {[ORDER_FIRST_COLUMN] = COMPARE(b->first, a->first),
                                 [ORDER_QUEUED] = COMPARE(b->queued, a->queued),
                                 [ORDER_TOTAL] = COMPARE(b->total, a->total),
                                 [ORDER_NAME] =
                                     strcmp(a->name, b->name) ?: COMPARE(a->tid, b->tid)};
    int result = by[*(const enum table_order *)context];
    for (size_t order = 0; order < ORDER_COUNT && !result; order++)
        result = by[order];
    return result;
}

static char *name_columns(const struct table_query *query)
{
    const char *marks[ORDER_COUNT] = {" ", " ", " ", " "};
    marks[query->order] = "*";
    if (query->lists_threads)
        return memory_format("RUNNING%s  QUEUED%s   TOTAL%s  THREAD%s             TID  MOSTLY",
                             marks[ORDER_FIRST_COLUMN], marks[ORDER_QUEUED], marks[ORDER_TOTAL],
                             marks[ORDER_NAME]);
    const char *subject = arrlenu(query->path)        ? "CALLER"
                          : query->mode == VIEW_BLAME ? "HOLDER'S FUNCTION"
                                                      : "FUNCTION";
    return memory_format("   SELF%s   TOTAL%s  %s%s", marks[ORDER_FIRST_COLUMN], marks[ORDER_TOTAL],
                         subject, marks[ORDER_NAME]);
}

static double mean_threads(double weight, double duration)
{
    return duration > 0 ? weight / duration : 0;
}

struct table table_build(const struct history *history, const struct table_query *query)
{
    static const char *const modes[VIEW_MODE_COUNT] = {
        [VIEW_WALL] = "Wall",         [VIEW_CPU] = "CPU",   [VIEW_QUEUED] = "Queued",
        [VIEW_RUNNABLE] = "Runnable", [VIEW_WAIT] = "Wait", [VIEW_BLAME] = "Lock wait"};
    struct table table = {.columns = name_columns(query)};
    SCOPED(counter_clear) struct counter counter = {.query = query, .table = &table};
    array_each(window, history->windows) {
        counter.lacks_queued |= window->profile->kernel_lacked_queued;
        count_window(&counter, window);
    }
    if (query->lists_threads)
        finish_threads(&counter);
    else
        finish_functions(&counter);
    enum table_order order = query->order;
    if (table.rows)
        qsort_r(table.rows, arrlenu(table.rows), sizeof *table.rows, in_order, &order);

    const struct view_options *options = &history->options;
    double duration = (double)history_duration(history);
    table.summary = memory_format(
        "%s time over the last %.1f s: %.0f samples, %.2f threads on average%s", modes[query->mode],
        duration / (double)SECOND, counter.samples, mean_threads(counter.whole, duration),
        options->thread || options->focus || options->ignore ? " (filtered)" : "");
    table.states = memory_format("Mean threads: %.2f running",
                                 mean_threads(counter.states[STATE_RUNNING], duration));
    if (counter.lacks_queued)
        memory_append(&table.states, " or queued");
    else
        memory_append(&table.states, ", %.2f queued",
                      mean_threads(counter.states[STATE_QUEUED], duration));
    memory_append(&table.states, ", %.2f waiting",
                  mean_threads(counter.states[STATE_WAITING], duration));
    return table;
}

void table_clear(struct table *table)
{
    array_each(row, table->rows)
        free(row->text);
    arrfree(table->rows);
    free(table->summary);
    free(table->states);
    free(table->columns);
    interner_clear(&table->names);
}
