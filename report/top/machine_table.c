#include "report/top/machine_table.h"

#include <sys/param.h>

#include "base/array.h"
#include "base/scope.h"
#include "base/size.h"
#include "base/text.h"
#include "base/utf8.h"

enum { NAME_COLUMNS = PROC_NAME_SIZE - 1 };
#define LEAST_SHOWN_SHARE 0.0005

const char machine_table_columns[] =
    "    PID   CPU% QUEUE%   D FAULT/s MAJOR/s CHILD%  NAME             UNIT OR CONTAINER";

static const char *const order_names[MACHINE_ORDER_COUNT] = {
    "CPU + queued + D", "CPU", "queued time", "D state", "page faults", "major faults"};

static double figure_of(const struct process_load *load, enum machine_order order)
{
    const double figures[MACHINE_ORDER_COUNT] = {load->cpu + load->children + load->queued +
                                                     (double)load->blocked,
                                                 load->cpu + load->children,
                                                 load->queued,
                                                 (double)load->blocked,
                                                 load->faults,
                                                 load->major_faults};
    return figures[order];
}

static int highest_first(const void *left, const void *right, void *order)
{
    const struct process_load *a = *(struct process_load *const *)left,
                              *b = *(struct process_load *const *)right;
    enum machine_order first = *(enum machine_order *)order;
    return COMPARE(figure_of(b, first), figure_of(a, first))
               ?: COMPARE(figure_of(b, MACHINE_BY_LOAD), figure_of(a, MACHINE_BY_LOAD))
               ?: COMPARE(a->stat.is_kernel_thread, b->stat.is_kernel_thread)
                  ?: COMPARE(a->pid, b->pid);
}

static char *describe_pressure(const struct machine_load *machine)
{
    if (!machine->has_pressure)
        return memory_copy_text("Pressure  unknown: this kernel needs psi=1 at boot, or lacks it");
    const double *some = machine->some, *full = machine->full;
    return memory_format(
        "Pressure  cpu %.1f%%, memory %.1f%% (full %.1f%%), io %.1f%% (full %.1f%%), "
        "over 10 s",
        some[PRESSURE_CPU], some[PRESSURE_MEMORY], full[PRESSURE_MEMORY], some[PRESSURE_IO],
        full[PRESSURE_IO]);
}

static char *describe_cpus(const struct machine_load *machine)
{
    const double *uses = machine->uses;
    return memory_format(
        "CPUs      %ld: %.0f%% user, %.0f%% kernel, %.0f%% stolen, %.0f%% iowait, %.0f%% idle; "
        "load "
        "%.2f",
        sysconf(_SC_NPROCESSORS_ONLN), 100 * (uses[CPU_USER] + uses[CPU_NICE]),
        100 * (uses[CPU_SYSTEM] + uses[CPU_INTERRUPTS] + uses[CPU_SOFT_INTERRUPTS]),
        100 * uses[CPU_STOLEN], 100 * uses[CPU_IO_WAIT], 100 * uses[CPU_IDLE], machine->average);
}

struct machine_table machine_table_build(const struct machine_load *machine,
                                         const struct process_loads *loads,
                                         enum machine_order order)
{
    struct machine_table table = {describe_pressure(machine), describe_cpus(machine), NULL, NULL};
    array_each(load, loads->all)
        arrput(table.rows, load);
    size_t count = arrlenu(table.rows);
    if (count)
        qsort_r(table.rows, count, sizeof *table.rows, highest_first, &order);
    table.summary =
        memory_format("Memory    %s of %s available; %zu process%s, by %s",
                      size_show(machine->available_memory).text, size_show(machine->memory).text,
                      count, count == 1 ? "" : "es", order_names[order]);
    return table;
}

void machine_table_clear(struct machine_table *table)
{
    free(table->pressure);
    free(table->cpus);
    free(table->summary);
    arrfree(table->rows);
}

char *machine_table_row(struct process_load *load)
{
    SCOPED(pointer_free) char *name = text_clean(load->stat.name);
    SCOPED(pointer_free) char *owner = text_clean(process_loads_owner(load));
    int padding = *owner ? MAX(0, NAME_COLUMNS - utf8_length(name)) + 2 : 0;
    SCOPED(pointer_free)
    char *queued =
        load->lacks_queued ? memory_copy_text("-") : memory_format("%.1f", 100 * load->queued);
    return memory_format("%7d %6.1f %6s %3ld %7.0f %7.0f %6.1f  %s%*s%s", load->pid,
                         100 * load->cpu, queued, load->blocked, load->faults, load->major_faults,
                         100 * load->children, name, padding, "", owner);
}

bool machine_table_is_idle(const struct process_load *load)
{
    return figure_of(load, MACHINE_BY_LOAD) < LEAST_SHOWN_SHARE && load->faults < 0.5;
}
