#include "cli/top/machine_view.h"

#include <curses.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/scheduling.h"
#include "cli/cli.h"
#include "cli/top/dump_view.h"
#include "cli/top/sampled_view.h"
#include "report/top/machine_table.h"

#define TITLE "All processes"

enum { FEWEST_PLAIN_ROWS = 10, MOST_PLAIN_ROWS = 40 };

struct machine_view {
    struct session *session;
    struct machine_load machine;
    struct process_loads loads;
    struct machine_table table; /* empty until there are two readings */
    enum machine_order order;
    size_t cursor;
    pid_t followed; /* once moved, the cursor stays with its process as the order changes */
    bool is_paused;
    int64_t due, end;
};

static void machine_view_clear(struct machine_view *view)
{
    machine_table_clear(&view->table);
    process_loads_clear(&view->loads);
}

static void sort(struct machine_view *view)
{
    machine_table_clear(&view->table);
    view->table = machine_table_build(&view->machine, &view->loads, view->order);
    view->cursor = 0;
    array_each(row, view->table.rows)
        if ((*row)->pid == view->followed)
            view->cursor = (size_t)(row - view->table.rows);
}

static void measure(struct machine_view *view)
{
    HURRY_IF(true);
    machine_load_update(&view->machine);
    process_loads_update(&view->loads);
}

static bool print_page(struct machine_view *view, struct error *error)
{
    const struct machine_table *table = &view->table;
    if (!session_start_text(view->session, TITLE))
        return true;
    printf("%s\n%s\n%s\n%s\n", table->pressure, table->cpus, table->summary, machine_table_columns);
    size_t count = arrlenu(table->rows), shown = 0;
    for (; shown < MIN(count, MOST_PLAIN_ROWS) &&
           (shown < FEWEST_PLAIN_ROWS || !machine_table_is_idle(table->rows[shown]));
         shown++) {
        SCOPED(pointer_free) char *text = machine_table_row(table->rows[shown]);
        puts(text);
    }
    if (shown < count)
        printf("%8s(%zu more)\n", "", count - shown);
    putchar('\n');
    return session_end_text(view->session, error);
}

static bool sample(struct machine_view *view, pid_t pid, struct error *error)
{
    SCOPED(pointer_free) char *word = memory_format("%d", pid);
    SCOPED(targets_clear) struct targets targets = {0};
    arrput(targets.words, word);
    int64_t duration = view->end == INT64_MAX ? 0 : MAX(1, view->end - clock_now());
    OWNED(sampled_view) *sampled = sampled_view_create(view->session, &targets, duration, error);
    return sampled && sampled_view_run(sampled, true, error) && sampled_view_finish(sampled);
}

static void open_row(struct machine_view *view, bool wants_dump)
{
    const struct process_load *load = view->table.rows[view->cursor];
    view->followed = load->pid;
    stderr_buffer_dismiss(&view->session->stderr_buffer);
    struct proc_stat stat;
    struct error error;
    /* The row may be old, as after a pause, and its PID another's. */
    if (!proc_peek_stat(load->pid, &stat) || stat.start_ticks != load->stat.start_ticks)
        cli_say("process %d has exited", load->pid);
    else if (wants_dump ? !dump_view_run(view->session, load->pid, view->end, &error)
                        : !sample(view, load->pid, &error))
        cli_fail(&error);
}

static void press(struct machine_view *view, int key)
{
    size_t rows = arrlenu(view->table.rows);
    if (!rows)
        return;
    if (screen_key_enters(key) || key == 'd') {
        open_row(view, key == 'd');
    } else if (key == 's' || key == KEY_HOME) {
        view->order = (view->order + (key == 's')) % MACHINE_ORDER_COUNT;
        view->followed = 0;
        sort(view);
    } else if (key == 'p' || key == ' ') {
        view->is_paused = !view->is_paused;
    } else if (screen_move_cursor(key, &view->cursor, rows,
                                  screen_page_rows(view->session->screen))) {
        view->followed = view->table.rows[view->cursor]->pid;
    }
}

static char *make_row(void *table, size_t index)
{
    return machine_table_row(((struct machine_table *)table)->rows[index]);
}

static void await_event(struct machine_view *view)
{
    struct machine_table *table = &view->table;
    struct page page = {.heading = {view->is_paused ? "PAUSED  " TITLE : TITLE, table->pressure,
                                    table->cpus, table->summary},
                        .columns = table->rows ? machine_table_columns : NULL,
                        .help = "q quit  Enter sample  d dump  s sort  p pause",
                        .rows = arrlenu(table->rows),
                        .cursor = view->cursor,
                        .row = make_row,
                        .context = table};
    struct session_event event = session_wait(view->session, &page, -1, MIN(view->due, view->end));
    for (int key; event.has_keys && (key = session_next_key(view->session));)
        press(view, key);
    if (event.wants_suspense)
        signals_suspend(NULL, NULL);
}

bool machine_view_run(struct session *session, int64_t duration, struct error *error)
{
    SCOPED(machine_view_clear)
    struct machine_view view = {.session = session,
                                .end = duration ? clock_now() + duration : INT64_MAX};
    measure(&view);
    view.due = MIN(clock_now() + session_first_interval(session), view.end);
    while (!session->has_ended && (clock_now() < view.end || !view.table.summary)) {
        await_event(&view);
        if (clock_now() < view.due || session->has_ended)
            continue;
        view.due = clock_now() + session->options->interval;
        if (view.is_paused)
            continue;
        measure(&view);
        sort(&view);
        if (!session->screen && !print_page(&view, error))
            return false;
    }
    return true;
}
