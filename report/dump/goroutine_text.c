#include "report/dump/goroutine_text.h"

#include <inttypes.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/text.h"
#include "report/dump/location_text.h"
#include "report/dump/stack_text.h"

enum { LISTED_PLACES = 5, LISTED_GROUPS = 60, LISTED_IDS = 4 };

/* So many at one place lead the report, even if they are idle: they may have leaked. */
enum { LARGE_GROUP = 100 };

static const struct {
    const char *one, *many, *rest;
} phrases[GOROUTINE_WAIT_COUNT] = {
    [GOROUTINE_OTHER] = {"waits", "wait", ""},
    [GOROUTINE_RUNNING] = {"is", "are", " running"},
    [GOROUTINE_RUNNABLE] = {"is", "are", " ready to run"},
    [GOROUTINE_SYSTEM_CALL] = {"is", "are", " in a system call or in C"},
    [GOROUTINE_RECEIVE] = {"waits", "wait", " to receive from a channel"},
    [GOROUTINE_SELECT] = {"waits", "wait", " in a select"},
    [GOROUTINE_IO] = {"waits", "wait", " for a socket or pipe"},
    [GOROUTINE_SLEEP] = {"sleeps", "sleep", ""},
    [GOROUTINE_CONDITION] = {"waits", "wait", " on a sync.Cond"},
    [GOROUTINE_WAIT_GROUP] = {"waits", "wait", " for a sync.WaitGroup"},
    [GOROUTINE_SEND] = {"waits", "wait", " to send on a channel"},
    [GOROUTINE_NIL_CHANNEL] = {"waits", "wait", " for ever on a nil channel"},
    [GOROUTINE_MUTEX] = {"waits", "wait", " to lock a mutex"},
    [GOROUTINE_READ_LOCK] = {"waits", "wait", " to lock a sync.RWMutex for reading"},
    [GOROUTINE_WRITE_LOCK] = {"waits", "wait", " to lock a sync.RWMutex for writing"},
};

static void write_phrase(FILE *stream, const struct goroutine_group *group, size_t count)
{
    fprintf(stream, " %s%s", count == 1 ? phrases[group->wait].one : phrases[group->wait].many,
            phrases[group->wait].rest);
    if (group->wait == GOROUTINE_OTHER)
        fprintf(stream, " (%s)", group->state);
}

static void write_frame(FILE *stream, const char *lead, const struct dump_frame *frame)
{
    SCOPED(pointer_free) char *text = NULL;
    location_text_append(&text, lead, frame);
    fputs(text, stream);
}

static void write_place(const struct dump_printer *printer, const struct goroutine_place *place)
{
    fprintf(printer->stream, "%zu goroutine%s", place->count, text_plural((long long)place->count));
    const struct dump_process *processes = printer->dump->processes; /* targets come first */
    if (arrlenu(processes) > 1 && processes[1].is_target)
        fprintf(printer->stream, " of process %d", place->process->pid);
    write_phrase(printer->stream, place->group, place->count);
    if (place->frame)
        write_frame(printer->stream, ", in ", place->frame);
    else if (place->group->created_by)
        write_frame(printer->stream, ", started by ", place->group->created_by);
    fputc('\n', printer->stream);
}

/* An array. */
static struct goroutine_place *select_places(const struct dump_printer *printer,
                                             enum goroutine_standing standing)
{
    struct goroutine_place *places = NULL;
    array_each(place, printer->findings->goroutines)
        if (place->standing == standing)
            arrput(places, *place);
    return places;
}

static void write_paragraph(const struct dump_printer *printer, const char *heading,
                            const struct goroutine_place *places)
{
    dump_printer_start_paragraph(printer);
    dump_printer_print(printer, EMPHASIS_BOLD, "%s", heading);
    size_t listed = dump_printer_limit(printer, arrlenu(places), LISTED_PLACES), unlisted = 0;
    for (size_t i = 0; i < listed; i++) {
        fputs(i ? "  " : ": ", printer->stream);
        write_place(printer, &places[i]);
    }
    for (size_t i = listed; i < arrlenu(places); i++)
        unlisted += places[i].count;
    if (unlisted)
        fprintf(printer->stream, "  and %zu more in %zu other places\n", unlisted,
                arrlenu(places) - listed);
}

static void write_still(const struct dump_printer *printer, enum goroutine_standing standing)
{
    SCOPED(array_free) struct goroutine_place *places = select_places(printer, standing);
    if (!places)
        return;
    write_paragraph(printer, standing == GOROUTINES_PILED_UP ? "PILE-UP" : "BLOCKED", places);
    int64_t second_look = places->process->goroutines->second_look;
    if (second_look)
        fprintf(printer->stream,
                "  none of them ran in the next %s; dump again to see whether it lasts\n",
                duration_show(second_look).text);
    else
        fputs("  this is one moment, so it may be only a brief queue\n", printer->stream);
}

/* Whether the ordinary places come before the verdict. */
static bool is_large(const struct goroutine_place *ordinary)
{
    return ordinary && ordinary->count >= LARGE_GROUP;
}

