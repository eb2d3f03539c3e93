#include "report/dump/place_text.h"

#include "base/array.h"
#include "report/dump/location_text.h"
#include "report/dump/text_rows.h"
#include "report/dump/thread_text.h"

static void add_row(const struct dump_printer *printer, struct text_row **rows, thread_list group,
                    char *location)
{
    SCOPED(pointer_free) char *label = thread_text_label(printer, group);
    SCOPED(pointer_free) char *status = thread_text_mixed_status(printer, group);
    arrput(*rows, ((struct text_row){memory_format("%s %s", label, status), location}));
}

static void write_rest(const struct dump_printer *printer, int indent, thread_list *groups,
                       size_t listed)
{
    size_t threads = 0, idle = 0, places = arrlenu(groups) - listed;
    for (size_t i = listed; i < arrlenu(groups); i++) {
        const struct place *place = places_of(&printer->findings->places, groups[i][0]);
        threads += arrlenu(groups[i]);
        idle += place && place->standing == STANDING_IDLE ? arrlenu(groups[i]) : 0;
    }
    if (!threads)
        return;
    fprintf(printer->stream, "%*sand %zu more threads at %zu places", indent, "", threads, places);
    if (idle)
        fprintf(printer->stream, ", of which %zu wait%s for input", idle, idle == 1 ? "s" : "");
    fputc('\n', printer->stream);
}

void place_text_write(const struct dump_printer *printer, int indent, thread_list threads,
                      size_t limit)
{
    const struct places *places = &printer->findings->places;
    SCOPED(array_free_arrays) thread_list *groups = places_rank(places, printer->dump, threads);
    SCOPED(text_rows_free) struct text_row *rows = NULL;
    size_t listed = dump_printer_limit(printer, arrlenu(groups), limit);
    for (size_t i = 0; i < listed; i++)
        add_row(printer, &rows, groups[i], location_text_of_group(places, groups[i]));
    text_rows_write(printer->stream, indent, rows);
    write_rest(printer, indent, groups, listed);
}

static int smallest_first(const void *left, const void *right)
{
    thread_list a = *(const thread_list *)left, b = *(const thread_list *)right;
    if (!a || !b)
        return COMPARE(!a, !b);
    return COMPARE(arrlenu(a), arrlenu(b)) ?: COMPARE(a[0]->tid, b[0]->tid);
}

void place_text_write_sides(const struct dump_printer *printer, int indent, thread_list threads,
                            size_t limit)
{
    SCOPED(array_free_arrays)
    thread_list *groups = thread_groups_make(printer->dump, threads, SAME_STACK);
    array_sort(groups, smallest_first);
    size_t listed = dump_printer_limit(printer, arrlenu(groups), limit);
    SCOPED(array_free) thread_list firsts = NULL;
    for (size_t i = 0; i < listed; i++)
        arrput(firsts, groups[i][0]);
    SCOPED(text_rows_free) struct text_row *rows = NULL;
    SCOPED(array_free) char **locations = location_text_apart(firsts);
    for (size_t i = 0; i < arrlenu(locations); i++)
        add_row(printer, &rows, groups[i], locations[i]);
    text_rows_write(printer->stream, indent, rows);
    write_rest(printer, indent, groups, listed);
}
