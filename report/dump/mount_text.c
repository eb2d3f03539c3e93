#include "report/dump/mount_text.h"

#include "base/array.h"
#include "base/duration.h"
#include "base/text.h"
#include "report/dump/thread_text.h"
#include "report/dump/wait_text.h"

enum { LISTED_ROWS = 6 };

/* Writes those that wait on the same mount as the first, and leaves the others in the list. */
static void write_hung_mount(const struct dump_printer *printer, thread_list *threads)
{
    const struct wait_mount *mount = &(*threads)[0]->wait.mount;
    SCOPED(array_free) thread_list all = TAKE(*threads);
    SCOPED(array_free) thread_list waiters = NULL;
    array_each(thread, all) {
        thread_list *list = strcmp((*thread)->wait.mount.point, mount->point) ? threads : &waiters;
        arrput(*list, *thread);
    }
    SCOPED(pointer_free) char *name = wait_text_mount(mount);
    dump_printer_start_paragraph(printer);
    dump_printer_print(printer, EMPHASIS_ALARM, "HUNG MOUNT");
    fprintf(printer->stream, " %s: no answer in %s, to %zu thread%s or to stacktap\n", name,
            duration_show(mount->silence).text, arrlenu(waiters), text_plural(arrlen(waiters)));
    thread_text_write_waits(printer, 2, waiters, LISTED_ROWS);
}

void mount_text_write(const struct dump_printer *printer)
{
    SCOPED(array_free) thread_list threads = NULL;
    array_each(process, printer->dump->processes)
        array_each(thread, process->threads)
            if (thread->wait.mount.point)
                arrput(threads, thread);
    while (threads)
        write_hung_mount(printer, &threads);
}
