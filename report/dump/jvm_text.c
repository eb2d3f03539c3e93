#include "report/dump/jvm_text.h"

#include "base/array.h"
#include "base/text.h"
#include "report/dump/thread_text.h"

enum { LISTED_ROWS = 3 };

void jvm_text_write_pauses(const struct dump_printer *printer)
{
    array_each(process, printer->dump->processes) {
        if (!process->is_collecting)
            continue;
        SCOPED(array_free) thread_list paused = NULL;
        array_each(thread, process->threads)
            if (thread->wait.kind == WAIT_GC)
                arrput(paused, thread);
        dump_printer_start_paragraph(printer);
        dump_printer_print(printer, EMPHASIS_BOLD, "GC PAUSE");
        fprintf(printer->stream,
                ": the JVM of process %d is collecting garbage, and runs no Java until that ends\n",
                process->pid);
        thread_text_write_waits(printer, 2, paused, LISTED_ROWS);
    }
}

thread_list jvm_text_take_idle(const struct dump_printer *printer, thread_list *threads)
{
    thread_list idle = NULL;
    size_t kept = 0;
    array_each(thread, *threads) {
        if ((*thread)->is_runtime_idle && !printer->style.full &&
            (!findings_is_in_trouble(printer->findings, *thread) || (*thread)->is_behind_cause))
            arrput(idle, *thread);
        else
            (*threads)[kept++] = *thread;
    }
    arrsetlen(*threads, kept);
    return idle;
}

void jvm_text_write_idle(const struct dump_printer *printer, thread_list idle)
{
    if (idle)
        fprintf(printer->stream, "\n  and %zu idle thread%s of the JVM's own; --full shows them\n",
                arrlenu(idle), text_plural(arrlen(idle)));
}
