/* What the sampled programs share. Each prints a line when it is ready, and ends with its input. */
#pragma once

#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

/* A function that keeps its own frame and its plain name: never inlined, cloned or merged. */
#ifdef __clang__
#define FRAME static __attribute__((noinline, disable_tail_calls))
#else
#define FRAME static __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif

static inline double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Uses the CPU in the caller's own frame. */
static inline __attribute__((always_inline)) void burn(long rounds)
{
    for (long round = 0; round < rounds; round++)
        __asm__ volatile("" ::: "memory");
}

static inline __attribute__((always_inline)) void burn_until(double end)
{
    while (seconds_now() < end)
        burn(5000);
}

static inline pthread_t start_thread(const char *name, void *(*body)(void *))
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, body, NULL) != 0)
        abort();
    pthread_setname_np(thread, name);
    return thread;
}

/* Yama would otherwise let only our ancestors attach, and the sampler is a sibling. */
static inline void allow_tracing(void)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
}

static inline void say(const char *line)
{
    puts(line);
    fflush(stdout);
}

static inline void say_ready(void)
{
    allow_tracing();
    say("ready");
}

/* Waits for a line; 0 at the end of the input. */
static inline int await_line(void)
{
    char line[64];
    return fgets(line, sizeof line, stdin) != NULL;
}

static inline void await_end(void)
{
    while (await_line())
        continue;
}
