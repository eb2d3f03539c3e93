#include "daemon/incidents/dump_worker.h"

#include <signal.h>

#include "base/scope.h"
#include "tests/harness/test.h"

static void write_slowly(void *context, FILE *out)
{
    (void)context;
    while (clock_read(CLOCK_PROCESS_CPUTIME_ID) < 50 * MILLISECOND)
        continue;
    while (fputc('.', out) != EOF && fflush(out) == 0)
        usleep(1000);
}

static void await_output(struct dump_worker *worker)
{
    worker->deadline = clock_now() + HOUR;
    ck_assert(worker_start(&worker->child, write_slowly, NULL));
    for (; !worker->child.output; usleep(1000))
        ck_assert(!dump_worker_has_ended(worker));
}

TEST(output_that_keeps_coming_neither_blocks_nor_outlasts_the_deadline)
{
    SCOPED(dump_worker_clear) struct dump_worker worker = {0};
    await_output(&worker);
    worker.deadline = clock_now();
    ck_assert(dump_worker_has_ended(&worker));
    ck_assert(!worker.child.finished);
}

TEST(a_worker_that_cannot_be_reaped_is_still_charged_its_cpu_time)
{
    signal(SIGCHLD, SIG_IGN); /* wait4() then tells nothing, as of one that is slow to die */
    SCOPED(dump_worker_clear) struct dump_worker worker = {0};
    await_output(&worker);
    worker.deadline = clock_now();
    ck_assert(dump_worker_has_ended(&worker));
    signal(SIGCHLD, SIG_DFL);
    ck_assert_int_ge(worker.child.cpu_time, 50 * MILLISECOND);
}
