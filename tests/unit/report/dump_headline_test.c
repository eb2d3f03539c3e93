#include "base/array.h"
#include "base/duration.h"
#include "inspect/wait_graph.h"
#include "report/dump_report.h"
#include "report/incident_summary.h"
#include "tests/harness/test.h"

static struct dump_process *add_process(struct dump *dump, pid_t pid)
{
    arrput(dump->processes,
           ((struct dump_process){.pid = pid, .command = "server", .is_target = true}));
    return &arrlast(dump->processes);
}

static struct dump *dump_of_server(void)
{
    struct dump *dump = dump_create();
    add_process(dump, 100);
    return dump;
}

/* From the root, as in "serve:2 execute": a number is the line of the call, and "[jit]" is
 * generated code. */
static struct dump_frame *frames_of(struct dump *dump, const char *stack)
{
    struct dump_frame *frames = NULL;
    for (const char *at = stack; *at; at += strspn(at, " ")) {
        int length = (int)strcspn(at, ": ");
        uint32_t line = at[length] == ':' ? (uint32_t)strtol(at + length + 1, NULL, 10) : 0;
        struct dump_frame frame = {
            dump_text(dump, "%.*s", length, at),         "/bin/server", "s.c", line, 0x1000 + line,
            .kind = *at == '[' ? CODE_JIT : CODE_PROGRAM};
        arrins(frames, 0, frame);
        at += strcspn(at, " ");
    }
    return frames;
}

enum how { CONDITION, CLIENT, REPLY, ACCEPT, LOCK, CHILD, READ, WRITE, SLEEP, RUN };

static struct dump_wait wait_of(struct dump *dump, enum how how, pid_t tid)
{
    const char *peer = how == REPLY ? "10.0.0.1:5432" : dump_text(dump, "10.0.0.2:%d", tid);
    struct wait_object socket = {OBJECT_SOCKET, .name = "TCP", .peer = peer};
    const struct dump_wait waits[] = {
        [CONDITION] = {WAIT_CONDITION, OPERATION_FUTEX,
                       .on = {OBJECT_ADDRESS, .number = (uint64_t)tid}},
        [CLIENT] = {WAIT_SOCKET, OPERATION_RECEIVE, .on = socket},
        [REPLY] = {WAIT_SOCKET, OPERATION_RECEIVE, .on = socket},
        [ACCEPT] = {WAIT_SOCKET, OPERATION_ACCEPT, .on = {OBJECT_SOCKET, .is_listening = true}},
        [LOCK] = {WAIT_MUTEX,
                  OPERATION_FUTEX,
                  {OBJECT_VARIABLE, .name = "big"},
                  .is_lock = true,
                  .is_private = true,
                  .needs_all_holders = true},
        [CHILD] = {WAIT_CHILD, .operation = OPERATION_WAIT_CHILD},
        [READ] = {WAIT_PIPE, OPERATION_READ, .on = {.type = OBJECT_PIPE}},
        [WRITE] = {WAIT_PIPE, OPERATION_WRITE, .on = {.type = OBJECT_PIPE}},
        [SLEEP] = {WAIT_SLEEP, OPERATION_SLEEP, .is_timed = true, .duration = -1},
        [RUN] = {.kind = WAIT_NONE},
    };
    return waits[how];
}

/* To the last process. Gives the first of them, which is good until more are added. */
static struct dump_thread *add_threads(struct dump *dump, size_t count, enum how how,
                                       const char *stack)
{
    struct dump_process *process = &arrlast(dump->processes);
    for (size_t i = 0; i < count; i++) {
        pid_t tid = process->pid + (pid_t)arrlen(process->threads);
        struct dump_thread thread = {tid,
                                     "w",
                                     how == RUN ? DUMP_RUNNING : DUMP_SLEEPING,
                                     WALK_ROOT,
                                     frames_of(dump, stack),
                                     wait_of(dump, how, tid),
                                     .is_unchanged = true};
        arrput(process->threads, thread);
    }
    return &process->threads[arrlenu(process->threads) - count];
}

