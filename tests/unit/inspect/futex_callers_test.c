#include "inspect/waits/futex_callers.h"

#include <linux/futex.h>

#include "base/array.h"
#include "base/scope.h"
#include "tests/harness/test.h"

enum { RUST_WAIT = FUTEX_WAIT_BITSET_PRIVATE, WAIT = FUTEX_WAIT_PRIVATE };

/* `stack` is leaf first, with ; between frames. ? is one with no name, and + leads the program's.
 */
static enum futex_role role_of(enum c_library library, uint32_t operation, uint32_t value,
                               const char *stack)
{
    SCOPED(array_free) struct dump_frame *frames = NULL;
    for (char *rest = test_format("%s", stack), *name; (name = strsep(&rest, ";"));)
        arrput(frames, ((struct dump_frame){name + (*name == '+'), *name == '+' ? "app" : "libc",
                                            .kind = CODE_LIBRARY, .is_unnamed = *name == '?'}));
    struct system_call call = {.arguments = {0x1000, operation, value}};
    return futex_callers_find_use(&(struct futex_site){frames, &call, .library = library}).role;
}

static enum futex_role rust_role_of(uint32_t value, const char *stack)
{
    return role_of(GLIBC_SHARED, RUST_WAIT, value, test_format("syscall;%s", stack));
}

TEST(a_mutex_of_rust_is_known_by_each_name_that_it_has_had)
{
    static const char *const names[] = {"+std::sys::unix::locks::futex::Mutex::lock_contended",
                                        "+std::sys::sync::mutex::futex::Mutex::lock_contended",
                                        "+<std::sys::sync::mutex::futex::Mutex>::lock_contended"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        ck_assert_int_eq(rust_role_of(2, names[i]), FUTEX_IS_LOCK);
    ck_assert_int_eq(rust_role_of(2, "+own::std::sys::Mutex::lock_contended"), FUTEX_NO_LOCK);
    ck_assert_int_eq(rust_role_of(2, "+own::f<std::sys::Mutex::lock_contended>"), FUTEX_NO_LOCK);
    ck_assert_int_eq(rust_role_of(2, test_format("+std::sys%0999d::Mutex::lock_contended", 0)),
                     FUTEX_NO_LOCK);
}

TEST(a_scope_is_a_join_only_if_the_program_cannot_have_parked)
{
    ck_assert_int_eq(rust_role_of(UINT32_MAX, "+<std::thread::thread::Thread>::park;"
                                              "+std::thread::scoped::scope::<fn() -> u8, ()>"),
                     FUTEX_IS_LOCK);
    ck_assert_int_eq(rust_role_of(UINT32_MAX, "+std::thread::park;+std::thread::scoped::scope"),
                     FUTEX_NO_LOCK);
}

TEST(a_name_of_a_c_library_counts_only_whole_and_in_that_library)
{
    ck_assert_int_eq(role_of(GLIBC_LINKED_IN, WAIT, 2, "__GI___pthread_mutex_lock.part.0"),
                     FUTEX_IS_LOCK);
    ck_assert_int_eq(role_of(GLIBC_LINKED_IN, WAIT, 2, "pthread_mutex_locker"), FUTEX_NO_LOCK);
    ck_assert_int_eq(role_of(NO_C_LIBRARY, WAIT, 2, "pthread_mutex_lock"), FUTEX_NO_LOCK);
    ck_assert_int_eq(role_of(GLIBC_SHARED, WAIT, 0, "?;+pthread_mutex_lock"), FUTEX_NO_LOCK);
    ck_assert_int_eq(role_of(MUSL_LINKED_IN, WAIT, 0x80000002, "__lock"), FUTEX_IS_LOCK);
    ck_assert_int_eq(role_of(MUSL_LINKED_IN, WAIT, 0x80000002, "lock"), FUTEX_NO_LOCK);
}

TEST(a_function_with_no_name_is_a_lock_only_in_a_shared_c_library)
{
    ck_assert_int_eq(role_of(GLIBC_SHARED, WAIT, 2, "?;malloc"), FUTEX_IS_LOCK);
    ck_assert_int_eq(role_of(GLIBC_SHARED, WAIT, 2, "?;pthread_barrier_wait"), FUTEX_NO_LOCK);
    ck_assert_int_eq(role_of(GLIBC_LINKED_IN, WAIT, 2, "?;?"), FUTEX_NO_LOCK);
    ck_assert_int_eq(role_of(MUSL_SHARED, WAIT, 3, "?;?;+main"), FUTEX_IS_ONCE);
    ck_assert_int_eq(role_of(MUSL_SHARED, WAIT, 3, "?;?;munmap;+main"), FUTEX_NO_LOCK);
    ck_assert_int_eq(role_of(MUSL_SHARED, WAIT, 0x80000000, "?;?;+main"), FUTEX_NO_LOCK);
}
