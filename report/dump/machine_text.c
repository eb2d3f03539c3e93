#include "report/dump/machine_text.h"

#include "base/array.h"
#include "base/text.h"
#include "report/dump/thread_text.h"
#include "report/dump/wait_purpose.h"

enum { LISTED_ROWS = 8 };

static void write_unread(FILE *stream, const struct named_processes *unread)
{
    fputs("  not read:", stream);
    for (size_t i = 0; i < unread->count && i < COUNT_OF(unread->first); i++)
        fprintf(stream, "%s %d \"%s\"", i ? "," : "", unread->first[i].pid, unread->first[i].name);
    if (unread->count > COUNT_OF(unread->first))
        fprintf(stream, " and %zu more", unread->count - COUNT_OF(unread->first));
    fputc('\n', stream);
}

void machine_text_write_blocked(const struct dump_printer *printer)
{
    SCOPED(array_free) thread_list threads = NULL;
    array_each(process, printer->dump->processes)
        array_each(thread, process->threads)
            if (thread->state == DUMP_UNINTERRUPTIBLE && !thread->wait.mount.point)
                arrput(threads, thread);
    const struct named_processes *unread = &printer->dump->left_out.blocked;
    size_t count = arrlenu(threads) + unread->count;
    if (!count)
        return;
    dump_printer_start_paragraph(printer);
    dump_printer_print(printer, EMPHASIS_ALARM, "D STATE");
    fprintf(printer->stream, ": %zu thread%s in the kernel, and cannot be interrupted\n", count,
            count == 1 ? " waits" : "s wait");
    thread_text_write_waits(printer, 2, threads, LISTED_ROWS);
    if (unread->count)
        write_unread(printer->stream, unread);
}

static size_t count_unexplained_lock_waits(const struct dump *dump)
{
    size_t count = 0;
    array_each(process, dump->processes)
        array_each(thread, process->threads)
            count += wait_purpose_of(&thread->wait) == PURPOSE_LOCK && !thread->is_behind_cause &&
                     !thread->is_runtime_idle;
    return count;
}

void machine_text_write_idle(const struct dump_printer *printer)
{
    if (*printer->has_paragraph)
        return;
    dump_printer_start_paragraph(printer);
    dump_printer_print(printer, EMPHASIS_BOLD, "WAITING");
    size_t count = count_unexplained_lock_waits(printer->dump);
    if (count) {
        fprintf(printer->stream,
                ": no deadlock found, but %zu thread%s for a lock whose holder is unknown or was "
                "not read\n",
                count, count == 1 ? " waits" : "s wait");
        return;
    }
    fprintf(printer->stream,
            ": no deadlock found, and no thread%s runs, is in D state or waits for a known lock\n",
            printer->dump->left_out.denied ? " that was read" : "");
}

void machine_text_write_left_out(const struct dump_printer *printer)
{
    const struct dump_left_out *left_out = &printer->dump->left_out;
    if (left_out->idle || left_out->denied)
        dump_printer_start_paragraph(printer);
    if (left_out->idle)
        fprintf(printer->stream, "Left out: %zu idle process%s; --all shows %s\n", left_out->idle,
                left_out->idle == 1 ? "" : "es", left_out->idle == 1 ? "it" : "them");
    if (left_out->denied == 1)
        fprintf(printer->stream, "Not read: %s\n", left_out->denial);
    else if (left_out->denied)
        fprintf(printer->stream, "Not read: %zu processes. For one, %s\n", left_out->denied,
                left_out->denial);
}
