#include "tests/unit/daemon/fake_process.h"

TEST(a_lock_behind_a_cycle_is_stuck_but_no_cause)
{
    struct fake_process *fake = fake_process_create(0);
    fake_process_lock(fake, 1, 1, 2);
    fake_process_lock(fake, 2, 2, 1);
    fake_process_lock(fake, 3, 3, 1);
    fake_process_lock(fake, 4, 4, 5);
    fake_process_run(fake, 1);
    ck_assert(fake_process_mutex(fake, 1)->is_cause && fake_process_mutex(fake, 2)->is_cause);
    ck_assert(fake_process_mutex(fake, 3)->is_stuck && !fake_process_mutex(fake, 3)->is_cause);
    ck_assert(!fake_process_mutex(fake, 4)->is_stuck);
}

TEST(a_cycle_that_a_timeout_will_end_is_not_stuck)
{
    struct fake_process *fake = fake_process_create(0);
    fake_process_lock(fake, 1, 1, 2);
    fake_process_lock(fake, 2, 2, 1);
    fake->threads[2].is_timed = true;
    fake_process_run(fake, 1);
    ck_assert(!fake_process_mutex(fake, 1)->is_stuck && !fake_process_mutex(fake, 2)->is_stuck);
}

TEST(a_chain_that_ends_at_a_pipe_has_an_unknown_holder)
{
    struct fake_process *fake = fake_process_create(0);
    fake_process_lock(fake, 1, 1, 2);
    fake_process_lock(fake, 2, 2, 3);
    fake_process_wait(fake, 3, WAIT_PIPE);
    fake_process_lock(fake, 4, 3, 5);
    fake_process_run(fake, 1);
    ck_assert(fake_process_mutex(fake, 1)->has_unknown_holder);
    ck_assert(fake_process_mutex(fake, 2)->has_unknown_holder);
    ck_assert(!fake_process_mutex(fake, 3)->has_unknown_holder);
}

/* In case 0 the owner changes. In case 1 the same thread takes the lock again each time. */
TEST_EACH(a_long_queue_that_moves_is_never_dumped, 2)
{
    struct fake_process *fake = fake_process_create(SECOND);
    for (int turn = 0; turn < 40; turn++) {
        fake_process_lock(fake, 1 + turn % 10, 1, _i ? 11 : 11 + turn % 2);
        if (turn >= 10)
            fake_process_run(fake, 1);
        else
            fake->now += SECOND;
    }
    ck_assert_int_eq(fake->dumps, 0);
}
