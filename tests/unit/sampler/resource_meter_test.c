#include "sampler/resource_meter.h"

#include <fcntl.h>

#include "base/scope.h"
#include "tests/harness/test.h"

enum { PARENT = 10 };

/* Reads a process whose counters of minor faults are these, from files of our own. */
static void update(struct resource_meter *meter, struct process_usage *usage, pid_t parent, int own,
                   int reaped)
{
    test_write_file("stat", test_format("11 (a) S %d 1 1 0 -1 0 %d %d 0 0 0 0 0 0 20 0 1 0 5 0 0 0 "
                                        "0 0 0 0 0 0 0 0 0 0 0 0 17 0 0 0 0 0 0\n",
                                        parent, own, reaped));
    SCOPED(fd_close) int directory = open(".", O_PATH);
    resource_meter_update(meter, usage, directory, 0);
}

static double faults(struct resource_meter *meter)
{
    return resource_meter_read(meter).values[RESOURCE_MINOR_FAULTS];
}

TEST(a_child_counts_once_and_whole_though_it_is_waited_for_in_the_next_window)
{
    struct resource_meter meter = {.counts_children = true};
    struct process_usage parent = resource_meter_add(&meter, 0, false),
                         child = resource_meter_add(&meter, UINT64_MAX, true);
    update(&meter, &parent, 1, 1000, 5000);
    update(&meter, &child, PARENT, 70, 0);
    resource_meter_forget(&meter, &child);
    ck_assert_double_eq(faults(&meter), 70);

    resource_meter_restart(&meter);
    update(&meter, &parent, 1, 1001, 5100);
    resource_meter_forget(&meter, &parent);
    ck_assert_double_eq(faults(&meter), 31);
}

TEST(an_old_child_counts_from_its_first_reading_and_an_orphan_hides_no_other)
{
    struct resource_meter meter = {.counts_children = true};
    struct process_usage parent = resource_meter_add(&meter, 0, false),
                         child = resource_meter_add(&meter, 0, true);
    update(&meter, &parent, 1, 0, 0);
    update(&meter, &child, PARENT, 700, 0);
    update(&meter, &child, 1, 705, 0);
    resource_meter_forget(&meter, &child);
    update(&meter, &parent, 1, 0, 20);
    ck_assert_double_eq(faults(&meter), 25);
}
