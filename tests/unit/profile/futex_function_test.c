#include "profile/futex_function.h"

#include "base/scope.h"
#include "tests/harness/test.h"

static enum wait_kind classify(const char *name)
{
    OWNED(profile) *profile = profile_create();
    struct profile_function function = {.name = profile_add_string(profile, name)};
    struct profile_line line = {.function = profile_add_function(profile, function)};
    struct profile_location leaf = {.lines = profile_add_lines(profile, &line, 1)};
    uint32_t location = profile_add_location(profile, leaf);
    return futex_function_classify_stack(profile, profile_add_stack(profile, &location, 1));
}

TEST(only_the_whole_name_sem_wait_is_a_semaphore)
{
    ck_assert_int_eq(classify("sem_wait"), WAIT_SEMAPHORE);
    ck_assert_int_eq(classify("__new_sem_wait_slow64"), WAIT_SEMAPHORE);
    ck_assert_int_eq(classify("sem_waiter_loop"), WAIT_FUTEX);
}

TEST(a_wrapper_counts_as_its_lock)
{
    ck_assert_int_eq(classify("__wrap_pthread_mutex_lock"), WAIT_MUTEX);
    ck_assert_int_eq(classify("std::sys::sync::mutex::futex::Mutex::lock_contended"), WAIT_MUTEX);
    ck_assert_int_eq(classify("<std::sys::sync::mutex::futex::Mutex>::lock_contended"), WAIT_MUTEX);
}
