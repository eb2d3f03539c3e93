#include "inspect/wait_lengths.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>

#include "base/array.h"
#include "base/duration.h"
#include "target/live/task.h"

/* A real-time thread may keep us off a CPU for good. */
#define PATIENCE (50 * MILLISECOND)

/* The scheduler's clock is not corrected as others are, so it may be fast by one part in this. */
enum { DRIFT = 1000 };

/* Each CPU has a clock of its own, which can be read only by running there. The kernel may move a
 * thread to another CPU just after it blocks, without a new time stamp, so only the clock that is
 * furthest behind gives a sure bound. */
struct clocks {
    cpu_set_t allowed, visited;
    int64_t earliest;
    atomic_bool is_late;
};

static void *visit_cpus(void *argument)
{
    struct clocks *clocks = argument;
    for (size_t cpu = 0; cpu < CPU_SETSIZE && !clocks->is_late; cpu++) {
        if (!CPU_ISSET(cpu, &clocks->allowed))
            continue;
        cpu_set_t one = {0};
        CPU_SET(cpu, &one);
        if (sched_setaffinity(0, sizeof one, &one) != 0)
            continue;
        int64_t now = task_peek_last_run(0);
        if (!now || clocks->is_late) /* it may have been moved, to let it finish */
            break;
        CPU_SET(cpu, &clocks->visited);
        clocks->earliest = now < clocks->earliest ? now : clocks->earliest;
    }
    return NULL;
}

static bool join_within(pthread_t thread, int64_t duration)
{
    struct timespec deadline = duration_to_timespec(clock_read(CLOCK_REALTIME) + duration);
    return pthread_timedjoin_np(thread, NULL, &deadline) == 0;
}

static void read_clocks(struct clocks *clocks)
{
    if (sched_getaffinity(0, sizeof clocks->allowed, &clocks->allowed) != 0)
        return;
    sigset_t all, before;
    sigfillset(&all);
    pthread_t visitor;
    pthread_sigmask(SIG_SETMASK, &all, &before); /* the visitor inherits it */
    bool is_started = pthread_create(&visitor, NULL, visit_cpus, clocks) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    while (is_started && !join_within(visitor, PATIENCE)) {
        clocks->is_late = true;
        cpu_set_t here = {0};
        CPU_SET((size_t)sched_getcpu(), &here);
        pthread_setaffinity_np(visitor, sizeof here, &here);
    }
}

static bool ran_on_visited_cpu(const struct clocks *clocks, pid_t tid)
{
    int cpu = task_peek_cpu(tid);
    return cpu >= 0 && CPU_ISSET((size_t)cpu, &clocks->visited);
}

void wait_lengths_read(struct dump *dump)
{
    struct clocks clocks = {.earliest = INT64_MAX};
    read_clocks(&clocks);
    /* Counted up to the dump's start, so a thread that has left the wait shown gets no length. */
    int64_t since_start = clock_read(CLOCK_REALTIME) - dump->time;
    if (!CPU_COUNT(&clocks.visited) || since_start < 0)
        return;
    bool has_all = CPU_COUNT(&clocks.visited) == sysconf(_SC_NPROCESSORS_CONF);
    array_each(process, dump->processes)
        array_each(thread, process->threads) {
            if (thread->state == DUMP_RUNNING ||
                (!has_all && !ran_on_visited_cpu(&clocks, thread->tid)))
                continue;
            int64_t last_run = task_peek_last_run(thread->tid);
            int64_t waited = clocks.earliest - since_start - last_run;
            if (last_run && waited > 0)
                thread->waited = waited - waited / DRIFT;
        }
}
