#include "base/array.h"
#include "base/scope.h"
#include "tests/unit/daemon/fake_process.h"

TEST(a_held_lock_is_not_dumped_unless_stalls_are_asked_for)
{
    struct fake_process *fake = fake_process_create(0);
    fake_process_lock(fake, 1, 1, 2);
    fake_process_run(fake, 3600);
    ck_assert_int_eq(fake->dumps, 0);
}

TEST(a_stall_is_dumped_at_the_first_check_past_its_age)
{
    struct fake_process *fake = fake_process_create(5 * SECOND);
    fake_process_lock(fake, 1, 1, 2);
    fake_process_run(fake, 5);
    ck_assert_int_eq(fake->dumps, 0);
    fake_process_run(fake, 1);
    ck_assert_str_eq(fake->incidents, "s");
}

TEST(workers_that_keep_returning_to_a_pipe_are_dumped_only_at_first)
{
    struct fake_process *fake = fake_process_create(0);
    for (int job = 0; job < 60; job++) {
        fake_process_wait(fake, 1, WAIT_PIPE);
        fake_process_run(fake, 10);
    }
    ck_assert_int_ge(fake->dumps, 4);
    ck_assert_int_le(fake->dumps, 8);
}

TEST(an_old_wait_on_a_pipe_is_dumped_again_every_few_minutes)
{
    struct fake_process *fake = fake_process_create(0);
    fake_process_wait(fake, 1, WAIT_PIPE);
    fake_process_run(fake, 3600);
    fake->dumps = 0;
    fake_process_run(fake, 3600);
    ck_assert_int_ge(fake->dumps, 6);
    ck_assert_int_le(fake->dumps, 12);
}

TEST(false_alarms_back_off_but_delay_no_other_lock)
{
    struct fake_process *fake = fake_process_create(SECOND);
    fake_process_lock(fake, 1, 1, 2);
    fake_process_wait(fake, 2, WAIT_SOCKET);
    fake_process_run(fake, 100);
    ck_assert_int_le(fake->dumps, 9);
    fake_process_lock(fake, 3, 2, 4);
    fake_process_run(fake, 2);
    ck_assert_str_eq(fake->incidents, "s");
}

TEST(failed_dumps_back_off_and_are_tried_again)
{
    struct fake_process *fake = fake_process_create(0);
    fake->fails_dumps = true;
    fake_process_lock(fake, 1, 1, 1);
    fake_process_run(fake, 60);
    ck_assert_int_le(fake->dumps, 8);
    fake->fails_dumps = false;
    fake_process_run(fake, 60);
    ck_assert_str_eq(fake->incidents, "d");
}

TEST(what_idle_workers_may_spend_leaves_enough_for_stalls_and_deadlocks)
{
    struct fake_process *fake = fake_process_create(SECOND);
    fake->spent = 3 * SECOND;
    fake_process_wait(fake, 1, WAIT_PIPE);
    fake_process_run(fake, 60);
    ck_assert_int_eq(fake->dumps, 0);
    fake_process_lock(fake, 2, 1, 3);
    fake_process_run(fake, 2);
    ck_assert_str_eq(fake->incidents, "s");
    fake->spent = 10 * SECOND;
    fake_process_lock(fake, 4, 2, 4);
    fake_process_run(fake, 1);
    ck_assert_str_eq(fake->incidents, "sd");
}

TEST(nothing_is_dumped_while_the_budget_is_used_up)
{
    struct fake_process *fake = fake_process_create(0);
    fake->spent = 60 * SECOND;
    fake_process_lock(fake, 1, 1, 1);
    fake_process_run(fake, 60);
    ck_assert_int_eq(fake->dumps, 0);
    fake->spent = 0;
    fake_process_run(fake, 1);
    ck_assert_str_eq(fake->incidents, "d");
}

TEST(the_most_urgent_process_goes_first_and_then_the_least_recently_dumped)
{
    const struct monitored_process due[] = {
        {.pid = 1, .has_unknown_holder = true, .dumped_at = 2},
        {.pid = 2, .has_unknown_holder = true, .dumped_at = 1},
        {.pid = 3, .has_unreported = true, .dumped_at = 3},
    };
    SCOPED(array_free) struct monitored_process *processes = NULL;
    memcpy(arraddnptr(processes, COUNT_OF(due)), due, sizeof due);
    for (pid_t pid = 3; pid > 0; pid--)
        ck_assert_int_eq(dump_trigger_next(processes, 0, 0).process->pid, pid);
}
