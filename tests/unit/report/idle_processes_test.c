#include "report/dump/idle_processes.h"

#include "base/array.h"
#include "tests/harness/test.h"

TEST(a_process_that_could_not_be_read_is_counted_unless_it_has_exited)
{
    OWNED(dump) *dump = dump_create();
    const struct dump_process unread[] = {
        {.pid = 1, .is_target = true, .problem = "gone", .has_exited = true},
        {.pid = 2, .is_target = true, .problem = "too few file descriptors"},
        {.pid = 3, .problem = "counted when it was screened"},
    };
    memcpy(arraddnptr(dump->processes, COUNT_OF(unread)), unread, sizeof unread);
    idle_processes_drop(dump);
    ck_assert_int_eq(dump->left_out.idle, 0);
    ck_assert_int_eq(dump->left_out.denied, 1);
    ck_assert_str_eq(dump->left_out.denial, "too few file descriptors");
}