void goroutine_text_write_headline(const struct dump_printer *printer)
{
    SCOPED(array_free)
    struct goroutine_place *contending = select_places(printer, GOROUTINES_CONTENDING);
    SCOPED(array_free)
    struct goroutine_place *ordinary = select_places(printer, GOROUTINES_ORDINARY);
    const struct goroutine_place *first = printer->findings->goroutines;
    bool is_pile_first = first && first->standing == GOROUTINES_PILED_UP;
    write_still(printer, is_pile_first ? GOROUTINES_PILED_UP : GOROUTINES_STUCK_AT_LOCK);
    write_still(printer, is_pile_first ? GOROUTINES_STUCK_AT_LOCK : GOROUTINES_PILED_UP);
    if (contending) {
        write_paragraph(printer, "CONTENTION", contending);
        fputs("  their queues have moved since, so they are slowed but not stuck\n",
              printer->stream);
    }
    if (is_large(ordinary))
        write_paragraph(printer,
                        goroutine_text_has_trouble(printer) ? "Other goroutines" : "Goroutines",
                        ordinary);
}

bool goroutine_text_has_trouble(const struct dump_printer *printer)
{
    return printer->findings->goroutines &&
           printer->findings->goroutines->standing != GOROUTINES_ORDINARY;
}

void goroutine_text_write_notes(const struct dump_printer *printer)
{
    SCOPED(array_free)
    struct goroutine_place *ordinary = select_places(printer, GOROUTINES_ORDINARY);
    if (ordinary && !is_large(ordinary))
        write_paragraph(printer,
                        goroutine_text_has_trouble(printer) ? "Other goroutines" : "Goroutines",
                        ordinary);
    array_each(process, printer->dump->processes) {
        if (!process->goroutines || !process->goroutines->problem)
            continue;
        dump_printer_start_paragraph(printer);
        fprintf(printer->stream, "%s of process %d are not shown: %s\n",
                process->goroutines->groups ? "Some goroutines" : "The goroutines", process->pid,
                process->goroutines->problem);
    }
}

static void write_members(const struct dump_printer *printer, const struct goroutine *members)
{
    size_t count = arrlenu(members), listed = dump_printer_limit(printer, count, LISTED_IDS);
    if (count == 1) {
        dump_printer_print(printer, EMPHASIS_BOLD, "  goroutine %" PRIu64, members->id);
        return;
    }
    dump_printer_print(printer, EMPHASIS_BOLD, "  %zu goroutines", count);
    for (size_t i = 0; i < listed; i++)
        fprintf(printer->stream, "%s%" PRIu64, i ? ", " : " (", members[i].id);
    fputs(listed < count ? ", ...)" : ")", printer->stream);
}

static void write_creator(FILE *stream, const struct goroutine_group *group)
{
    if (!group->created_by)
        return;
    uint64_t parent = group->members->parent;
    array_each(member, group->members)
        parent = member->parent == parent ? parent : 0;
    write_frame(stream, "    started by ", group->created_by);
    if (parent)
        fprintf(stream, " in goroutine %" PRIu64, parent);
    fputc('\n', stream);
}

static void write_group(const struct dump_printer *printer, const struct goroutine_group *group)
{
    fputc('\n', printer->stream);
    write_members(printer, group->members);
    write_phrase(printer->stream, group, arrlenu(group->members));
    fputc('\n', printer->stream);
    SCOPED(array_free) struct dump_frame *frames = NULL;
    array_each(frame, group->frames)
        if (!goroutine_places_is_internal(frame->function))
            arrput(frames, *frame);
    if (group->frames) {
        struct dump_thread thread = {.walk_end = group->walk_end,
                                     .frames =
                                         printer->style.full || !frames ? group->frames : frames};
        SCOPED(array_free) thread_list alone = NULL;
        arrput(alone, &thread);
        stack_text_write(printer, alone);
    } else {
        fprintf(printer->stream, "    [no stack: %s]\n",
                group->walk_end == WALK_NOT_CAPTURED ? "it did not stand still to be read"
                                                     : "it is not in the program's own Go code");
    }
    write_creator(printer->stream, group);
}

static void write_section(const struct dump_printer *printer, const struct dump_process *process)
{
    SCOPED(array_free)
    const struct goroutine_group **groups = goroutine_places_order_groups(process->goroutines);
    size_t own = 0, runtime = 0, shown = 0;
    array_each(group, groups) {
        *((*group)->is_runtime ? &runtime : &own) += arrlenu((*group)->members);
        shown += printer->style.full || !(*group)->is_runtime;
    }
    dump_printer_start_paragraph(printer);
    dump_printer_print(printer, EMPHASIS_BOLD, "Goroutines of process %d", process->pid);
    fprintf(printer->stream, " (%s): %zu, and %zu of the runtime's own\n",
            process->goroutines->version ?: "Go", own, runtime);
    size_t listed = dump_printer_limit(printer, shown, LISTED_GROUPS), unlisted = 0;
    for (size_t i = 0; i < listed; i++)
        write_group(printer, groups[i]);
    for (size_t i = listed; i < shown; i++)
        unlisted += arrlenu(groups[i]->members);
    if (unlisted)
        fprintf(printer->stream, "\n  and %zu goroutines with other stacks; --full shows them\n",
                unlisted);
}

void goroutine_text_write_stacks(const struct dump_printer *printer)
{
    array_each(process, printer->dump->processes)
        if (process->goroutines && process->goroutines->groups)
            write_section(printer, process);
}
