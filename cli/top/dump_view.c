#include "cli/top/dump_view.h"

#include <curses.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/utf8.h"
#include "inspect/dump_collect.h"
#include "report/dump_report.h"

enum { SIDEWAYS_STEP = 20 };

struct dump_view {
    char *text;
    char **lines; /* array, into `text` */
    size_t first_line, first_column;
};

static void dump_view_clear(struct dump_view *view)
{
    free(view->text);
    arrfree(view->lines);
}

static char *copy_line(void *context, size_t index)
{
    const struct dump_view *view = context;
    const char *rest = view->lines[index];
    for (size_t column = 0; *rest && column < view->first_column; column++)
        while (utf8_continues(*++rest))
            continue;
    return memory_copy_text(rest);
}

static bool take_dump(struct dump_view *view, const struct top_options *options, pid_t pid,
                      struct error *error)
{
    SCOPED(array_free) pid_t *pids = NULL;
    arrput(pids, pid);
    OWNED(dump) *dump = dump_collect(pids,
                                     &(struct dump_collect_options){
                                         .capture = options->sampling.sampler,
                                         .goroutines = true,
                                         .frames = options->view.frames,
                                         .search = &options->debug,
                                     },
                                     error);
    if (!dump)
        return false;
    size_t size;
    FILE *stream = memory_open_stream(&view->text, &size);
    dump_report_text(stream, dump, (struct dump_style){0});
    memory_close_stream(stream);
    for (char *rest = view->text; rest && *rest;)
        arrput(view->lines, strsep(&rest, "\n"));
    return true;
}

/* False if it is the key for going back. */
static bool press(struct dump_view *view, int key, size_t page_rows)
{
    size_t count = arrlenu(view->lines);
    if (key == KEY_RIGHT)
        view->first_column += SIDEWAYS_STEP;
    else if (key == KEY_LEFT && view->first_column)
        view->first_column -= SIDEWAYS_STEP;
    else if (!screen_move_cursor(key == ' ' ? KEY_NPAGE : key, &view->first_line,
                                 count - MIN(count, page_rows) + 1, page_rows))
        return !screen_key_goes_back(key);
    return true;
}

bool dump_view_run(struct session *session, pid_t pid, int64_t deadline, struct error *error)
{
    SCOPED(dump_view_clear) struct dump_view view = {0};
    SCOPED(pointer_free) char *title = memory_format("stacktap dump %d", pid);
    struct page page = {.heading = {title},
                        .help = "q quit  Esc back  arrows and Space scroll",
                        .if_empty = "Reading its threads",
                        .scrolls = true,
                        .row = copy_line,
                        .context = &view};
    session_draw(session, &page);
    if (!take_dump(&view, session->options, pid, error))
        return false;
    page.rows = arrlenu(view.lines);
    while (!session->has_ended && clock_now() < deadline) {
        page.cursor = view.first_line;
        struct session_event event = session_wait(session, &page, -1, deadline);
        for (int key; event.has_keys && (key = session_next_key(session));)
            if (!press(&view, key, screen_page_rows(session->screen)))
                return true;
        if (event.wants_suspense)
            signals_suspend(NULL, NULL);
    }
    return true;
}
