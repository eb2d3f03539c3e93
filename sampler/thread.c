#include "sampler/thread.h"

#include <sys/param.h>

#include "base/array.h"
#include "base/duration.h"
#include "sampler/fault_weights.h"
#include "sampler/thread_wait.h"
#include "target/live/namespace.h"

enum { LONGEST_STRIDE = 64 };

/* Its process's clock will show any work, so visits need only find a thread that has woken and gets
 * no CPU. */
enum { STILL_STRIDE_FACTOR = 4 };

#define OLDEST_NAME (30 * SECOND)

/* In a process with more threads, one gets an event on its page faults only once it has run. */
enum { FEW_THREADS = 16 };

struct thread {
    struct thread_capture capture; /* first, so that the reader's pointer is also ours */
    struct sample_weights weights;
    struct stream_weights stream;
    struct group_clock *clock;
    struct process_context *context;
    struct thread_owner *owner;
    int64_t stale_maps_at; /* when its last stack was read by maps that may be incomplete; or 0 */
    struct thread_wait wait;
    struct fault_weights faults;
    struct run_meter meter;
    pid_t inner_tid; /* in its own PID namespace; 0 until that is needed */
    bool has_runtime_name;
};

struct thread *thread_create(struct thread_owner *owner, struct task task)
{
    struct thread *thread = NEW(struct thread);
    thread->capture =
        (struct thread_capture){.task = task, .space = owner->space, .runtime = owner->runtime};
    thread->weights = sample_weights_open(owner->clock, owner->pid, task.tid);
    thread->weights.locks = owner->locks;
    thread->clock = owner->clock;
    thread->context = owner->context;
    thread->owner = owner;
    thread->context->wide_threads += thread->clock->is_wide;
    return thread;
}

/* Its pending time is dropped: it was exiting then, and had no stack. */
void thread_destroy(struct thread *thread)
{
    run_meter_report(&thread->meter, thread->weights.tid, &thread->clock->counts->measured);
    reader_forget(thread->context->reader, &thread->capture);
    stream_weights_clear(&thread->stream);
    task_close(&thread->capture.task);
    thread->context->wide_threads -= thread->clock->is_wide;
    free(thread);
}

/* The main thread keeps the process's name, which says more than "MainThread". */
static void take_name(struct thread *thread)
{
    struct thread_capture *capture = &thread->capture;
    struct sample_weights *weights = &thread->weights;
    const char *name =
        weights->tid == weights->pid
            ? NULL
            : runtime_thread_name(capture->runtime, &capture->language, weights->tid);
    thread->has_runtime_name |= name != NULL;
    thread->has_runtime_name &= capture->language.python.plan.layout != NULL;
    /* Python forgets a thread just before it ends. */
    if (name || !thread->has_runtime_name)
        stpcpy(weights->name, name ?: capture->stat.name);
    if (weights->tid == weights->pid && *capture->stat.name)
        stpcpy(thread->owner->name, capture->stat.name);
    thread->owner->is_32_bit = proc_stat_is_32_bit(&capture->stat);
    if (thread->clock->names_processes)
        stpcpy(weights->process, thread->owner->name);
}

static void flush_weights(struct thread *thread)
{
    sample_weights_flush(&thread->weights, thread->clock, STATE_RUNNING);
    sample_weights_flush(&thread->weights, thread->clock, STATE_WAITING);
}

/* A pool's threads are neighbours, and mostly wait for one lock. */
static pid_t holder_of(const struct thread *thread, const struct sleeper *sleeper,
                       const struct sleepers *listed)
{
    const struct sleeper *last = arrlenu(listed->threads) ? &arrlast(listed->threads) : NULL;
    return last && last->pid == sleeper->pid && last->runtime.lock == sleeper->runtime.lock
               ? last->runtime_holder
               : runtime_holder(thread->capture.runtime, sleeper->tid, &sleeper->runtime);
}

bool thread_is_kernel_worker(const struct thread *thread)
{
    return thread->capture.stat.is_kernel_worker;
}

