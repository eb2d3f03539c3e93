#include "sampler/resource_meter.h"

#include <fcntl.h>

#include "base/scope.h"
#include "tests/harness/test.h"

enum { INIT = 1, PARENT = 10, CHILD = 11 };

/* Reads a process whose counters of minor faults are these, from files of our own. */
static void update(struct resource_meter *meter, struct process_usage *usage, pid_t pid,
                   pid_t parent, int own, int reaped)
{
    test_write_file("stat", test_format("11 (a) S %d 1 1 0 -1 0 %d %d 0 0 0 0 0 0 20 0 1 0 5 0 0 0 "
                                        "0 0 0 0 0 0 0 0 0 0 0 0 17 0 0 0 0 0 0\n",
                                        parent, own, reaped));
    SCOPED(fd_close) int directory = open(".", O_PATH);
    resource_meter_update(meter, usage, directory, pid);
}

static double faults(struct resource_meter *meter)
{
    return resource_meter_read(meter).values[RESOURCE_MINOR_FAULTS];
}

TEST(a_child_counts_once_and_whole_though_it_is_waited_for_in_the_next_window)
{
    SCOPED(resource_meter_clear) struct resource_meter meter = {.counts_children = true};
    struct process_usage parent = resource_meter_add(&meter, 0, false),
                         child = resource_meter_add(&meter, UINT64_MAX, true);
    update(&meter, &parent, PARENT, INIT, 1000, 5000);
    update(&meter, &child, CHILD, PARENT, 70, 0);
    resource_meter_forget(&meter, &child);
    ck_assert_double_eq(faults(&meter), 70);

    resource_meter_restart(&meter);
    update(&meter, &parent, PARENT, INIT, 1001, 5100);
    resource_meter_forget(&meter, &parent);
    ck_assert_double_eq(faults(&meter), 31);
}

TEST(an_old_child_counts_from_its_first_reading_and_an_orphan_hides_no_other)
{
    SCOPED(resource_meter_clear) struct resource_meter meter = {.counts_children = true};
    struct process_usage parent = resource_meter_add(&meter, 0, false),
                         child = resource_meter_add(&meter, 0, true);
    update(&meter, &parent, PARENT, INIT, 0, 0);
    update(&meter, &child, CHILD, PARENT, 700, 0);
    update(&meter, &child, CHILD, INIT, 705, 0);
    resource_meter_forget(&meter, &child);
    update(&meter, &parent, PARENT, INIT, 0, 20);
    ck_assert_double_eq(faults(&meter), 25);
}

TEST(an_orphans_past_does_not_count_when_a_measured_process_waits_for_it)
{
    SCOPED(resource_meter_clear) struct resource_meter meter = {.counts_children = true};
    struct process_usage init = resource_meter_add(&meter, 0, false),
                         child = resource_meter_add(&meter, 0, true);
    update(&meter, &init, INIT, 0, 0, 0);
    update(&meter, &child, CHILD, PARENT, 700, 0);
    update(&meter, &child, CHILD, INIT, 705, 0);
    resource_meter_forget(&meter, &child);
    update(&meter, &init, INIT, 0, 0, 707);
    ck_assert_double_eq(faults(&meter), 7);
}

TEST(the_past_of_a_child_that_was_added_before_its_parent_does_not_count)
{
    SCOPED(resource_meter_clear) struct resource_meter meter = {.counts_children = true};
    struct process_usage child = resource_meter_add(&meter, 0, false),
                         parent = resource_meter_add(&meter, 0, false);
    update(&meter, &child, CHILD, PARENT, 700, 0);
    update(&meter, &parent, PARENT, INIT, 0, 0);
    resource_meter_forget(&meter, &child);
    update(&meter, &parent, PARENT, INIT, 0, 702);
    ck_assert_double_eq(faults(&meter), 2);
}
