/* `stacktap top` in tmux, started from an interactive shell, and as plain text. */
#include <regex.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/array.h"
#include "base/duration.h"
#include "tests/harness/recording.h"
#include "tests/harness/terminal.h"

#define FIRST_ROW(columns) "[^\n]*" columns "[^\n]*\n[^\n]*"

static void start_top(pid_t target, const char *environment, const char *options)
{
    terminal_start("");
    enter_command(test_format("stty -g >modes; %s stacktap top %d --interval 100ms %s", environment,
                              target, options),
                  "% +[0-9.]+%");
}

/* A column of the last row that has `part`, as a fraction. */
static double share_of(const char *text, const char *part, int column)
{
    const char *row = NULL;
    for (const char *at = text; (at = strstr(at, part)); at++)
        row = at;
    ck_assert_msg(row, "no '%s' in:\n%.3000s", part, text);
    while (row > text && row[-1] != '\n')
        row--;
    while (column-- > 0)
        row = strchr(row, '%') + 1;
    return strtod(row, NULL) / 100;
}

LONELY_TEST(shares_on_the_screen_are_those_that_the_target_measured)
{
    struct child target = target_start("periodic");
    start_top(target.pid, "", "-r 1000 --thread worker --span 1m");
    char *screen = await_screen(": [0-9]{4} samples");
    target_nudge(&target);
    char *rest = child_read_line(&target);
    double first = strtod(rest, &rest), second = strtod(rest, &rest);
    double whole = first + second + strtod(rest, NULL);
    ck_assert_double_eq_tol(share_of(screen, "%  first\n", 1), first / whole, 0.07);
    ck_assert_double_eq_tol(share_of(screen, "%  second\n", 1), second / whole, 0.07);
    ck_assert_double_lt(share_of(screen, "%  worker\n", 0), 0.02);
    ck_assert_double_ge(share_of(screen, "%  worker\n", 1), 0.99);
    screen = press("t", "RUNNING");
    char *times = run_ok("cat /proc/%d/task/*/schedstat | sort -n | tail -n1", target.pid).out;
    double on_cpu = strtod(times, &times), queued = strtod(times, NULL);
    ck_assert_double_eq_tol(share_of(screen, "%  worker ", 0), on_cpu / 1e9 / whole, 0.12);
    ck_assert_double_eq_tol(share_of(screen, "%  worker ", 1), queued / 1e9 / whole, 0.12);
}

TEST(keys_sort_switch_and_climb_through_callers)
{
    struct child target = target_start("periodic");
    start_top(target.pid, "", "-r 500 --span 1m");
    await_screen("Wall time.*: [0-9]{3} samples.*SELF\\*.*q quit");
    press("p", "PAUSED");
    assert_lacks(press("m", "CPU time.*%  second\n"), "%  main\n");
    press("Enter", "Callers of second\n" FIRST_ROW("CALLER") "%  worker\n");
    press("Right", "Callers of second < worker\n" FIRST_ROW("CALLER") "%");
    press("Escape", "Callers of second\n");
    press("BSpace", "\nFunctions\n");
    press("s", FIRST_ROW("TOTAL\\*") " (100|9[0-9])\\.[0-9]%");
    press("s", "FUNCTION\\*.*%  second\n.*%  worker\n");
    press("s", "SELF\\*");
    press("m", "Queued time");
    press("m", "Runnable time.*%  second\n");
    /* A thread that is waking from a stop can look blocked, for a sample. */
    const char *waits = press("m", "Wait time.*%  main\n");
    ck_assert_msg(!strstr(waits, "%  second\n") || share_of(waits, "%  second\n", 0) < 0.05, "%s",
                  waits);
    press("m m", "Wall time");
    press("M", "Lock wait time");
    press("m", "Wall time");
    char *screen = press("t", "\nThreads\n" FIRST_ROW("MOSTLY") "%  worker ");
    assert_contains(screen, test_format("%d  pipe in ", target.pid));
    ck_assert_double_eq(share_of(screen, "%  periodic ", 0), 0);

    const char *const to_main[] = {"Down", "j", "End", "NPage"};
    const char *const to_worker[] = {"Up", "k", "Home", "PPage"};
    for (size_t i = 0; i < COUNT_OF(to_main); i++) {
        screen = press(test_format("%s Enter", to_main[i]), "Functions\n.*100.0%  main\n");
        assert_lacks(screen, "%  worker\n");
        press(test_format("Left %s Enter", to_worker[i]), "Functions\n.*%  worker\n");
        press("Left", "\nThreads\n");
    }
    press("s", "QUEUED\\*");
    press("Tab", "\nFunctions\n.*TOTAL\\*");
}

TEST(a_pause_holds_the_numbers_until_it_ends)
{
    struct child target = target_start("periodic");
    start_top(target.pid, "", "");
    char *paused = press("p", "PAUSED");
    /* Each window has a tick thread of its own. */
    const char *ticker = "ls /proc/$(pgrep -P $(" TMUX "display -p '#{pane_pid}') -n)/task";
    for (int window = 0; window < 4; window++)
        await_output(test_format("%s | cmp -s - tasks || { %s >tasks; echo new; }", ticker, ticker),
                     "new");
    ck_assert_str_eq(await_screen("PAUSED"), paused);
    press("Space", "^[0-9]+ \\(periodic\\)\nWall time over the last 1\\.");
}

