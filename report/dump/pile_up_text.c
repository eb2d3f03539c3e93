#include "report/dump/pile_up_text.h"

#include <sys/param.h>

#include "base/array.h"
#include "base/duration.h"
#include "report/dump/place_text.h"
#include "report/dump/thread_selection.h"

enum { LISTED_PLACES = 5, LISTED_CROWDS = 2 };

thread_list pile_up_text_other_threads(const struct dump_printer *printer)
{
    SCOPED(array_free)
    thread_list waiting =
        thread_selection_by_traits(printer->dump, 0, TRAIT_RUNNING | TRAIT_STOPPED);
    thread_list others = NULL;
    array_each(thread, waiting)
        if ((!(*thread)->cause ||
             findings_holds_only_idle_runtime(printer->dump, (*thread)->cause)) &&
            !(*thread)->wait.mount.point && !(*thread)->is_runtime_idle &&
            (*thread)->wait.kind != WAIT_GC && !findings_is_piled_up(printer->findings, *thread))
            arrput(others, *thread);
    return others;
}

static void write_heading(const struct dump_printer *printer, thread_list piled, size_t total)
{
    size_t count = arrlenu(piled), for_locks = 0, in_kernel = 0, contending = 0;
    array_each(thread, piled) {
        for_locks += wait_purpose_of(&(*thread)->wait) == PURPOSE_LOCK;
        in_kernel += (*thread)->state == DUMP_UNINTERRUPTIBLE;
        contending += (*thread)->wait.changes_hands;
    }
    const char *how = "in the middle of their work";
    if (contending == count)
        how = "for a lock that keeps changing hands, so they are slowed but not stuck";
    else if (in_kernel == count)
        how = "uninterruptibly, in the kernel";
    else if (for_locks == count && !in_kernel)
        how = "for a lock";
    dump_printer_print(printer, EMPHASIS_BOLD, "%s",
                       contending == count ? "CONTENTION" : "PILE-UP");
    fprintf(printer->stream, ": %zu of %zu threads wait %s\n", count, total, how);
}

static void write_others(const struct dump_printer *printer, thread_list all)
{
    size_t running = 0, idle = 0, elsewhere = 0;
    array_each(thread, all) {
        const struct place *place = places_of(&printer->findings->places, *thread);
        if ((*thread)->state == DUMP_RUNNING)
            running++;
        else if (place && place->standing == STANDING_IDLE)
            idle++;
        else
            elsewhere += !findings_is_piled_up(printer->findings, *thread);
    }
    SCOPED(pointer_free) char *text = NULL;
    if (running)
        memory_append(&text, "%zu running", running);
    if (idle)
        memory_append(&text, "%s%zu waiting for input", text ? ", " : "", idle);
    if (elsewhere)
        memory_append(&text, "%s%zu in other waits", text ? ", " : "", elsewhere);
    if (text)
        fprintf(printer->stream, "  the rest: %s\n", text);
}

static int64_t longest_wait(const struct dump *dump, thread_list threads)
{
    int64_t longest = 0;
    array_each(thread, threads)
        longest = MAX(longest, dump_thread_waited(dump, *thread));
    return longest;
}

void pile_up_text_write(const struct dump_printer *printer)
{
    SCOPED(array_free) thread_list piled = NULL;
    array_each(group, printer->findings->pile_up)
        array_extend(piled, *group);
    if (!piled)
        return;
    SCOPED(array_free) thread_list all = thread_selection_by_traits(printer->dump, 0, 0);
    dump_printer_start_paragraph(printer);
    write_heading(printer, piled, arrlenu(all));
    place_text_write(printer, 2, piled, LISTED_PLACES);
    write_others(printer, all);
    /* A busy server has brief queues too. A dump with no lengths at all says nothing of that. */
    if (longest_wait(printer->dump, piled) < SECOND && longest_wait(printer->dump, all) > 0)
        fputs(
            "  no wait in it is known to be a second old, so dump again to see whether it lasts\n",
            printer->stream);
}

void pile_up_text_write_crowds(const struct dump_printer *printer)
{
    const struct places *places = &printer->findings->places;
    SCOPED(array_free) thread_list others = pile_up_text_other_threads(printer);
    SCOPED(array_free_arrays) thread_list *groups = places_rank(places, printer->dump, others);
    SCOPED(array_free) thread_list crowded = NULL;
    array_each(group, groups)
        if (arrlenu(*group) >= FINDINGS_CROWD &&
            places_of(places, (*group)[0])->standing != STANDING_IDLE)
            array_extend(crowded, *group);
    if (!crowded)
        return;
    dump_printer_start_paragraph(printer);
    dump_printer_print(printer, EMPHASIS_BOLD, "Also waiting");
    fputc('\n', printer->stream);
    place_text_write(printer, 2, crowded, LISTED_CROWDS);
}
