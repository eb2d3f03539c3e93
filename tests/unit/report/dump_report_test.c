#include <jansson.h>

#include "base/array.h"
#include "base/duration.h"
#include "report/dump/wait_text.h"
#include "report/dump_report.h"
#include "tests/harness/test.h"

static void add_process(struct dump *dump, pid_t pid, const char *command)
{
    arrput(dump->processes,
           ((struct dump_process){.pid = pid, .command = command, .is_target = pid == 400}));
}

static struct dump *dump_of_bank(enum verdict verdict)
{
    struct dump *dump = dump_create();
    dump->verdict = verdict;
    add_process(dump, 400, "bank --open");
    return dump;
}

static void add_call(struct dump_thread *thread, const char *function, uint32_t line)
{
    arrput(thread->frames, ((struct dump_frame){function, "/bin/bank", "/src/ledger.c", line,
                                                0x401000 + line, .kind = CODE_PROGRAM}));
}

/* Blocked in libc, under an inlined call of the C++ library. Good until the next is added. */
static struct dump_thread *add_thread(struct dump *dump, pid_t tid, const char *name,
                                      const char *function)
{
    struct dump_thread thread = {
        tid, name, DUMP_SLEEPING, WALK_ROOT,
        .wait = {WAIT_CONDITION, OPERATION_FUTEX, .on = {OBJECT_VARIABLE, .name = "work"}}};
    arrput(thread.frames,
           ((struct dump_frame){"futex_wait", "/lib/libc.so.6", .kind = CODE_LIBRARY}));
    arrput(thread.frames, ((struct dump_frame){"std::mutex::lock", "/bin/bank",
                                               .kind = CODE_PROGRAM, .is_inlined = true}));
    add_call(&thread, function, 88);
    struct dump_process *process = &arrlast(dump->processes);
    arrput(process->threads, thread);
    return &arrlast(process->threads);
}

static void wait_for_mutex(struct dump_thread *thread, const char *name, pid_t holder)
{
    thread->wait = (struct dump_wait){WAIT_MUTEX,
                                      OPERATION_FUTEX,
                                      {OBJECT_VARIABLE, .name = name},
                                      "futex",
                                      .needs_all_holders = true};
    arrput(thread->wait.holders, ((struct dump_holder){.pid = 400, .tid = holder}));
}

static void add_cause(struct dump *dump, enum cause_kind kind, pid_t first, int roots, int behind)
{
    struct dump_cause cause = {.kind = kind};
    for (int i = 0; i < roots; i++)
        arrput(cause.threads, first + i);
    for (int i = 0; i < behind; i++)
        arrput(cause.behind, first + roots + i);
    arrput(dump->causes, cause);
    for (int i = 0; i < roots + behind; i++) {
        struct dump_thread *thread = dump_find_thread(dump, first + i, NULL);
        thread->cause = &arrlast(dump->causes);
        thread->is_behind_cause = i >= roots;
    }
}

static struct dump *deadlocked_bank(void)
{
    struct dump *dump = dump_of_bank(VERDICT_DEADLOCK);
    add_thread(dump, 401, "pool", "idle");
    wait_for_mutex(add_thread(dump, 412, "flush", "post_entry"), "ledger_lock", 413);
    wait_for_mutex(add_thread(dump, 413, "audit", "scan"), "audit_lock", 412);
    for (pid_t tid = 414; tid < 434; tid++)
        wait_for_mutex(add_thread(dump, tid, "teller", "pay"), "audit_lock", 412);
    add_cause(dump, CAUSE_DEADLOCK, 412, 2, 20);
    return dump;
}

enum form { BRIEF, FULL, JSON };

static const char *report(const struct dump *dump, enum form form)
{
    char *text;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    if (form == JSON)
        dump_report_json(stream, dump);
    else
        dump_report_text(stream, dump, (struct dump_style){.full = form == FULL});
    fclose(stream);
    return test_keep(text);
}

