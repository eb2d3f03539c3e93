#include "target/live/switch_counts.h"

#include <fcntl.h>

#include "base/scope.h"
#include "tests/harness/test.h"

TEST(counts_are_found_after_a_list_of_groups_of_any_length)
{
    for (int length = 1; length < 9000; length += 13) {
        test_write_file("status", test_format("Name:\tx\nState:\t%c\nGroups:\t%*d\n"
                                              "voluntary_ctxt_switches:\t1200\n"
                                              "nonvoluntary_ctxt_switches:\t34\nLater:\t\n",
                                              "SR"[length % 2], length, 7));
        SCOPED(fd_close) int fd = open("status", O_RDONLY | O_CLOEXEC);
        struct switch_counts counts;
        ck_assert(switch_counts_read(fd, &counts));
        ck_assert_uint_eq(counts.departures, 1234);
        ck_assert_int_eq(counts.is_runnable, length % 2);
    }
}