static void hold_up(struct dump_thread *threads, size_t count, struct dump_holder holder)
{
    for (size_t i = 0; i < count; i++)
        arrput(threads[i].wait.holders, holder);
}

enum form { TEXT, JSON, INCIDENT };

static const char *report(struct dump *dump, enum form form)
{
    char *text;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    wait_graph_analyze(dump);
    if (form == JSON)
        dump_report_json(stream, dump);
    else if (form == INCIDENT)
        incident_summary_line(stream, dump, dump->causes);
    else
        dump_report_text(stream, dump, (struct dump_style){0});
    fclose(stream);
    return test_keep(text);
}

static void assert_starts(struct dump *dump, const char *start)
{
    ck_assert_str_eq(test_format("%.*s", (int)strlen(start), report(dump, TEXT)), start);
}

#define AT_WORK "start serve:2 execute update lock_row wait"
#define IDLE "start serve:1 read_request"

TEST(a_pile_up_leads_with_its_count_and_its_stack_comes_first)
{
    OWNED(dump) *dump = dump_of_server();
    add_threads(dump, 1, RUN, "main");
    add_threads(dump, 30, CONDITION, "start flush wait");
    add_threads(dump, 9, CLIENT, IDLE);
    add_threads(dump, 4, CONDITION, AT_WORK);
    assert_starts(dump, "PILE-UP: 4 of 44 threads wait in the middle of their work\n"
                        "  4 threads \"w\" (140-143) wait on condition variables    "
                        "in lock_row < update < execute\n"
                        "  the rest: 1 running, 9 waiting for input, 30 in other waits\n"
                        "\nRUNNING: 1 of 44");
    assert_contains(report(dump, TEXT), "44 threads: server\n\n  thread 140 ");
}

TEST_EACH(a_pile_up_that_may_be_brief_says_so, 2)
{
    OWNED(dump) *dump = dump_of_server();
    add_threads(dump, 1, CLIENT, IDLE)->waited = MINUTE;
    add_threads(dump, 4, CONDITION, AT_WORK)->waited = _i ? 2 * SECOND : MILLISECOND;
    ck_assert_int_eq(strstr(report(dump, TEXT), "see whether it lasts") == NULL, _i);
}

static const struct {
    enum how peer_waits, crowd_waits;
    const char *peer, *crowd;
    bool is_pile_up;
} pairs[] = {
    {CONDITION, REPLY, "start work:1 take", "start work:2 run query fetch receive", true},
    {CLIENT, SLEEP, IDLE, AT_WORK, true},
    {SLEEP, LOCK, "main", "start work", true},
    /* Idle connections, beside a thread that is kept for the next one. */
    {CONDITION, CLIENT, "start work:1 take", "start work:2 run query fetch receive", false},
    /* Two jobs, started through one pointer. */
    {CLIENT, CONDITION, "start:1 serve", "start:1 pool loop take pop wait", false},
    {CLIENT, CONDITION, IDLE, "start serve:2 take wait", false},
    {CLIENT, CONDITION, "start [jit]:1 read", "start [jit]:2 a b c d park", false},
    {CLIENT, CONDITION, "start eval call eval:1 read", "start eval call eval:2 a b c d", false},
    {ACCEPT, CONDITION, "start role:1 listen", "start role:2 loop next pop wait", false},
    {ACCEPT, LOCK, "start work:2", "start work:1", false},
};

TEST_EACH(a_crowd_is_a_pile_up_only_on_evidence, COUNT_OF(pairs))
{
    OWNED(dump) *dump = dump_of_server();
    add_threads(dump, 1, pairs[_i].peer_waits, pairs[_i].peer);
    add_threads(dump, 10, pairs[_i].crowd_waits, pairs[_i].crowd);
    assert_starts(dump, pairs[_i].is_pile_up ? "PILE-UP: 10 of 11" : "WAITING");
}

