#include "daemon/incidents/backoff.h"

#include "tests/harness/test.h"

TEST(the_pause_doubles_up_to_its_limit_and_halves_while_unused)
{
    struct backoff backoff = {0};
    ck_assert(backoff_is_over(backoff, 0));
    backoff_note_attempt(&backoff, 0, 8 * SECOND);
    ck_assert(!backoff_is_over(backoff, 499 * MILLISECOND));
    ck_assert(backoff_is_over(backoff, 500 * MILLISECOND));
    for (int i = 0; i < 100; i++)
        backoff_note_attempt(&backoff, 0, 8 * SECOND);
    ck_assert_int_eq(backoff_pause(backoff, 0), 8 * SECOND);
    ck_assert_int_eq(backoff_pause(backoff, 2 * BACKOFF_HALF_LIFE), 2 * SECOND);
    ck_assert_int_eq(backoff_pause(backoff, 365 * DAY), BACKOFF_SHORTEST);
}
