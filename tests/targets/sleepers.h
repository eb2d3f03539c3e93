/* A crowd of threads that wait for ever, as the idle workers of a large pool do. */
#pragma once

#include <stdatomic.h>

#include "target.h"

enum { SLEEPER_STACK_SIZE = 64 << 10 };

static atomic_long sleepers_starting;

FRAME void *wait_for_work(void *unused)
{
    pthread_mutex_t guard = PTHREAD_MUTEX_INITIALIZER;
    pthread_cond_t work = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&guard);
    sleepers_starting--;
    for (;;)
        pthread_cond_wait(&work, &guard);
    return unused;
}

static inline void start_sleepers(long count)
{
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, SLEEPER_STACK_SIZE);
    sleepers_starting = count;
    for (long i = 0; i < count; i++)
        if (pthread_create(&(pthread_t){0}, &small, wait_for_work, NULL) != 0)
            abort();
    while (sleepers_starting)
        usleep(1000);
}