TEST(with_no_idle_peer_a_deep_crowd_is_still_listed_first_while_a_thread_runs)
{
    OWNED(dump) *dump = dump_of_server();
    add_threads(dump, 1, RUN, "main");
    add_threads(dump, 6, CONDITION, "flush wait");
    add_threads(dump, 4, CONDITION, AT_WORK);
    assert_contains(report(dump, TEXT), "\n\nAlso waiting\n  4 threads \"w\" (107-110) wait on "
                                        "condition variables    in lock_row\n");
}

TEST(a_parent_is_no_idle_peer_of_its_children)
{
    OWNED(dump) *dump = dump_of_server();
    add_threads(dump, 1, ACCEPT, "main:1");
    for (pid_t pid = 101; pid <= 105; pid++) {
        add_process(dump, pid);
        add_threads(dump, 1, CONDITION, "main:2 spawn child loop take wait");
    }
    assert_starts(dump, "WAITING");
    assert_contains(report(dump, TEXT), "\n5 processes of 1 thread: server\n");
}

TEST_EACH(only_a_chain_that_is_trouble_has_a_root_cause, 4)
{
    OWNED(dump) *dump = dump_of_server();
    hold_up(add_threads(dump, 1, (enum how[]){CHILD, READ, WRITE, CHILD}[_i], "main"), 1,
            (struct dump_holder){.pid = 200});
    add_process(dump, 200)->is_target = false;
    add_threads(dump, 1, SLEEP, "nap")->state = _i == 3 ? DUMP_STOPPED : DUMP_SLEEPING;
    assert_contains(report(dump, TEXT), _i < 2 ? "Where the waits lead" : "Root cause");
    assert_lacks(report(dump, TEXT), _i < 2 ? "Root cause" : "Where the waits lead");
    assert_contains(report(dump, JSON), "\"kind\": \"holder\"");
    assert_contains(report(dump, JSON), _i < 2 ? "\"ordinary\": true" : "\"ordinary\": false");
}

TEST_EACH(workers_that_take_turns_to_accept_have_no_root_cause, 2)
{
    OWNED(dump) *dump = dump_of_server();
    add_threads(dump, 1, _i ? CLIENT : ACCEPT, "start work:2");
    hold_up(add_threads(dump, 5, LOCK, "start work:1"), 5, (struct dump_holder){100, .tid = 100});
    assert_contains(report(dump, TEXT), _i ? "Root cause of 5" : "Where the waits lead");
    assert_lacks(report(dump, TEXT), "PILE-UP");
}

TEST(ordinary_chains_come_after_a_pile_up_and_take_few_lines)
{
    OWNED(dump) *dump = dump_of_server();
    add_threads(dump, 4, CONDITION, AT_WORK);
    struct dump_thread *idle = add_threads(dump, 50, CLIENT, IDLE);
    for (int i = 0; i < 50; i++) {
        hold_up(idle + i, 1, (struct dump_holder){.pid = 200 + i});
        add_process(dump, 200 + i)->is_target = false;
        add_threads(dump, 1, READ, "prompt");
    }
    assert_starts(dump, "PILE-UP: 4 of 54");
    assert_contains(
        report(dump, TEXT),
        "Where the waits lead\n"
        "  50 threads \"w\" (104-153) of process 100 wait on sockets    in read_request\n"
        "  to:\n"
        "    50 processes \"w\" (200-249) wait to read from an empty pipe    in prompt\n"
        "\nProcess 100");
}

TEST(each_side_of_a_whole_process_deadlock_has_a_line_even_beside_a_crowd)
{
    OWNED(dump) *dump = dump_of_server();
    struct dump_thread *crowd = add_threads(dump, 100, LOCK, "teller:5 take:9");
    for (int i = 0; i < 100; i++)
        crowd[i].wait.on.name = dump_text(dump, "account%d", i);
    add_threads(dump, 1, LOCK, "audit:7 take:9");
    assert_starts(dump, "DEADLOCK: 101 threads wait for locks, and no thread is left to unlock\n"
                        "  thread 200 \"w\" waits for mutex big            "
                        "in take (s.c:9) < audit (s.c:7)\n"
                        "  100 threads \"w\" (100-199) wait for mutexes    "
                        "in take (s.c:9) < teller (s.c:5)\n\n");
}

