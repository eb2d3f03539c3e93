#include "cli/top/sampled_view.h"

#include <sys/param.h>

#include "base/array.h"
#include "base/blockage.h"
#include "base/duration.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/top/navigation.h"
#include "sampler/naming.h"
#include "target/live/memory_files.h"

#define NAMING_PATIENCE (60 * SECOND)

enum { PLAIN_FUNCTIONS = 15, PLAIN_THREADS = 10 };

struct sampled_view {
    struct session *session;
    struct targets *targets;
    struct sampler *sampler;
    struct name_cache *names;
    struct history history;
    struct navigation navigation;
    struct summary summary;
    char *title;
    bool history_is_stale; /* windows were missed */
    bool has_ended;
};

void sampled_view_destroy(struct sampled_view *view)
{
    sampler_release(&view->sampler);
    name_cache_destroy(view->names);
    navigation_clear(&view->navigation);
    history_clear(&view->history);
    free(view->title);
    free(view);
}

static char *describe_first(pid_t pid, int64_t processes)
{
    SCOPED(fd_close) int process = proc_open(pid);
    SCOPED(pointer_free) char *command = memory_files_command(process);
    char *text = memory_format("%d (%.60s)", pid, command);
    if (processes > 1)
        memory_append(&text, " and %lld more", (long long)processes - 1);
    return text;
}

struct sampled_view *sampled_view_create(struct session *session, struct targets *targets,
                                         int64_t duration, struct error *error)
{
    const struct top_options *options = session->options;
    OWNED(sampled_view) *view = NEW(struct sampled_view);
    *view = (struct sampled_view){
        .session = session,
        .targets = targets,
        .names = name_cache_create(NAMING_PATIENCE),
        .history = {.options = options->view, .span = options->span},
        .navigation = {.history = &view->history, .query.mode = options->view.mode},
        .summary = {.options = options->sampling.sampler, .omits_unnamed = true}};
    view->summary.options.duration = duration;
    view->summary.options.search = &options->debug;
    view->sampler = sampler_create(&view->summary.options, error);
    if (!view->sampler ||
        !targets_add(targets, view->sampler, options->sampling.sampler.children, error))
        return NULL;
    SCOPED(pointer_free)
    char *title = targets->selectors
                      ? targets_describe(targets)
                      : describe_first(targets->first, sampler_stats(view->sampler).processes);
    view->title = text_clean_command(title);
    navigation_refresh(&view->navigation);
    return TAKE(view);
}

static void print_table(const struct table *table, size_t most)
{
    size_t count = arrlenu(table->rows);
    printf("%s\n", table->columns);
    for (size_t i = 0; i < MIN(count, most); i++)
        printf("%s\n", table->rows[i].text);
    if (count > most)
        printf("%19s(%zu more)\n", "", count - most);
    putchar('\n');
}

static bool print_page(struct sampled_view *view, struct error *error)
{
    if (!session_start_text(view->session, view->title))
        return true;
    struct table_query query = {.lists_threads = true, .mode = view->history.options.mode};
    SCOPED(table_clear) struct table threads = table_build(&view->history, &query);
    printf("%s\n%s\n", view->navigation.table.summary, view->navigation.table.states);
    print_table(&view->navigation.table, PLAIN_FUNCTIONS);
    print_table(&threads, PLAIN_THREADS);
    return session_end_text(view->session, error);
}

/* Sampling goes on while the window is symbolized. */
static bool take_window(struct sampled_view *view, struct error *error)
{
    sampler_stop(view->sampler);
    OWNED(stack_counts) *counts = sampler_take(view->sampler);
    if (!view->has_ended && !sampler_start(view->sampler, error))
        return false;
    if (!counts->profile->samples)
        return true;
    OWNED(profile) *profile =
        naming_name_counts(counts, &view->session->options->debug, view->names);
    blockage_warn(&cli_warner);
    summary_count(&view->summary, profile);
    if (view->navigation.is_paused) {
        view->history_is_stale = true;
        return true;
    }
    if (view->history_is_stale)
        history_clear(&view->history);
    view->history_is_stale = false;
    history_add(&view->history, TAKE(profile));
    navigation_refresh(&view->navigation);
    return view->session->screen || print_page(view, error);
}

static bool suspend(struct sampled_view *view, struct error *error)
{
    sampler_stop(view->sampler);
    stack_counts_destroy(sampler_take(view->sampler));
    view->history_is_stale = true;
    return signals_suspend(view->sampler, error);
}

static char *copy_row(void *table, size_t index)
{
    return memory_copy_text(((const struct table *)table)->rows[index].text);
}

static bool await_event(struct sampled_view *view, int64_t deadline, bool may_leave,
                        struct error *error)
{
    struct session *session = view->session;
    struct navigation *navigation = &view->navigation;
    struct table *table = &navigation->table;
    SCOPED(pointer_free) char *place = navigation_title(navigation);
    SCOPED(pointer_free)
    char *state = memory_format("%s%s", navigation->is_paused ? "PAUSED  " : "", view->title);
    struct page page = {
        .heading = {state, table->summary, table->states, place},
        .columns = table->columns,
        .help = "q quit  t threads/functions  Enter open  Esc back  s sort  m mode  p pause",
        .if_empty = arrlenu(navigation->query.path) ? "No callers" : "No samples",
        .rows = arrlenu(table->rows),
        .cursor = navigation->cursor,
        .row = copy_row,
        .context = table};
    struct session_event event =
        session_wait(session, &page, sampler_finished_fd(view->sampler), deadline);
    for (int key; event.has_keys && !view->has_ended && (key = session_next_key(session));) {
        navigation_press(navigation, key, screen_page_rows(session->screen));
        view->has_ended = may_leave && navigation->wants_to_leave;
    }
    view->has_ended |= event.is_ready || session->has_ended;
    return !event.wants_suspense || suspend(view, error);
}

static bool watch(struct sampled_view *view, bool may_leave, struct error *error)
{
    const struct session *session = view->session;
    int64_t interval = session->options->interval, duration = view->summary.options.duration;
    int64_t start = clock_now();
    int64_t due = start + (session->screen ? session_first_interval(session) : interval);
    if (!sampler_start(view->sampler, error))
        return false;
    while (!view->has_ended && !session->has_ended) {
        /* Join a very short last window to the one before it. */
        bool is_last = duration && start + duration - due < interval / 4;
        int64_t deadline = is_last ? due + interval : due;
        if (!await_event(view, MIN(deadline, targets_next_search(view->targets)), may_leave,
                         error) ||
            (!view->has_ended && !targets_follow(view->targets, view->sampler, error)))
            return false;
        int64_t now = clock_now();
        if (now < deadline && !view->has_ended)
            continue;
        due = now + interval;
        if (!take_window(view, error))
            return false;
    }
    return true;
}

bool sampled_view_run(struct sampled_view *view, bool may_leave, struct error *error)
{
    int64_t cpu_time_before = summary_cpu_time();
    bool went_well = watch(view, may_leave, error);
    sampler_stop(view->sampler);
    view->summary.cpu_time = summary_cpu_time() - cpu_time_before;
    return went_well;
}

const struct summary *sampled_view_finish(struct sampled_view *view)
{
    view->summary.stats = sampler_stats(view->sampler);
    blockage_warn_finally(&cli_warner); /* one that began in the last window */
    if (view->summary.stats.targets_ended)
        cli_say("%s exited", view->title);
    targets_finish(view->targets);
    return &view->summary;
}
