/* Benchmarks: each measures stacktap and its peers on the same work, and prints their ratios. */
#pragma once

#include <stdio.h>
#include <sys/types.h>

/* Starts a line for sh as `exec COMMAND`. If `output` is not NULL, it gets a pipe from it. */
pid_t bench_start(const char *command, FILE **output);

/* Ends the benchmarks unless the process succeeds. */
void bench_wait(pid_t pid);

/* Prints the median of an array, which it sorts, and its ratio to `ours` unless that is 0. */
double bench_row(const char *who, double *values, const char *unit, double ours);

void bench_pause(void);
void bench_python(void);
void bench_compiled(void);
void bench_sample(void);
void bench_busy(void);
void bench_tick(void);
void bench_bursts(void);
void bench_hour(void);
void bench_redis(void);
void bench_daemon(void);
void bench_day(void);
void bench_dump(void);
void bench_machine(void);
void bench_picture(void);
void bench_debug_data(void);
void bench_svg(void);
