#include "inspect/wait_lengths.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/utsname.h>

#include "base/array.h"
#include "base/duration.h"
#include "target/live/task.h"

/* A real-time thread may keep us off a CPU for good. */
#define PATIENCE (50 * MILLISECOND)

/* The scheduler's clock is not corrected as others are, so it may be fast by one part in this. */
enum { DRIFT = 1000 };

/* To use the clock of a thread's own CPU takes three reads in place of one. */
enum { MOST_REFINED = 1000 };

/* Reading every thread of a huge pool would add a quarter to the cost of a dump. */
enum { MOST_PER_STACK = 200 };

/* Each CPU has a clock of its own, which can be read only by running there. The one that is
 * furthest behind gives a bound for any thread. */
struct clocks {
    cpu_set_t allowed;
    int64_t now[CPU_SETSIZE]; /* 0 for a CPU that was not visited */
    int64_t earliest;
    long visited;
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
        int64_t now = task_own_last_run().time;
        if (!now || clocks->is_late) /* it may have been moved, to let it finish */
            break;
        clocks->now[cpu] = now;
        clocks->visited++;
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

/* Since Linux 6.12, a thread that blocks may stay queued for a while, and be moved to another CPU
 * with no new time stamp. */
static bool do_blocked_threads_move(void)
{
    struct utsname system;
    return uname(&system) != 0 || strverscmp(system.release, "6.12") >= 0;
}

/* The clock of the thread's CPU, or 0 if that is unknown or the thread has run since `run`. */
static int64_t own_clock(const struct clocks *clocks, pid_t pid, pid_t tid, struct last_run run)
{
    int cpu = task_peek_cpu(pid, tid);
    bool is_known = cpu >= 0 && cpu < CPU_SETSIZE && task_peek_last_run(pid, tid).time == run.time;
    return is_known ? clocks->now[cpu] : 0;
}

struct reading {
    struct clocks clocks;
    bool has_all_clocks, do_blocked_move;
    size_t refined;
    struct interner stacks;
    size_t *counts; /* array: of the threads seen with each of `stacks` */
};

static void reading_clear(struct reading *reading)
{
    interner_clear(&reading->stacks);
    arrfree(reading->counts);
}

static bool is_one_too_many(struct reading *reading, const struct dump_thread *thread)
{
    SCOPED(array_free) uint64_t *key = NULL;
    arrput(key, thread->is_behind_cause);
    array_each(frame, thread->frames)
        arrput(key, frame->address);
    uint32_t stack = interner_add(&reading->stacks, key, arrlenu(key) * sizeof *key);
    if (stack == arrlenu(reading->counts))
        arrput(reading->counts, 0);
    return reading->counts[stack]++ >= MOST_PER_STACK;
}

/* How long before the clocks were read it last ran. Not positive if that is unknown. */
static int64_t time_since_run(struct reading *reading, pid_t pid,
                              const struct inspected_thread *thread)
{
    pid_t tid = thread->entry->tid;
    struct last_run run = task_peek_last_run(pid, tid), before = thread->first_last_run;
    if (!run.time)
        return 0;
    /* Our own stop made it run, and perhaps on another CPU. */
    if (before.time && before.time != run.time && thread->was_stopped_asleep)
        return reading->has_all_clocks ? reading->clocks.earliest - before.time : 0;
    bool is_where_it_ran = !reading->do_blocked_move || !run.has_migrated;
    if (is_where_it_ran && reading->refined++ < MOST_REFINED)
        return own_clock(&reading->clocks, pid, tid, run) - run.time;
    return reading->has_all_clocks ? reading->clocks.earliest - run.time : 0;
}

void wait_lengths_read(struct dump *dump, const struct inspected_process **processes)
{
    SCOPED(reading_clear)
    struct reading reading = {.clocks.earliest = INT64_MAX,
                              .do_blocked_move = do_blocked_threads_move()};
    read_clocks(&reading.clocks);
    /* Counted up to the dump's start, so a thread that has left the wait shown gets no length. */
    int64_t since_start = clock_read(CLOCK_REALTIME) - dump->time;
    if (!reading.clocks.visited || since_start < 0)
        return;
    reading.has_all_clocks = reading.clocks.visited == sysconf(_SC_NPROCESSORS_ONLN);
    array_each(process, processes)
        array_each(inspected, (*process)->threads) {
            struct dump_thread *thread = inspected->entry;
            if (thread->state == DUMP_RUNNING || is_one_too_many(&reading, thread))
                continue;
            int64_t waited =
                time_since_run(&reading, (*process)->entry->pid, inspected) - since_start;
            if (waited > 0)
                thread->waited = waited - waited / DRIFT;
        }
}
