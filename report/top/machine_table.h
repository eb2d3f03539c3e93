/* Every process as a sorted row, under the machine's own figures. */
#pragma once

#include "target/live/machine_load.h"
#include "target/live/process_loads.h"

enum machine_order {
    MACHINE_BY_LOAD, /* the threads that run, are queued or are in D state, as in the load average
                      */
    MACHINE_BY_CPU,
    MACHINE_BY_QUEUED,
    MACHINE_BY_BLOCKED,
    MACHINE_BY_FAULTS,
    MACHINE_BY_MAJOR_FAULTS,
    MACHINE_ORDER_COUNT
};

struct machine_table {
    char *pressure, *cpus, *summary;
    struct process_load **rows; /* array; borrowed until the loads' next update */
};

extern const char machine_table_columns[];

struct machine_table machine_table_build(const struct machine_load *machine,
                                         const struct process_loads *loads,
                                         enum machine_order order);
void machine_table_clear(struct machine_table *table);

/* A clean line, which the caller frees. It takes a read, so ask only for those that are shown. */
char *machine_table_row(struct process_load *load);

/* Whether all its figures would show as zero. */
bool machine_table_is_idle(const struct process_load *load);
