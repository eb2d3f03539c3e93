/* A thread that is being read again and again, and what has been learnt about it. */
#pragma once

#include "runtime/runtime.h"
#include "sampler/capture/stack_plan.h"
#include "target/address_space.h"
#include "target/live/task.h"

enum pending { PENDING_NOTHING, PENDING_STOP, PENDING_PERF };

/* See stream.h. */
struct stream_state {
    struct perf_event *event; /* or NULL */
    bool is_ending;           /* at its next drain */
    int64_t drained_at;
    int64_t samples;     /* since its interval was drawn */
    uint16_t busy_looks; /* a bit for each of the last, the latest lowest */
    int64_t looked_at;
    struct run_mark mark, drained_mark; /* at the last look, and at the one before the last drain */
    int64_t drained_run_time, drained_queue_time; /* between the last two drains */
    int64_t stretch; /* of the interval, while drains are too rare for the ring */
    int64_t barred_until;
};

/* See fault_stream.h. */
struct fault_stream_state {
    struct perf_event *event; /* or NULL */
    int64_t counted;          /* by it, at the last drain */
    int64_t interval;         /* faults between two samples */
    int64_t samples;          /* taken at that interval */
    double expected;          /* faults between two drains */
    int memory;               /* drains in which that falls to a third */
};

struct thread_capture {
    struct task task;
    pid_t leader;       /* its process's id, which the caller sets */
    bool must_not_stop; /* set by the caller too: the user did not ask for it, so never stop it */
    struct address_space *space; /* borrowed */
    struct runtime *runtime; /* its process's, borrowed; the caller sets it, or leaves it NULL */
    struct proc_stat stat;   /* its name, among other things */
    int64_t first_seen_at, stat_read_at;

    /* Everything below is the reader's. */
    struct stack_plan plan;
    struct run_mark mark; /* with which the last stack still holds; zero if there is none */
    bool was_blocked;     /* when the mark was read */
    bool was_running;     /* at the last look that asked the kernel */
    struct run_mark seen; /* at the last look */

    enum pending pending;
    int retakes;                     /* of the pending read, for want of bytes or maps */
    uint64_t queue_time;             /* the scheduler's counter, when the stop was asked for */
    int64_t awake_from, awake_until; /* our own stretch of work in which it was asked for */
    bool blocked_since_asked;        /* so the time until it stopped was none of our doing */
    bool was_queued;                 /* when it was asked, as its first answer tells */
    bool answers_promptly;           /* its last stop came at once, from another CPU */
    struct perf_event *event;        /* or NULL */
    int64_t event_armed_at;
    bool lacks_ring; /* its last event was refused by the limit on locked memory */
    struct stream_state stream;
    struct fault_stream_state faults;
    struct runtime_thread language;
    struct python_frame *python_frames; /* array: from just before its perf event was armed */
    enum python_copy_end python_end;

    /* What decides between a stop and a perf event. */
    uint64_t classified_user_ticks, classified_system_ticks;
    bool runs_mostly_user_code; /* false until it has shown so */
    bool makes_long_transfers;
    bool makes_fragile_calls;    /* a stop may make one fail, and we could not restart it */
    struct system_call last_cut; /* the last transfer that a stop ended early */
    int64_t outgrew_event_at;    /* when its stack was last too large for a perf event, or 0 */

    /* If it was last seen blocked in a call that a stop would damage even after it has woken: its
     * counters then, and how much more CPU time it may use and still be in that call. Else 0. */
    struct run_mark call_seen_at;
    uint64_t call_run_time;
    uint64_t call_seen_ticks; /* of CPU time, where the counters lack times */

    /* The registers from stopping it where it was blocked, and which place that was. */
    bool asked_registers;
    uint64_t known_place;
    size_t known_size;
    uint64_t known_arrivals;
    struct registers known_registers;
};

/* False if the thread is gone or going. */
bool thread_capture_open(struct thread_capture *capture, struct task task,
                         struct address_space *space);

/* Reads `stat` again if it is older than `age`. */
bool thread_capture_refresh(struct thread_capture *capture, int64_t age);

static inline struct remote thread_capture_remote(const struct thread_capture *capture)
{
    return address_space_remote(capture->space, capture->task.tid);
}