void thread_list_if_asleep(const struct thread *thread, struct sleepers *sleepers)
{
    if (!thread->wait.is_asleep)
        return;
    struct sleeper sleeper = thread->wait.sleeper;
    if (thread->context->visits_all && sleeper.kind != WAIT_DISK)
        sleeper.arrivals = 0;
    if (sleeper_wants_lock(&sleeper))
        sleeper.runtime_holder = holder_of(thread, &sleeper, sleepers);
    arrput(sleepers->threads, sleeper);
}

static struct profile_blame doing(const struct thread *thread, enum thread_state state)
{
    struct labels labels = sample_weights_labels(&thread->weights, thread->clock, state);
    if (labels.walk_end == WALK_NOT_CAPTURED)
        return (struct profile_blame){0};
    return (struct profile_blame){0,     thread->weights.stack, labels.thread,
                                  state, labels.walk_end,       labels.wait};
}

struct holder thread_as_holder(struct thread *thread)
{
    struct thread_capture *capture = &thread->capture;
    struct holder holder = {.tid = thread->weights.tid};
    struct run_mark mark;
    if (task_read_mark(&capture->task, &mark) && run_mark_unchanged(capture->mark, mark)) {
        holder.status = HOLDER_STILL;
        holder.arrivals = mark.arrivals;
        holder.doing = doing(thread, !capture->was_running ? STATE_WAITING
                                     : mark.lacks_times    ? STATE_RUNNING
                                                           : STATE_QUEUED);
    } else if (capture->pending != PENDING_NOTHING) {
        holder.status = HOLDER_ASKED;
    }
    reader_avoid_stream(capture);
    return holder;
}

pid_t thread_inner_id(struct thread *thread, int *reads_left)
{
    if (!thread->inner_tid && (*reads_left)-- > 0) {
        SCOPED(array_free) pid_t *ids = namespace_ids(thread->weights.tid, NAMESPACE_THREAD_ID);
        thread->inner_tid = ids ? arrlast(ids) : -1;
    }
    return thread->inner_tid;
}

void thread_deliver(void *context, struct thread_capture *capture, const struct reading *reading)
{
    (void)context;
    struct thread *thread = (struct thread *)capture;
    struct group_clock *clock = thread->clock;
    struct sample_weights *weights = &thread->weights;
    weights->stack = stack_counts_add_walk(clock->counts, capture->space, &reading->walk,
                                           reading->kernel, &reading->language);
    weights->walk_end = reading->language.is_cut ? WALK_TOO_DEEP : reading->walk.end;
    thread->stale_maps_at =
        reading->walk.met_unknown_code || address_space_is_provisional(capture->space) ? clock_now()
                                                                                       : 0;
    take_name(thread);
    if (!reading->is_answer || weights->pending[STATE_WAITING].periods > 0)
        thread_wait_note(&thread->wait, capture, reading, weights, clock);
    if (!reading->is_answer)
        return;
    if (capture->was_running)
        thread->stream.latest = (struct streamed_stack){weights->stack, weights->walk_end};
    if (reading->was_queued)
        sample_weights_note_queued(weights);
    if (lock_blame_awaits(weights->locks, weights->tid))
        lock_blame_answer(weights->locks, weights->tid,
                          doing(thread, !capture->was_running ? STATE_WAITING
                                        : reading->was_queued ? STATE_QUEUED
                                                              : STATE_RUNNING));
    flush_weights(thread);
}

static void receive_streamed(struct thread_capture *capture, const struct walk *walk,
                             const struct kernel_stack *kernel,
                             const struct language_stack *language)
{
    struct thread *thread = (struct thread *)capture;
    uint32_t stack =
        stack_counts_add_walk(thread->clock->counts, capture->space, walk, kernel, language);
    stream_weights_add(&thread->stream, (struct streamed_stack){stack, walk->end});
}