TEST(a_deadlock_is_reported_in_the_first_lines_and_its_stacks_come_first)
{
    OWNED(dump) *dump = deadlocked_bank();
    const char *text = report(dump, BRIEF);
    const char *answer =
        "DEADLOCK among 2 threads; 20 more wait behind them\n"
        "  thread 412 \"flush\" waits for mutex ledger_lock, held by 413    in post_entry "
        "(ledger.c:88)\n"
        "  thread 413 \"audit\" waits for mutex audit_lock, held by 412     in scan (ledger.c:88)\n"
        "  behind them:\n"
        "    20 threads \"teller\" (414-433) wait for mutex audit_lock, held by 412    in pay "
        "(ledger.c:88)\n";
    ck_assert_str_eq(test_format("%.*s", (int)strlen(answer), text), answer);
    assert_contains(text, "Process 400, 23 threads: bank --open\n\n  thread 412");
    assert_contains(strstr(text, "\n    pay "), "\n    idle ");
}

TEST(standard_inlines_are_folded_away_unless_the_report_is_full)
{
    OWNED(dump) *dump = deadlocked_bank();
    assert_lacks(report(dump, BRIEF), "std::mutex::lock");
    assert_contains(report(dump, FULL), "std::mutex::lock");
}

TEST(an_abandoned_lock_names_the_holder_that_is_gone)
{
    OWNED(dump) *dump = dump_of_bank(VERDICT_ABANDONED);
    struct dump_thread *thread = add_thread(dump, 400, "bank", "main");
    wait_for_mutex(thread, "vault", 409);
    thread->wait.holders[0].is_gone = true;
    add_cause(dump, CAUSE_ABANDONED, 400, 1, 0);
    assert_contains(report(dump, BRIEF), "ABANDONED lock");
    assert_contains(report(dump, BRIEF), "held by 409, which is gone");
}

TEST(a_chain_across_processes_starts_at_its_root)
{
    OWNED(dump) *dump = dump_of_bank(VERDICT_WAITING);
    wait_for_mutex(add_thread(dump, 400, "bank", "main"), "shared", 399);
    dump->processes[0].threads[0].wait.holders[0].pid = 399;
    add_process(dump, 399, "vault");
    add_thread(dump, 399, "vault", "nap");
    add_cause(dump, CAUSE_HOLDER, 399, 1, 1);
    const char *text = report(dump, BRIEF);
    assert_contains(text, "does not mean healthy");
    assert_contains(text, "wait\n  process 399 \"vault\" waits on condition variable work");
    assert_contains(text, "    process 400 \"bank\" waits for mutex shared, held by 399 \"vault\"");
}

TEST_EACH(ten_thousand_threads_make_a_short_report, 3)
{
    OWNED(dump) *dump = dump_of_bank(VERDICT_WAITING);
    for (int i = 0; i < 10000; i++) {
        struct dump_thread *thread = add_thread(dump, 400 + 2 * i, dump_text(dump, "pool-%d", i),
                                                _i == 2 ? dump_text(dump, "job%d", i) : "serve");
        if (_i == 1)
            thread->wait.on.name = dump_text(dump, "queue%d", i);
    }
    const char *text = report(dump, BRIEF);
    ck_assert_uint_lt(strlen(text), _i == 2 ? 15000 : 2000);
    static const char *const counts[] = {
        "10000 threads \"pool-0\", \"pool-1\", ... (400, 402, 404, ...)",
        "9996 more threads with this stack", "9940 threads with other stacks"};
    assert_contains(text, counts[_i]);
}

TEST(recursion_is_collapsed_and_a_cut_is_marked)
{
    OWNED(dump) *dump = dump_of_bank(VERDICT_WAITING);
    struct dump_thread *thread = add_thread(dump, 400, "bank", "leaf");
    for (int i = 0; i < 1000; i++)
        add_call(thread, i % 2 ? "parse_list" : "parse_item", 7);
    add_call(thread, "parse_file", 9);
    thread->walk_end = WALK_TOO_DEEP;
    assert_contains(report(dump, BRIEF), "... those 2 frames 499 more times\n    parse_file");
    assert_contains(report(dump, BRIEF), "[truncated: too deep]");
    assert_lacks(report(dump, FULL), "more times");
}

TEST(a_group_shows_only_the_arguments_that_all_share)
{
    OWNED(dump) *dump = dump_of_bank(VERDICT_WAITING);
    for (int i = 0; i < 2; i++) {
        struct dump_frame *frame = &add_thread(dump, 400 + i, "teller", "pay")->frames[2];
        arrput(frame->arguments, ((struct dump_argument){"sum", "5"}));
        arrput(frame->arguments, ((struct dump_argument){"to", i ? "7" : "8"}));
        arrput(frame->arguments, ((struct dump_argument){"note", NULL}));
    }
    assert_contains(report(dump, BRIEF), "pay(sum=5, to=<varies>, note=<unavailable>)");
    assert_contains(report(dump, FULL), "to=7");
    assert_contains(report(dump, FULL), "to=8");
}

