#include "inspect/wait_graph.h"

#include "base/array.h"
#include "tests/harness/test.h"

/* Threads are the digits 1 to 9, a process each. A wait is "waiter", a kind, and its holders:
 * L a lock, T a timed one, M one whose waiter has moved since, P a pipe (any holder will do), and
 * G a lock whose holder is gone, K one that the kernel refused. "4R" runs, and "4S" is stopped.
 * J is a join, and A a lock that a signal's handler may interrupt. */
static const struct {
    const char *waits, *verdict, *causes;
} cases[] = {
    {"1L2 2L1 3L1 4L3 5R", "deadlock", "D12<34"},
    {"1L1", "deadlock", "D1<"},
    {"1L2 2L3 3L1 4L5 5L4 6T5", "deadlock", "D45<6 D123<"},
    {"1L2 2T1 3L1", "waiting", "C12<3"},
    {"1T2 2M1", "waiting", ""},
    {"1K 2L1", "deadlock", "D1<2"},
    {"1L2 2M1", "waiting", ""},
    {"1P23 2L1 3R", "running", "H3<12"},
    {"1P23 2L1 3L1", "deadlock", "D12<3"},
    {"1L23 2R 3L1", "deadlock", "D13<"},
    {"1P29 2L1", "waiting", ""},
    {"1G9 2G9 3L1", "abandoned", "A12<3"},
    {"1J2 2R", "running", ""},
    {"1J2 2R 3L1", "running", "H2<13"},
    {"1A2 2L1", "waiting", "C12<"},
    {"1L2 2L3 3S", "stopped", "H3<21"},
};

static void add_thread(struct dump *dump, const char *word)
{
    char kind = word[1];
    struct dump_thread thread = {
        .tid = word[0] - '0',
        .state = kind == 'R'   ? DUMP_RUNNING
                 : kind == 'S' ? DUMP_STOPPED
                               : DUMP_SLEEPING,
        .wait = {.kind = kind == 'J' ? WAIT_JOIN : WAIT_MUTEX,
                 .ending_signals = kind == 'A',
                 .is_timed = kind == 'T',
                 .needs_all_holders = kind != 'P',
                 .is_refused = kind == 'K'},
        .is_unchanged = kind != 'M',
    };
    for (const char *id = word + 2; *id; id++)
        arrput(thread.wait.holders,
               ((struct dump_holder){*id - '0', kind == 'P' ? 0 : *id - '0', kind == 'G', 0}));
    struct dump_process process = {.pid = thread.tid, .is_target = true};
    arrput(process.threads, thread);
    arrput(dump->processes, process);
}

static const char *spell(const pid_t *tids)
{
    const char *text = "";
    array_each(tid, tids)
        text = test_format("%s%d", text, *tid);
    return text;
}

TEST_EACH(waits_lead_to_their_root_causes, COUNT_OF(cases))
{
    OWNED(dump) *dump = dump_create();
    for (char *rest = test_format("%s", cases[_i].waits); rest;)
        add_thread(dump, strsep(&rest, " "));
    wait_graph_analyze(dump);
    const char *causes = "";
    array_each(cause, dump->causes)
        causes = test_format("%s%s%c%s<%s", causes, *causes ? " " : "", "DACH"[cause->kind],
                             spell(cause->threads), spell(cause->behind));
    ck_assert_str_eq(verdict_name(dump->verdict), cases[_i].verdict);
    ck_assert_str_eq(causes, cases[_i].causes);
}
