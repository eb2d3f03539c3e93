#include "report/dump/thread_text.h"

#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/text.h"
#include "report/dump/program_frames.h"
#include "report/dump/wait_text.h"

enum { LISTED_NAMES = 2, LISTED_RANGES = 3, LISTED_HOLDERS = 3, GUTTER = 4, LINE_WIDTH = 100 };

static void append_names(const struct dump_printer *printer, char **text, thread_list group)
{
    SCOPED(interner_clear) struct interner names = {0};
    array_each(thread, group)
        interner_add(&names, (*thread)->name, strlen((*thread)->name));
    size_t count = arrlenu(names.entries),
           listed = dump_printer_limit(printer, count, LISTED_NAMES);
    for (size_t i = 0; i < listed; i++)
        memory_append(text, "%s\"%s\"", i ? ", " : " ", (const char *)names.entries[i].bytes);
    if (listed < count)
        memory_append(text, ", ...");
}

static void append_ids(const struct dump_printer *printer, char **text, thread_list group)
{
    size_t count = arrlenu(group), next = 0;
    for (size_t ranges = 0; next < count && (ranges < LISTED_RANGES || printer->style.full);
         ranges++) {
        size_t first = next++;
        while (next < count && group[next]->tid == group[next - 1]->tid + 1)
            next++;
        memory_append(text, "%s%d", first ? ", " : " (", group[first]->tid);
        if (next - first > 1)
            memory_append(text, "-%d", group[next - 1]->tid);
    }
    memory_append(text, "%s)", next < count ? ", ..." : "");
}

char *thread_text_label(const struct dump_printer *printer, thread_list group)
{
    struct dump_process *process = NULL;
    dump_find_thread(printer->dump, group[0]->tid, &process);
    bool names_process = process && arrlenu(printer->dump->processes) > 1;
    if (names_process && arrlenu(process->threads) == 1)
        return memory_format("process %d \"%s\"", process->pid, group[0]->name);

    char *text = NULL;
    if (arrlenu(group) == 1) {
        memory_append(&text, "thread %d \"%s\"", group[0]->tid, group[0]->name);
    } else {
        memory_append(&text, "%zu threads", arrlenu(group));
        append_names(printer, &text, group);
        append_ids(printer, &text, group);
    }
    if (names_process)
        memory_append(&text, " of process %d", process->pid);
    return text;
}

static void append_holder(const struct dump_printer *printer, char **text,
                          const struct dump_thread *waiter, const struct dump_holder *holder)
{
    pid_t id = holder->tid ? holder->tid : holder->pid;
    struct dump_process *own = NULL;
    dump_find_thread(printer->dump, waiter->tid, &own);
    const struct dump_thread *thread = dump_find_thread(printer->dump, id, NULL);
    if (holder->is_gone && !id)
        memory_append(text, "a thread that is gone");
    else if (holder->heir && !(waiter->cause && waiter->cause->kind == CAUSE_ABANDONED))
        memory_append(text, "%d if it was taken before a fork, or else by %d, which is gone",
                      holder->heir, id);
    else if (holder->is_gone)
        memory_append(text, "%d, which is gone", id);
    else if (holder->tid == waiter->tid)
        memory_append(text, "itself");
    else if (thread && own && own->pid != holder->pid)
        memory_append(text, "%d \"%s\"", id, thread->name);
    else
        memory_append(text, "%s%d", holder->tid ? "" : "process ", id);
}

char *thread_text_status(const struct dump_printer *printer, thread_list group)
{
    const struct dump_thread *thread = group[0];
    const struct dump_wait *wait = &thread->wait;
    bool is_one = arrlenu(group) == 1;
    const char *is = is_one ? "is" : "are";
    bool is_stopped = dump_state_is_stopped(thread->state);
    const char *how = thread->state == DUMP_FROZEN   ? "frozen"
                      : thread->state == DUMP_TRACED ? "stopped by a tracer"
                                                     : "stopped by a signal";
    if (is_stopped && (wait->kind == WAIT_STOPPED || wait->kind == WAIT_NONE))
        return memory_format("%s %s", is, how);
    if (wait->kind == WAIT_NONE)
        return memory_format("%s %s", is, dump_state_name(thread->state));

    char *text = NULL;
    SCOPED(pointer_free) char *phrase = wait_text_phrase(wait);
    memory_append(&text, "%s %s", is_one ? "waits" : "wait", phrase);
    size_t count = arrlenu(wait->holders),
           listed = dump_printer_limit(printer, count, LISTED_HOLDERS);
    for (size_t i = 0; i < listed; i++) {
        memory_append(&text, "%s", i ? ", " : wait_text_before_holders(wait));
        append_holder(printer, &text, thread, &wait->holders[i]);
    }
    if (listed < count)
        memory_append(&text, " and %zu more", count - listed);
    if (wait->changes_hands)
        memory_append(&text, ", which keeps changing hands");
    if (wait->is_timed && wait->needs_all_holders && count)
        memory_append(&text, " (may time out)");
    if (is_stopped)
        memory_append(&text, ", and %s %s", is, how);
    return text;
}

/* `in post_entry (ledger.c:88)`, or "" if the thread has no such frame with a name. */
static char *location_of(const struct dump_thread *thread)
{
    const struct dump_frame *frame = program_frames_innermost(thread);
    if (!frame || frame->is_unnamed)
        return memory_copy_text("");
    if (!frame->file || !frame->line)
        return memory_format("in %s", frame->function);
    return memory_format("in %s (%s:%u)", frame->function, text_base_name(frame->file),
                         frame->line);
}

struct row {
    char *sentence, *location;
};

static bool fits_beside(int column, const struct row *row)
{
    return column + GUTTER + (int)strlen(row->location) <= LINE_WIDTH;
}

/* Source locations line up in a column; one that does not fit goes on the next line. */
static void write_rows(const struct dump_printer *printer, int indent, const struct row *rows)
{
    int column = 0;
    array_each(row, rows)
        if (fits_beside(indent + (int)strlen(row->sentence), row))
            column = MAX(column, indent + (int)strlen(row->sentence));
    array_each(row, rows) {
        int end = fprintf(printer->stream, "%*s%s", indent, "", row->sentence);
        int start = end <= column && fits_beside(column, row) ? column : end;
        if (*row->location && fits_beside(start, row))
            fprintf(printer->stream, "%*s", start + GUTTER - end, "");
        else if (*row->location)
            fprintf(printer->stream, "\n%*s", indent + GUTTER, "");
        fprintf(printer->stream, "%s\n", row->location);
    }
}

void thread_text_write_waits(const struct dump_printer *printer, int indent, thread_list threads,
                             size_t limit)
{
    SCOPED(array_free_arrays)
    thread_list *groups = thread_groups_make(printer->dump, threads, SAME_WAIT | SAME_LOCATION);
    SCOPED(array_free) struct row *rows = NULL;
    size_t unlisted = arrlenu(threads);
    for (size_t i = 0; i < dump_printer_limit(printer, arrlenu(groups), limit); i++) {
        SCOPED(pointer_free) char *label = thread_text_label(printer, groups[i]);
        SCOPED(pointer_free) char *status = thread_text_status(printer, groups[i]);
        arrput(rows,
               ((struct row){memory_format("%s %s", label, status), location_of(groups[i][0])}));
        unlisted -= arrlenu(groups[i]);
    }
    write_rows(printer, indent, rows);
    if (unlisted)
        fprintf(printer->stream, "%*sand %zu more threads\n", indent, "", unlisted);
    array_each(row, rows) {
        free(row->sentence);
        free(row->location);
    }
}