TEST(watching_tells_the_busy_from_the_starved_and_the_still)
{
    OWNED(dump) *dump = dump_of_bank(VERDICT_WAITING);
    dump->watched = 2 * SECOND;
    add_thread(dump, 400, "a", "f")->activity = (struct dump_activity){true, false, 0.9, 0, "sum"};
    add_thread(dump, 401, "b", "f")->activity = (struct dump_activity){true, false, 0, 0.8, NULL};
    add_thread(dump, 402, "c", "f")->activity = (struct dump_activity){true, true, 0, 0, NULL};
    const char *text = report(dump, BRIEF);
    assert_contains(text,
                    "busy:\n    thread 400 \"a\": 90% on a CPU, 0% queued for one, under sum");
    assert_contains(text, "starved of CPU:\n    thread 401");
    assert_contains(text, "never moved:\n    thread 402");
}

TEST(json_holds_the_promised_keys)
{
    OWNED(dump) *dump = deadlocked_bank();
    arrput(dump->processes[0].strings, ((struct dump_string){"query", NULL, "no such symbol"}));
    assert_contains(report(dump, BRIEF), "query is unavailable: no such symbol");
    json_auto_t *root = json_loads(report(dump, JSON), 0, NULL);
    const char *verdict, *on, *address;
    int first, second, holder, line, complete;
    json_error_t error;
    int status = json_unpack_ex(
        root, &error, 0, "{ss s[[ii!]!] s[{s{sn} s[{}{sb sn s{ss s[{si}]} s[{sn}{}{sssi}]}]}]}",
        "verdict", &verdict, "deadlocks", &first, &second, "processes", "strings", "query",
        "threads", "complete", &complete, "watch", "wait", "on", &on, "holders", "tid", &holder,
        "frames", "file", "address", &address, "line", &line);
    ck_assert_msg(status == 0, "%s", error.text);
    ck_assert_str_eq(test_format("%s %d %d %d %s %d %s %d", verdict, first, second, complete, on,
                                 holder, address, line),
                     "deadlock 412 413 1 ledger_lock 413 0x401058 88");
}

/* Waits that the end-to-end tests cannot easily set up. */
static const struct {
    const char *phrase;
    struct dump_wait wait;
} worded[] = {
    {"uninterruptibly in sendto on 10.0.0.1:80 (kernel function lock_sock)",
     {WAIT_DISK,
      OPERATION_SEND,
      {OBJECT_SOCKET, .name = "TCP", .peer = "10.0.0.1:80"},
      "sendto",
      .kernel_function = "lock_sock"}},
    {"uninterruptibly outside any known system call (kernel function unknown)",
     {WAIT_DISK, .call_number = -1}},
    {"in system call 999", {WAIT_UNKNOWN, .call_number = 999}},
    {"in an unknown call, resumed after a stop", {WAIT_UNKNOWN, .call = "restart_syscall"}},
    {"in mq_timedsend", {WAIT_UNKNOWN, OPERATION_ENQUEUE, .call = "mq_timedsend"}},
    {"to receive from System V message queue 7",
     {WAIT_UNKNOWN, OPERATION_DEQUEUE, .on = {OBJECT_MESSAGE_QUEUE, .number = 7}}},
    {"for SIGHUP or SIGINT",
     {WAIT_SIGNAL, OPERATION_WAIT_SIGNAL, .on = {OBJECT_SIGNALS, .number = 3}}},
    {"for a signal", {WAIT_SIGNAL, OPERATION_WAIT_SIGNAL, .on = {OBJECT_SIGNALS, .number = 0x7f}}},
    {"to read from /tmp/$n", {WAIT_FILE, OPERATION_READ, .on = {OBJECT_FILE, .name = "/tmp/$n"}}},
};

TEST_EACH(a_wait_is_worded_from_its_data, COUNT_OF(worded))
{
    ck_assert_str_eq(test_keep(wait_text_phrase(&worded[_i].wait)), worded[_i].phrase);
}
