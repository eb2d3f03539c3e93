/* One stack as a reader delivers it, and the options that say how to get it. */
#pragma once

#include "sampler/capture/thread_capture.h"
#include "target/live/kernel_stack.h"

#define READER_TICK_THREAD_NAME "stacktap-tick"

enum stop_mode { STOP_RUNNING, STOP_ALL, STOP_NEVER };

/* Borrowed for the length of the callback. */
struct reading {
    struct walk walk;                  /* its regions are those of the thread's address space */
    const struct snapshot *snapshot;   /* NULL with WALK_NOT_CAPTURED */
    const struct system_call *call;    /* the one that it is blocked in, or NULL */
    bool is_answer;                    /* to an earlier look, which was pending */
    const struct kernel_stack *kernel; /* NULL unless asked for, and always after a stop */
    bool was_queued;                   /* at that look, it was ready to run but had no CPU */
    struct language_stack language;
};

/* All are borrowed for the call, and the last two may be NULL. */
typedef void stream_receiver(struct thread_capture *capture, const struct walk *walk,
                             const struct kernel_stack *kernel,
                             const struct language_stack *language);

struct reader_options {
    enum stop_mode stop;
    pid_t own_child; /* see tracer_create() */
    void (*deliver)(void *context, struct thread_capture *capture, const struct reading *reading);
    void *context;
    bool kernel;               /* read kernel frames too */
    bool never_stops_sleepers; /* a cut stack is better than stopping a sleeping thread for it */
    bool prefers_perf;         /* for every running thread whose stack an event can give */
    bool spares_init;          /* never stops PID 1, or another stacktap, which may hold threads */
    int64_t period;            /* between rounds, if they are regular; else 0 */
    bool samples_faults;       /* so reader_drain_faults() takes the place of looks */
    const struct debug_search *search; /* for unwind tables in debug files; or NULL */
};