static void drain_stream(struct thread *thread, enum stream_moment moment)
{
    struct thread_capture *capture = &thread->capture;
    if (!reader_drain_stream(thread->context->reader, capture, moment != STREAM_GOES_ON,
                             receive_streamed))
        return;
    take_name(thread);
    double period = (double)thread->clock->counts->profile->period;
    double queued = (double)capture->stream.drained_queue_time / period;
    thread->stream.measured += (double)capture->stream.drained_run_time / period + queued;
    thread->stream.queued += queued;
    /* The ticks that found it running are then the only measure. */
    if (capture->stream.mark.lacks_times)
        thread->stream.measured = (double)MAX(0, thread->stream.balance);
    if (moment == STREAM_GOES_ON && !capture->stream.event)
        moment = capture->was_running ? STREAM_FLUSHES : STREAM_HAS_ENDED;
    stream_weights_share_out(&thread->stream, &thread->weights, thread->clock, moment);
}

static void note_children(struct process_context *context, const struct thread *thread)
{
    SCOPED(array_free) pid_t *children = task_children(&thread->capture.task);
    array_each(child, children)
        arrput(context->children, *child);
}

bool thread_peek_finds_asleep(struct thread *thread)
{
    struct blocked_place place;
    if (task_read_activity(&thread->capture.task, &place) != ACTIVITY_BLOCKED)
        return false;
    sample_weights_note_asleep(&thread->weights, thread->clock);
    return true;
}

static bool open_capture(struct thread *thread)
{
    struct thread_capture *capture = &thread->capture;
    struct runtime *runtime = capture->runtime;
    if (!thread_capture_open(capture, capture->task, capture->space))
        return false;
    capture->runtime = runtime;
    capture->leader = thread->weights.pid;
    take_name(thread);
    if (!address_space_code(capture->space).count)
        address_space_refresh(capture->space, capture->task.tid);
    return true;
}

static struct look look_at(struct thread *thread)
{
    struct thread_capture *capture = &thread->capture;
    struct sample_weights *weights = &thread->weights;
    int64_t tick = thread->clock->elapsed.ticks, stride = weights->stride;

    /* Else a sleeper would keep a stack that was cut short by stale maps. */
    if (thread->stale_maps_at &&
        address_space_changed_since(capture->space, weights->tid, thread->stale_maps_at))
        capture->mark = (struct run_mark){0};

    /* At one tick in eight, check whether a long sleeper has been woken but has got no CPU yet. */
    bool assumes_asleep = tick - weights->idle_since > LONGEST_STRIDE && tick % 8;
    struct look look = reader_look(thread->context->reader, capture, assumes_asleep);
    if (look.result == LOOK_UNCHANGED) {
        if (look.state == STATE_WAITING)
            thread_wait_confirm(&thread->wait, capture, weights, thread->clock);
        thread_capture_refresh(capture,
                               MIN(thread->context->name_age * stride * stride, OLDEST_NAME));
        take_name(thread);
    }
    if (look.state == STATE_WAITING)
        thread_wait_follow_lock(&thread->wait, weights);
    if (look.result != LOOK_GONE)
        run_meter_note(&thread->meter, capture->seen.run_time, thread->clock->lost);
    thread->context->has_run |= look.result != LOOK_UNCHANGED;
    return look;
}

static int64_t faults_of(const struct thread_capture *capture)
{
    return (int64_t)(capture->stat.own.minor_faults + capture->stat.own.major_faults);
}

static void count_faults(struct thread *thread, bool may_start, bool is_last)
{
    struct thread_capture *capture = &thread->capture;
    int64_t faults =
        reader_drain_faults(thread->context->reader, capture, may_start, receive_streamed);
    take_name(thread);
    struct labels labels = sample_weights_labels(&thread->weights, thread->clock, STATE_RUNNING);
    fault_weights_share_out(&thread->faults, faults, &thread->stream, labels,
                            thread->clock->counts);
    if (is_last)
        fault_weights_flush(&thread->faults, faults_of(capture), &thread->stream, labels,
                            thread->clock->counts);
}

static int64_t visit_for_faults(struct thread *thread, size_t threads, bool is_first)
{
    struct thread_capture *capture = &thread->capture;
    struct run_mark before = capture->seen;
    bool is_there = task_read_mark(&capture->task, &capture->seen);
    bool has_run = !run_mark_unchanged(before, capture->seen);
    is_there = is_there && thread_capture_refresh(capture, has_run ? 0 : thread->context->name_age);
    if (is_first && capture->stat.start_ticks <= thread->context->start_ticks)
        thread->faults.counted = faults_of(capture);
    thread->weights.stride = 1;
    thread->context->threads_seen += is_first;
    thread->context->has_run |= has_run;
    count_faults(thread, is_there && (is_first ? threads < FEW_THREADS : has_run), !is_there);
    if (is_there && has_run && thread->context->follows_children)
        note_children(thread->context, thread);
    return is_there ? thread->clock->elapsed.ticks + 1 : THREAD_GONE;
}

