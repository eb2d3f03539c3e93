#include "report/dump/event_loop_text.h"

#include "base/array.h"
#include "report/dump/thread_selection.h"
#include "report/dump/thread_text.h"

enum { LISTED_ROWS = 6 };

static bool runs_python(const struct dump_thread *thread)
{
    array_each(frame, thread->frames)
        if (frame->kind == CODE_PYTHON || strstr(frame->function, "PyEval_"))
            return true;
    return false;
}

void event_loop_text_write(const struct dump_printer *printer)
{
    SCOPED(array_free) thread_list all = thread_selection_by_traits(printer->dump, 0, 0);
    SCOPED(array_free) thread_list blocking = NULL;
    array_each(thread, all)
        if ((*thread)->blocks_event_loop)
            arrput(blocking, *thread);
    if (!blocking)
        return;
    dump_printer_start_paragraph(printer);
    dump_printer_print(printer, EMPHASIS_BOLD, "BLOCKED EVENT LOOP");
    fputs(
        runs_python(blocking[0])
            ? ": an asyncio task is in a blocking call, and no other task runs until that returns\n"
            : ": the main thread is in a blocking call, and no callback runs until that returns\n",
        printer->stream);
    thread_text_write_waits(printer, 2, blocking, LISTED_ROWS);
}
