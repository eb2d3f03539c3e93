/* For the benchmarks of sampling itself: a target, and a `stacktap record` that runs on it. */
#pragma once

#include <stdint.h>

#include "tests/bench/bench.h"
#include "tests/bench/usage.h"

/* A program from tests/targets/, which ends with its input. */
struct sampled {
    pid_t pid;
    FILE *channel; /* its input and its output */
};

/* Returns once it has said that it is ready. */
struct sampled sampled_start(const char *command);

/* Sends it a line, and gives the number that it answers. */
double sampled_ask(struct sampled *sampled);
void sampled_end(struct sampled *sampled);

struct record_run {
    pid_t pid;
    char folder[32];

    /* Once it has finished: */
    double seconds, ticks, stops;
    double stacks, streamed; /* read from running threads; of those, by a stream */
    struct usage usage;
    char *folded;
};

struct record_run record_run_start(pid_t target, const char *options);

/* Waits for it, and ends the benchmarks if it failed or took no sample. */
void record_run_finish(struct record_run *run);

/* The count of the stacks that have `text` in them. */
double record_run_count(const struct record_run *run, const char *text);
void record_run_clear(struct record_run *run);

void sampled_sleep(int64_t duration);

/* For how long to measure: BENCH_SECONDS, or else `seconds`. */
int64_t sampled_length(int seconds);