TEST(the_screen_follows_a_resize_even_to_one_cell)
{
    struct child target = target_start("periodic");
    start_top(target.pid, "", "");
    run_ok(TMUX "resize-window -x 17 -y 3");
    await_screen("^( +[0-9.]+% +[0-9.]+%\n){3}$");
    run_ok(TMUX "resize-window -x 1 -y 1");
    press("NPage End t", "^ *\n$");
    run_ok(TMUX "resize-window -x 120 -y 40");
    await_screen("^([^\n]*\n){3}Threads\n([^\n]*\n){35}q quit[^\n]*pause\n$");
}

TEST_EACH(the_terminal_is_restored_however_it_ends, 5)
{
    enum { BY_KEY, BY_INTERRUPT, BY_TERMINATION, BY_TARGET, BY_DURATION };
    struct child target = target_start("periodic");
    start_top(target.pid, "", _i == BY_DURATION ? "-d 1" : "");
    if (_i == BY_KEY || _i == BY_INTERRUPT)
        run_ok(TMUX "send-keys %s", _i == BY_KEY ? "q" : "C-c");
    if (_i == BY_TERMINATION)
        run_ok("kill $(pgrep -P $(" TMUX "display -p '#{pane_pid}'))");
    if (_i == BY_TARGET) {
        child_finish(&target);
        await_screen("\\(periodic\\) exited");
    }
    assert_restored();
    await_screen("status 0");
}

TEST(suspending_restores_the_terminal_and_fg_takes_it_again)
{
    struct child target = target_start("periodic");
    start_top(target.pid, "", "");
    press("C-z", "Stopped");
    assert_restored();
    enter_command("bg; sleep 0.2", "ready:\n*$");
    assert_restored();
    enter_command("fg", "SELF");
    press("t", "\nThreads\n");
    run_ok(TMUX "send-keys q");
    assert_restored();
}

TEST_EACH(colour_yields_to_no_color, 2)
{
    struct child target = target_start("periodic");
    start_top(target.pid, _i ? "NO_COLOR=1" : "NO_COLOR=", "");
    char *screen = await_output(TMUX "capture-pane -p -e", "q quit");
    ck_assert_int_eq(strstr(screen, "36m") == NULL, _i);
}

TEST(a_name_with_escapes_stays_text)
{
    const char *name = "é\033[2Jx";
    ck_assert_int_eq(symlink(test_built("targets/periodic"), name), 0);
    struct child target = target_start(test_format("'./%s'", name));
    start_top(target.pid, "", "");
    press("t", "\\(\\./é\uFFFD\\[2Jx\\).*%  é\uFFFD\\[2Jx ");
    assert_lacks(run_ok("stacktap top %d -d 100ms", target.pid).out, "\033");
}

TEST(a_warning_has_its_own_line_and_is_repeated_at_the_end)
{
    run_ok("cp %s app && objcopy --only-keep-debug %s app.debug && strip app && "
           "objcopy --add-gnu-debuglink=app.debug app",
           test_built("targets/periodic"), test_built("targets/thread_activity"));
    struct child target = target_start("./app");
    start_top(target.pid, "", "");
    await_screen("^[0-9]+ \\(\\./app\\)\n.*\nstacktap: warning: [^\n]*\nq quit");
    press("q", "app\\.debug.*ready:");
}

TEST(off_a_terminal_each_interval_prints_plain_text)
{
    struct child target = target_start("periodic");
    struct result top = run_ok("stacktap top %d -d 600ms --interval 200ms "
                               "--span 200ms -r 500 --ignore nothing_yet --stats stats.json",
                               target.pid);
    ck_assert_str_eq(top.err, "");
    assert_lacks(top.out, "\033");
    assert_lacks(top.out, "last 0.6 s");
    assert_contains(strstr(top.out, "MOSTLY"), "Wall time over the last");
    ck_assert_double_eq_tol(share_of(top.out, "%  periodic ", 2), 0.5, 0.1);
    ck_assert_double_gt(recording_stat("ticks"), 50);
    assert_contains(run_ok("stacktap top %d -d 100ms --focus nothing_yet", target.pid).out,
                    ": 0 samples");
}

TEST(a_dumb_terminal_gets_plain_text)
{
    struct child target = target_start("periodic");
    start_top(target.pid, "TERM=dumb", "");
    await_screen("MOSTLY");
    await_output(TMUX "display -p '#{alternate_on}'", "^0");
}

TEST(a_closed_pipe_ends_it_quietly)
{
    struct child target = target_start("periodic");
    struct result top =
        run_ok("{ stacktap top %d --interval 100ms; echo status $? >&2; } | head -n 1", target.pid);
    ck_assert_str_eq(top.err, "status 0\n");
}

TEST(a_signal_ends_it_when_standard_error_is_closed)
{
    struct child top =
        child_start("stacktap top %d --interval 50ms -d 10s 2>&-", target_start("periodic").pid);
    child_read_line(&top);
    kill(top.pid, SIGTERM);
    struct result result = child_finish(&top);
    ck_assert_int_eq(result.status, 0);
    ck_assert_int_lt(count_occurrences(result.out, "MOSTLY"), 50);
}

TEST(a_closed_standard_output_is_an_error)
{
    struct result top = run("stacktap top %d -d 100ms >&-", target_start("periodic").pid);
    ck_assert_int_eq(top.status, 1);
    assert_contains(top.err, "cannot write to standard output");
}
