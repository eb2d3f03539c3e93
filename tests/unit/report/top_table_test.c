#include "report/top/table.h"

#include "base/array.h"
#include "base/duration.h"
#include "tests/harness/stores.h"
#include "tests/harness/test.h"

/* One second, in which thread 1 is starved and threads 2 and 3 wait for locks. */
static struct history history_of(struct view_options options)
{
    struct profile *window = store_window(1, 0, SECOND, "m;work 10\nm;work;queued 90");
    store_add_lock_wait(window, 2, "m;get 75", "cache\033lock", "m;put;wait");
    store_add_lock_wait(window, 2, "m;get 25", "cache\033lock", "m;log");
    store_add_lock_wait(window, 3, "m;log 100", "log_lock", NULL);
    struct history history = {.options = options, .span = SECOND};
    history_add(&history, window);
    return history;
}

static char *show(const struct history *history, struct table_query query)
{
    SCOPED(table_clear) struct table table = table_build(history, &query);
    char *text = test_format("%s\n%s\n%s\n", table.summary, table.states, table.columns);
    array_each(row, table.rows)
        text = test_format("%s%s\n", text, row->text);
    return text;
}

TEST(a_starved_thread_is_shown_as_queued)
{
    SCOPED(history_clear) struct history history = history_of((struct view_options){0});
    ck_assert_str_eq(
        show(&history, (struct table_query){.lists_threads = true, .mode = VIEW_RUNNABLE}),
        "Runnable time over the last 1.0 s: 100 samples, 1.00 threads on average\n"
        "Mean threads: 0.10 running, 0.90 queued, 2.00 waiting\n"
        "RUNNING*  QUEUED    TOTAL   THREAD              TID  MOSTLY\n"
        "   10.0%    90.0%   100.0%  main                  1  queued in queued\n");
    assert_contains(show(&history, (struct table_query){.mode = VIEW_CPU}), ": 10 samples");
    assert_contains(show(&history, (struct table_query){.mode = VIEW_QUEUED}), ": 90 samples");
    assert_contains(show(&history, (struct table_query){.tid = 2}),
                    "0.00 running, 0.00 queued, 1.00 waiting");
}

TEST_EACH(blame_shows_holders_whichever_mode_it_began_in, 2)
{
    SCOPED(history_clear)
    struct history history = history_of((struct view_options){.mode = _i ? VIEW_BLAME : VIEW_WALL});
    char *text = show(&history, (struct table_query){.mode = VIEW_BLAME});
    assert_contains(text, "   50.0%    50.0%  [no known holder]\n");
    assert_contains(text, "    0.0%    37.5%  put\n");
    assert_lacks(text, "get");
    text = show(&history, (struct table_query){.mode = VIEW_BLAME, .lists_threads = true});
    assert_contains(text, "main                  2  cache\uFFFDlock; holder: file in wait\n");
    assert_contains(text, "main                  3  log_lock; no known holder\n");
    text = show(&history, (struct table_query){.mode = VIEW_WAIT});
    assert_contains(text, "  get\n");
    assert_lacks(text, "put");
}

TEST(a_pattern_matches_the_stacks_that_the_mode_shows)
{
    SCOPED(history_clear)
    struct history history = history_of((struct view_options){.focus = "log"});
    assert_contains(show(&history, (struct table_query){.mode = VIEW_WAIT}), ": 100 samples");
    char *text = show(&history, (struct table_query){.mode = VIEW_BLAME, .lists_threads = true});
    assert_contains(text, ": 25 samples");
    assert_contains(text, "    0.0%     0.0%   100.0%  main ");
}
