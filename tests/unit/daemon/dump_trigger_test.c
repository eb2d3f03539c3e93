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

TEST(failed_dumps_back_off_to_ten_minutes_whatever_their_reason)
{
    struct fake_process *fake = fake_process_create(SECOND);
    fake->fails_dumps = true;
    fake_process_lock(fake, 1, 1, 2);
    fake_process_run(fake, 3600);
    fake->dumps = 0;
    fake_process_run(fake, 3600);
    ck_assert_int_eq(fake->dumps, 6);
}

TEST(a_false_alarm_ends_with_the_hold)
{
    struct fake_process *fake = fake_process_create(SECOND);
    fake_process_lock(fake, 1, 1, 2);
    fake_process_wait(fake, 2, WAIT_SOCKET);
    fake_process_run(fake, 100);
    ck_assert(fake_process_mutex(fake, 1)->hold.was_false_alarm);
    fake->monitored->idle_key = 0; /* as after a false alarm of any other sort */
    fake->monitored->backoffs[REASON_STALL] = (struct backoff){32 * SECOND, fake->now};
    fake_process_lock(fake, 1, 1, 3);
    fake_process_run(fake, 2);
    ck_assert_str_eq(fake->incidents, "s");
}

TEST(a_second_deadlock_in_a_dump_does_not_wait_for_a_back_off)
{
    struct fake_process *fake = fake_process_create(0);
    fake->monitored->backoffs[REASON_STUCK] = (struct backoff){200 * SECOND, 0};
    fake->monitored->has_unreported = true;
    fake_process_run(fake, 1);
    ck_assert_int_eq(fake->dumps, 1);
}

TEST(only_a_deadlock_may_overdraw_the_budget)
{
    struct fake_process *fake = fake_process_create(SECOND);
    fake->budget.spent = 8 * SECOND;
    fake_process_wait(fake, 1, WAIT_PIPE);
    fake_process_lock(fake, 2, 1, 3);
    fake_process_run(fake, 60);
    ck_assert_int_eq(fake->dumps, 0);
    fake_process_lock(fake, 4, 2, 4);
    fake_process_run(fake, 1);
    ck_assert_str_eq(fake->incidents, "d");
}

/* For a day, a process always wants a dump for each reason up to `most_urgent`. A dump costs 100
 * ms, and 4 ms are earned back each second. Gives the longest that any waited, in seconds. */
static int longest_wait(enum dump_reason most_urgent)
{
    SCOPED(array_free) struct tracked_lock *stalled = NULL;
    arrput(stalled, ((struct tracked_lock){.key = 1, .kind = WAIT_MUTEX}));
    SCOPED(array_free) struct monitored_process *processes = NULL;
    arrput(processes, ((struct monitored_process){.pid = 1}));
    arrput(processes, ((struct monitored_process){.pid = 2, .locks = stalled}));
    if (most_urgent == REASON_STUCK)
        arrput(processes, ((struct monitored_process){.pid = 3, .has_unreported = true}));
    struct dump_budget budget = {0};
    int64_t longest = 0;
    for (int64_t now = SECOND; now < DAY; now += SECOND) {
        processes[0].has_unknown_holder = true;
        array_each(process, processes) {
            process->checked_at = now;
            longest = MAX(longest, now - process->dumped_at);
        }
        budget.spent = MAX(budget.spent - 4 * MILLISECOND, 0);
        if (dump_trigger_next(processes, SECOND, &budget).process)
            budget.spent += 100 * MILLISECOND;
        ck_assert(budget.spent <= 10100 * MILLISECOND);
    }
    return (int)(longest / SECOND);
}

TEST(no_reason_for_a_dump_starves_another)
{
    ck_assert_int_le(longest_wait(REASON_STALL), 60);
    ck_assert_int_le(longest_wait(REASON_STUCK), 30 * 60);
}

TEST(nothing_is_dumped_while_the_budget_is_used_up)
{
    struct fake_process *fake = fake_process_create(0);
    fake->budget.spent = 60 * SECOND;
    fake_process_lock(fake, 1, 1, 1);
    fake_process_run(fake, 60);
    ck_assert_int_eq(fake->dumps, 0);
    fake->budget.spent = 0;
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
    for (pid_t pid = 3; pid > 0; pid--) {
        struct dump_request request = dump_trigger_next(processes, 0, &(struct dump_budget){0});
        ck_assert_int_eq(request.process->pid, pid);
        request.process->has_unreported = false; /* as its dump would */
    }
}

/* Of `count` processes with old waits, all are due and the last has this suspicion. 0 for none. */
static pid_t guess(int count, enum suspicion suspicion, int64_t spent)
{
    SCOPED(array_free) struct monitored_process *processes = NULL;
    for (pid_t pid = 1; pid <= count; pid++)
        arrput(processes, ((struct monitored_process){.pid = pid,
                                                      .has_unknown_holder = true,
                                                      .suspicion = SUSPICION_OLD_WAIT,
                                                      .dumped_at = pid}));
    arrlast(processes).suspicion = suspicion;
    struct dump_request request =
        dump_trigger_next(processes, 0, &(struct dump_budget){.spent = spent});
    return request.process ? request.process->pid : 0;
}

TEST(among_many_processes_a_weaker_suspicion_needs_more_of_the_budget_left)
{
    ck_assert_int_eq(guess(100, SUSPICION_OLD_WAIT, -SECOND), 1);
    ck_assert_int_eq(guess(100, SUSPICION_OLD_WAIT, 0), 0);
    ck_assert_int_eq(guess(100, SUSPICION_NEW_WAIT, -SECOND), 100);
    ck_assert_int_eq(guess(100, SUSPICION_NEW_WAIT, 0), 100);
    ck_assert_int_eq(guess(100, SUSPICION_NEW_WAIT, SECOND), 0);
    ck_assert_int_eq(guess(100, SUSPICION_HELD_UP, 6 * SECOND), 100);
    ck_assert_int_eq(guess(100, SUSPICION_HELD_UP, 8 * SECOND), 0);
}

TEST(among_few_processes_every_suspicion_takes_its_turn)
{
    ck_assert_int_eq(guess(64, SUSPICION_HELD_UP, 6 * SECOND), 1);
}
