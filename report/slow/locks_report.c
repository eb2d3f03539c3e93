#include "report/slow/locks_report.h"

#include <math.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/json.h"
#include "base/text.h"
#include "report/slow/lock_table.h"

enum { LISTED_LOCKS = 10, LISTED_STACKS = 5, SHOWN_FRAMES = 4, INDENT = 12 };

static int heaviest_first(const void *left, const void *right)
{
    const struct weighted_stack *a = left, *b = right;
    return COMPARE(b->weight, a->weight) ?: COMPARE(a->stack, b->stack);
}

/* Joins the stacks that are told alike. Takes `parts`, and gives an array. */
static struct weighted_stack *group(struct own_stacks *stacks, struct weighted_stack *parts)
{
    struct weighted_stack *groups = NULL;
    SCOPED(interner_clear) struct interner keys = {0};
    array_each(part, parts) {
        uint32_t key = part->stack ? 1 + own_stacks_id(stacks, part->stack) : 0;
        uint32_t id = interner_add(&keys, &key, sizeof key);
        if (id >= arrlenu(groups))
            arrput(groups, ((struct weighted_stack){part->stack, 0}));
        groups[id].weight += part->weight;
    }
    arrfree(parts);
    array_sort(groups, heaviest_first);
    return groups;
}

static const char *stand_in(uint32_t stack, bool is_holder)
{
    return stack ? "[only library code]" : is_holder ? VIEW_NO_HOLDER_NAME : VIEW_TRUNCATED_NAME;
}

static void write_stacks(const struct printer *printer, struct own_stacks *stacks,
                         const struct lock_row *row, bool of_holders)
{
    const struct profile *profile = stacks->profile;
    SCOPED(array_free)
    struct weighted_stack *groups =
        group(stacks, (of_holders ? lock_table_holders : lock_table_waiters)(profile, row));
    printer_printf(printer, PRINTER_FAINT, "  %s\n", of_holders ? "Held by" : "Wanted by");
    double rest = 0;
    array_each(part, groups) {
        if (part - groups >= LISTED_STACKS) {
            rest += part->weight;
            continue;
        }
        struct own_stack stack = own_stacks_get(stacks, part->stack);
        SCOPED(pointer_free)
        char *text = own_stacks_text(profile, stack,
                                     stack.depth > SHOWN_FRAMES ? stack.depth - SHOWN_FRAMES : 0);
        if (stack.call) {
            memory_append(&text, " → ");
            own_stacks_append_name(&text, profile, stack.call);
        }
        fprintf(printer->stream, "    %5.1f%%  ", 100 * part->weight / row->waited);
        printer_write_name(printer, PRINTER_PLAIN, *text ? text : stand_in(part->stack, of_holders),
                           "", 0, PRINTER_WIDTH - INDENT);
    }
    if (rest)
        printer_printf(printer, PRINTER_FAINT, "    %5.1f%%  %zu more\n", 100 * rest / row->waited,
                       arrlenu(groups) - LISTED_STACKS);
}

static void write_lock(const struct printer *printer, struct own_stacks *stacks,
                       const struct lock_row *row)
{
    const struct profile *profile = stacks->profile;
    SCOPED(pointer_free) char *title = lock_table_title(profile, row);
    printer_printf(printer, PRINTER_BOLD, "%s", title);
    fprintf(printer->stream, ": waited for %.2f s", row->waited / SECOND);
    if (profile->duration)
        fprintf(printer->stream, ", by %.2f threads on average",
                row->waited / (double)profile->duration);
    double held = floor(100 * lock_table_held_share(profile, row));
    if (held)
        fprintf(printer->stream, "; held %s%.0f%% of the time", held < 100 ? "at least " : "",
                held);
    fputc('\n', printer->stream);
    write_stacks(printer, stacks, row, true);
    write_stacks(printer, stacks, row, false);
    fputc('\n', printer->stream);
}

static json_t *stacks_json(struct own_stacks *stacks, const struct lock_row *row, bool of_holders)
{
    const struct profile *profile = stacks->profile;
    SCOPED(array_free)
    struct weighted_stack *groups =
        group(stacks, (of_holders ? lock_table_holders : lock_table_waiters)(profile, row));
    json_t *list = json_array();
    array_each(part, groups) {
        struct own_stack stack = own_stacks_get(stacks, part->stack);
        json_t *names = own_stacks_json(profile, stack);
        if (!stack.depth)
            json_array_append_new(names, json_string(stand_in(part->stack, of_holders)));
        json_array_append_new(
            list, json_pack("{sosf}", "stack", names, "share", part->weight / row->waited));
    }
    return list;
}

static json_t *lock_json(struct own_stacks *stacks, const struct lock_row *row)
{
    return json_pack("{sosssfsoso}", "name",
                     row->name ? json_clean_string(profile_string(stacks->profile, row->name))
                               : json_string("[unknown]"),
                     "kind", wait_kind_name(row->kind), "waited_seconds", row->waited / SECOND,
                     "holders", stacks_json(stacks, row, true), "waiters",
                     stacks_json(stacks, row, false));
}

static void write_text(const struct printer *printer, struct own_stacks *stacks,
                       const struct lock_row *rows)
{
    printer_write_heading(printer);
    for (size_t i = 0; i < arrlenu(rows) && i < LISTED_LOCKS; i++)
        write_lock(printer, stacks, &rows[i]);
    if (arrlenu(rows) > LISTED_LOCKS)
        printer_write_note(printer, "--json lists %zu more.", arrlenu(rows) - LISTED_LOCKS);
    if (!rows)
        printer_write_note(printer, "No thread was seen waiting for a lock.");
    else if (!profile_is_detailed(stacks->profile))
        printer_write_note(printer, "This input does not say which lock a thread waited for, or "
                                    "who held it. Record again.");
    else
        printer_write_note(printer, "Shares are of the time waited. A holder is known for glibc's "
                                    "locks and the GIL, if it is a thread of the same process, "
                                    "is no reader, and keeps the lock while its stack is read. To "
                                    "draw the holders, add --mode blame to 'stacktap convert'.");
}

bool locks_report_write(const struct printer *printer, struct error *error)
{
    const struct profile *profile = printer->view->source;
    if (!profile->period || view_lacks_labels(profile))
        return error_set(error, "--locks needs the waits of threads, which this input lacks; "
                                "record time to a .pb.gz file");
    if (profile->lacks_states &&
        !view_mode_keeps(printer->view->options.mode,
                         &(struct labels){.state = STATE_WAITING, .wait = WAIT_MUTEX}))
        return error_set(error, "--locks shows waits, which --mode %s leaves out",
                         view_mode_name(printer->view->options.mode));
    SCOPED(own_stacks_clear) struct own_stacks stacks = {.profile = profile};
    SCOPED(lock_table_free) struct lock_row *rows = lock_table_make(profile);
    if (!rows && profile->lacks_states && printer->view->options.mode == VIEW_WALL)
        return error_set(error, "it has no waits for locks, but was saved with --mode, which may "
                                "have left them out; record without that");
    if (!printer->options.json) {
        write_text(printer, &stacks, rows);
        return true;
    }
    printer_json_begin(printer, NULL, "locks");
    for (size_t i = 0; i < arrlenu(rows); i++)
        printer_json_row(printer, i, lock_json(&stacks, &rows[i]));
    printer_json_end(printer);
    return true;
}
