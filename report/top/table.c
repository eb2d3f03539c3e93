#include "report/top/table.h"

#include <string.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/text.h"

/* What a thread was doing. It is interned by its bytes. */
struct activity {
    uint32_t row, name;
    enum wait_kind wait;
};

struct counter {
    const struct table_query *query;
    struct table *table;
    double whole, samples; /* the weight and the ticks that the query selects */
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
        table->rows[id].second += weight;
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
            view_frame_at(view, stack, level)->kind == CODE_JIT)
            return view_frame_at(view, stack, level)->name;
    return view_frame_at(view, stack, stack.depth - 1)->name;
}

static void count_thread(struct counter *counter, const struct view *view, struct view_stack stack,
                         const struct profile_sample *sample)
{
    struct table *table = counter->table;
    const struct labels *labels = &sample->labels;
    uint32_t row = interner_add(&counter->tids, &labels->tid, sizeof labels->tid);
    if (row == arrlenu(table->rows)) {
        arrput(table->rows, (struct table_row){.tid = labels->tid});
        arrput(counter->thread_wholes, 0);
    }
    SCOPED(pointer_free) char *clean = text_clean(profile_string(view->profile, labels->thread));
    table->rows[row].name = interner_keep(&table->names, clean);
    counter->thread_wholes[row] += sample->weight;
    if (labels->state == STATE_RUNNING)
        table->rows[row].first += sample->weight;
    if (!is_selected(counter->query, labels))
        return;
    table->rows[row].second += sample->weight;

    bool is_waiting = labels->state == STATE_WAITING;
    struct activity activity = {row, add_name(table, place_of(view, stack, is_waiting)),
                                is_waiting && !labels->wait ? WAIT_UNKNOWN : labels->wait};
    uint32_t id = interner_add(&counter->activities, &activity, sizeof activity);
    if (id == arrlenu(counter->activity_weights))
        arrput(counter->activity_weights, 0);
    counter->activity_weights[id] += sample->weight;
}

static void count_window(struct counter *counter, const struct view *view)
{
    for (size_t i = 0; i < arrlenu(view->profile->samples); i++) {
        const struct profile_sample *sample = &view->profile->samples[i];
        struct view_stack stack = view_stack(view, view->sample_stacks[i]);
        if (counter->query->lists_threads)
            count_thread(counter, view, stack, sample);
        if (!is_selected(counter->query, &sample->labels))
            continue;
        counter->whole += sample->weight;
        counter->samples += (double)sample->count;
        if (!counter->query->lists_threads)
            count_functions(counter, view, stack, sample->weight);
    }
}

static void finish_functions(struct counter *counter)
{
    array_each(row, counter->table->rows) {
        row->first /= counter->whole;
        row->second /= counter->whole;
        row->text =
            memory_format("%7.1f%% %7.1f%%  %s", 100 * row->first, 100 * row->second, row->name);
    }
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
        row.first /= counter->thread_wholes[i];
        row.second /= counter->whole;
        row.text = memory_format("%7.1f%% %7.1f%%  %-15s %7d  %s in %s", 100 * row.first,
                                 100 * row.second, row.name, row.tid,
                                 activity->wait ? wait_kind_name(activity->wait) : "running",
                                 (const char *)table->names.entries[activity->name].bytes);
        table->rows[kept++] = row;
    }
    arrsetlen(table->rows, kept);
}

static int in_order(const void *left, const void *right, void *context)
{
    const struct table_row *a = left, *b = right;
    int first = COMPARE(b->first, a->first), second = COMPARE(b->second, a->second);
    enum table_order order = *(const enum table_order *)context;
    if (order == ORDER_SECOND_COLUMN && second)
        return second;
    return (order == ORDER_NAME ? 0 : first ?: second) ?: strcmp(a->name, b->name) ?: COMPARE(a->tid, b->tid);
}

static char *name_columns(const struct table_query *query)
{
    const char *marks[ORDER_COUNT] = {" ", " ", " "};
    marks[query->order] = "*";
    if (query->lists_threads)
        return memory_format("RUNNING%s   TOTAL%s  THREAD%s             TID  MOSTLY", marks[0],
                             marks[1], marks[2]);
    return memory_format("   SELF%s   TOTAL%s  %s%s", marks[0], marks[1],
                         arrlenu(query->path) ? "CALLER" : "FUNCTION", marks[2]);
}

struct table table_build(const struct history *history, const struct table_query *query)
{
    static const char *const modes[] = {
        [VIEW_WALL] = "Wall", [VIEW_CPU] = "CPU", [VIEW_WAIT] = "Wait"};
    struct table table = {.columns = name_columns(query)};
    SCOPED(counter_clear) struct counter counter = {.query = query, .table = &table};
    array_each(window, history->windows)
        count_window(&counter, window->view);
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
        duration / (double)SECOND, counter.samples, duration > 0 ? counter.whole / duration : 0,
        options->thread || options->focus || options->ignore ? " (filtered)" : "");
    return table;
}

void table_clear(struct table *table)
{
    array_each(row, table->rows)
        free(row->text);
    arrfree(table->rows);
    free(table->summary);
    free(table->columns);
    interner_clear(&table->names);
}
