#include "base/array.h"
#include "base/scope.h"
#include "tests/unit/daemon/fake_process.h"

static struct fake_process *start_deadlocked(int64_t stall)
{
    struct fake_process *fake = fake_process_create(stall);
    fake_process_lock(fake, 1, 1, 2);
    fake_process_lock(fake, 2, 2, 1);
    return fake;
}

static void assert_incidents_after_a_minute(struct fake_process *fake, const char *initials)
{
    fake_process_run(fake, 60);
    ck_assert_str_eq(fake->incidents, initials);
}

TEST(threads_that_pile_up_behind_a_deadlock_are_no_new_incident_but_a_second_deadlock_is)
{
    struct fake_process *fake = start_deadlocked(SECOND);
    assert_incidents_after_a_minute(fake, "d");
    assert_contains(fake->summary, "in a cycle of 2 threads");
    fake_process_lock(fake, 3, 1, 2);
    fake_process_lock(fake, 4, 1, 2);
    fake_process_lock(fake, 5, 3, 4);
    assert_incidents_after_a_minute(fake, "d");
    ck_assert_int_eq(fake->dumps, 1);
    fake_process_lock(fake, 6, 4, 6);
    assert_incidents_after_a_minute(fake, "dd");
    assert_contains(fake->summary, "\"t6\" waits for mutex m4");
}

TEST(two_deadlocks_at_once_are_two_incidents)
{
    struct fake_process *fake = start_deadlocked(0);
    fake_process_lock(fake, 3, 3, 3);
    fake_process_run(fake, 2);
    ck_assert_str_eq(fake->incidents, "dd");
    assert_incidents_after_a_minute(fake, "dd");
}

TEST(a_deadlock_reported_for_another_process_is_not_reported_again)
{
    struct fake_process *fake = start_deadlocked(0);
    assert_incidents_after_a_minute(fake, "d");
    struct monitored_process other = {.pid = FAKE_PID + 100};
    other.reported = TAKE(fake->monitored->reported);
    dump_trigger_clear(fake->monitored);
    arrput(fake->monitored, other);
    assert_incidents_after_a_minute(fake, "d");
    ck_assert_int_eq(fake->dumps, 2);
}

TEST(a_stall_is_one_incident_whoever_joins_it_and_a_later_one_is_another)
{
    struct fake_process *fake = fake_process_create(SECOND);
    fake_process_lock(fake, 2, 1, 1);
    assert_incidents_after_a_minute(fake, "s");
    fake_process_lock(fake, 3, 1, 1);
    fake_process_lock(fake, 4, 2, 1);
    assert_incidents_after_a_minute(fake, "s");
    for (int thread = 2; thread <= 4; thread++)
        fake_process_wait(fake, thread, WAIT_NONE);
    fake_process_lock(fake, 5, 1, 1);
    assert_incidents_after_a_minute(fake, "ss");
    assert_contains(fake->summary, "for mutex m1, held by");
}

TEST(a_stall_that_becomes_a_deadlock_is_a_new_incident)
{
    struct fake_process *fake = fake_process_create(SECOND);
    fake_process_lock(fake, 1, 1, 2);
    assert_incidents_after_a_minute(fake, "s");
    fake_process_lock(fake, 2, 2, 1);
    assert_incidents_after_a_minute(fake, "sd");
}

TEST(a_stall_whose_holder_exits_is_a_new_incident)
{
    struct fake_process *fake = fake_process_create(SECOND);
    fake_process_lock(fake, 1, 1, 2);
    assert_incidents_after_a_minute(fake, "s");
    fake->threads[2].has_exited = true;
    assert_incidents_after_a_minute(fake, "sa");
    assert_contains(fake->summary, "whose holder is gone");
}

TEST(threads_in_d_state_together_are_one_stall)
{
    struct fake_process *fake = fake_process_create(SECOND);
    fake_process_wait(fake, 1, WAIT_DISK);
    assert_incidents_after_a_minute(fake, "s");
    fake_process_wait(fake, 2, WAIT_DISK);
    assert_incidents_after_a_minute(fake, "s");
}

TEST(a_file_lock_is_a_stall_only_once_its_holder_stays)
{
    struct fake_process *fake = fake_process_create(SECOND);
    fake_process_wait(fake, 1, WAIT_FILE_LOCK);
    for (int turn = 0; turn < 60; turn++) {
        fake->file_holder = FAKE_PID + 100 + turn;
        fake_process_run(fake, 1);
    }
    ck_assert_str_eq(fake->incidents, "");
    fake_process_run(fake, 10);
    assert_incidents_after_a_minute(fake, "s");
}