TEST_EACH(a_process_that_only_a_signal_can_wake_is_named_among_others, 2)
{
    OWNED(dump) *dump = dump_of_server();
    add_threads(dump, 1, _i ? RUN : SLEEP, "main");
    add_process(dump, 200);
    add_threads(dump, 2, CONDITION, "main");
    array_each(thread, dump->processes[1].threads)
        thread->wait.is_private = true;
    assert_contains(report(dump, TEXT), "Only a signal can wake process 200:");
    assert_lacks(report(dump, TEXT), "wake the process");
}

TEST(a_frozen_target_is_named_though_it_is_not_the_first)
{
    OWNED(dump) *dump = dump_of_server();
    add_threads(dump, 1, SLEEP, "main");
    add_process(dump, 200)->frozen_by = "/jobs/b";
    add_threads(dump, 1, RUN, "main")->state = DUMP_FROZEN;
    assert_starts(dump, "FROZEN by the cgroup /jobs/b: nothing in it runs until it is thawed\n"
                        "  process 200 \"w\" is frozen");
    assert_lacks(report(dump, TEXT), "STOPPED");
}

TEST(a_lock_that_changes_hands_is_contention)
{
    OWNED(dump) *dump = dump_of_server();
    add_threads(dump, 1, RUN, "work:2");
    struct dump_thread *waiters = add_threads(dump, 3, LOCK, "work:1");
    for (int i = 0; i < 3; i++)
        waiters[i].wait.changes_hands = true;
    assert_starts(dump, "CONTENTION: 3 of 4 threads wait for a lock that keeps changing hands");
}

TEST_EACH(a_holder_with_an_heir_is_gone_only_if_the_lock_is_abandoned, 2)
{
    OWNED(dump) *dump = dump_of_server();
    add_threads(dump, 1, SLEEP, "main");
    hold_up(add_threads(dump, 1, LOCK, "work"), 1,
            (struct dump_holder){100, 50, true, .heir = _i ? 101 : 100});
    assert_contains(report(dump, JSON), _i ? "\"gone\": true" : "\"gone\": false");
    assert_contains(report(dump, TEXT),
                    _i ? "held by 50, which is gone" : "held by 100 if it was taken before a fork");
    if (_i)
        assert_lacks(report(dump, INCIDENT), "forked");
}

TEST(a_wait_s_length_is_rounded_down_and_a_stall_lengthens_it)
{
    OWNED(dump) *dump = dump_of_server();
    add_threads(dump, 1, SLEEP, "a")->waited = 2999 * MILLISECOND;
    add_threads(dump, 2, SLEEP, "b")->waited = 5 * MINUTE;
    add_threads(dump, 1, SLEEP, "c")->waited = SECOND;
    dump->stall = (struct dump_stall){103, 30 * SECOND};
    const char *text = report(dump, TEXT);
    assert_contains(text, "100 \"w\" waits in a sleep (2.9 s or more)");
    assert_contains(text, "(101-102) wait in a sleep (the longest, 5.0 min or more)");
    assert_contains(text, "103 \"w\" waits in a sleep (30.0 s or more)");
    assert_contains(report(dump, JSON), "\"waited_seconds\": 2.999");
    assert_contains(report(dump, JSON), "\"waited_seconds\": null");
}

TEST(threads_that_ended_during_a_watch_count_as_busy)
{
    OWNED(dump) *dump = dump_of_server();
    add_threads(dump, 1, SLEEP, "main")->activity.was_watched = true;
    dump->watched = 2 * SECOND;
    dump->ended = (struct dump_ended){40, 0.95, "request"};
    assert_contains(report(dump, TEXT), "Watched 41 threads for 2.0 s: short-lived ones were busy");
    assert_contains(report(dump, TEXT), "at least 40 threads: 95% of a CPU in all, under request");
}