int64_t thread_visit(struct thread *thread, size_t threads)
{
    struct process_context *context = thread->context;
    struct group_clock *clock = thread->clock;
    bool is_first = sample_weights_is_new(&thread->weights);
    if (is_first && !open_capture(thread))
        return THREAD_GONE;
    if (context->samples_faults)
        return visit_for_faults(thread, threads, is_first);
    struct sample_weights *weights = &thread->weights, before = *weights;
    uint64_t run_time = thread->capture.seen.run_time;
    struct look look = look_at(thread);
    sample_weights_visited(weights, &before, clock, look);
    /* A machine is full of threads that wake on a timer and do next to nothing. */
    if (clock->is_wide && look.state == STATE_WAITING &&
        thread->capture.seen.run_time - run_time < THREAD_NOTABLE_RUN_TIME) {
        weights->idle_since = before.idle_since;
        weights->has_woken = before.has_woken;
    }
    if (look.result == LOOK_STREAMED)
        stream_weights_take_pending(&thread->stream, weights);
    context->longest_tick = MIN(context->longest_tick, reader_longest_tick(&thread->capture, look));
    drain_stream(thread, look.result == LOOK_GONE ? STREAM_HAS_ENDED : STREAM_GOES_ON);
    if (look.result == LOOK_GONE)
        return THREAD_GONE;
    context->threads_seen += is_first;
    thread->wait.is_asleep &= look.state == STATE_WAITING;

    /* A perf event's answer is still to come even if the thread has gone to sleep first. */
    if (look.result != LOOK_PENDING)
        sample_weights_flush(weights, clock, STATE_WAITING);
    if (look.result != LOOK_PENDING && thread->capture.pending != PENDING_PERF)
        sample_weights_flush(weights, clock, STATE_RUNNING);

    if (context->follows_children && look.result != LOOK_UNCHANGED)
        note_children(context, thread);
    threads = clock->is_wide ? context->wide_threads : threads;
    int64_t longest_stride =
        context->visits_all ? 1 : MIN((int64_t)threads / context->idle_visits, LONGEST_STRIDE);
    if (longest_stride == LONGEST_STRIDE && thread->owner->is_still)
        longest_stride *= STILL_STRIDE_FACTOR;
    return sample_weights_plan_visit(weights, clock, longest_stride);
}

void thread_expect_visit(struct thread *thread)
{
    if (!thread->context->samples_faults)
        sample_weights_expect_visit(&thread->weights, thread->clock);
}

void thread_flush(struct thread *thread, bool ends_stream)
{
    if (thread->context->samples_faults) {
        thread_capture_refresh(&thread->capture, 0);
        count_faults(thread, false, true);
        return;
    }
    thread->capture.stream.is_ending |= ends_stream && thread->capture.stream.event;
    drain_stream(thread, STREAM_FLUSHES);
    flush_weights(thread);
    sample_weights_catch_up(&thread->weights, thread->clock, thread->clock->elapsed);
    /* Its last visit may be long ago. */
    struct run_mark mark;
    if (thread->weights.stride > 1 && thread->meter.run_time &&
        task_read_mark(&thread->capture.task, &mark))
        run_meter_note(&thread->meter, mark.run_time, thread->clock->lost);
    run_meter_report(&thread->meter, thread->weights.tid, &thread->clock->counts->measured);
}

void thread_carry_over(struct thread *thread, struct stack_counts *next)
{
    thread->weights.stack =
        stack_counts_adopt_stack(next, thread->clock->counts, thread->weights.stack);
    thread->stream.latest.stack =
        stack_counts_adopt_stack(next, thread->clock->counts, thread->stream.latest.stack);
}
