/* The load on the whole machine, from the kernel's counters. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum pressure_resource { PRESSURE_CPU, PRESSURE_MEMORY, PRESSURE_IO, PRESSURE_COUNT };

/* In the order of /proc/stat. */
enum cpu_use {
    CPU_USER,
    CPU_NICE,
    CPU_SYSTEM,
    CPU_IDLE,
    CPU_IO_WAIT,
    CPU_INTERRUPTS,
    CPU_SOFT_INTERRUPTS,
    CPU_STOLEN,
    CPU_USE_COUNT
};

/* Start with a zeroed one. */
struct machine_load {
    bool has_pressure;
    /* Percent of the last 10 s in which some threads were stalled, and in which all were. */
    double some[PRESSURE_COUNT], full[PRESSURE_COUNT];
    double average;             /* the load average of a minute */
    double uses[CPU_USE_COUNT]; /* shares of all CPUs, since the last update */
    int64_t memory, available_memory;

    uint64_t ticks[CPU_USE_COUNT];
};

void machine_load_update(struct machine_load *load);
