#include "sampler/thread.h"

#include <sys/param.h>

#include "base/array.h"
#include "base/duration.h"
#include "sampler/stream_weights.h"

enum { LONGEST_STRIDE = 64 };

#define OLDEST_NAME (30 * SECOND)

/* A wait that lasts this many ticks is worth one more read of `stat`. */
enum { LASTING_WAIT = 3 };

struct thread {
    struct thread_capture capture; /* first, so that the reader's pointer is also ours */
    struct sample_weights weights;
    struct stream_weights stream;
    struct group_clock *clock;
    struct process_context *context;
    int64_t stale_maps_at;   /* when its last stack was read by maps that may be incomplete; or 0 */
    uint64_t last_arguments; /* hashed, of the last call that it was blocked in */
    enum wait_kind last_kind;
    bool has_stale_state; /* its wait was classed by a `stat` that may be older than the wait */
    bool is_asleep;
    struct sleeper sleeper; /* while it is asleep */
};

struct thread *thread_create(struct process_context *context, struct group_clock *clock, pid_t pid,
                             struct task task, struct address_space *space)
{
    struct thread *thread = NEW(struct thread);
    thread->capture = (struct thread_capture){.task = task, .space = space};
    thread->weights = sample_weights_open(clock, pid, task.tid);
    thread->clock = clock;
    thread->context = context;
    return thread;
}

/* Its pending time is dropped: it was exiting then, and had no stack. */
void thread_destroy(struct thread *thread)
{
    reader_forget(thread->context->reader, &thread->capture);
    stream_weights_clear(&thread->stream);
    task_close(&thread->capture.task);
    free(thread);
}

static void flush_weights(struct thread *thread)
{
    sample_weights_flush(&thread->weights, thread->clock, STATE_RUNNING);
    sample_weights_flush(&thread->weights, thread->clock, STATE_WAITING);
}

/* `otherwise`, unless the thread's state says more than its system call does. */
static enum wait_kind wait_by_state(const struct thread_capture *capture, enum wait_kind otherwise)
{
    char state = capture->stat.state;
    return state == 'D' ? WAIT_DISK : state == 'T' || state == 't' ? WAIT_STOPPED : otherwise;
}

/* A call that our stop has just interrupted may show only as a restart, with the same arguments. */
static enum wait_kind wait_by_call(struct thread *thread, const struct system_call *call)
{
    if (!call)
        return WAIT_UNKNOWN;
    enum wait_kind kind = system_call_wait_kind(thread->capture.task.tid, call);
    uint64_t arguments = hash_bytes(call->arguments, sizeof call->arguments);
    if (kind != WAIT_UNKNOWN || arguments != thread->last_arguments)
        thread->last_kind = kind;
    thread->last_arguments = arguments;
    return thread->last_kind;
}

/* `stat` is costly, so it is read afresh only where D or a stop is likely. */
static void note_wait(struct thread *thread, const struct reading *reading)
{
    struct thread_capture *capture = &thread->capture;
    enum wait_kind kind = wait_by_call(thread, reading->call);
    bool is_likely = kind == WAIT_FILE || kind == WAIT_UNKNOWN || wait_by_state(capture, WAIT_NONE);
    if (is_likely)
        thread_capture_refresh(capture, 0);
    bool is_our_stop = reading->is_answer && capture->stat.state == 't';
    thread->weights.wait = is_our_stop ? kind : wait_by_state(capture, kind);
    thread->has_stale_state = !is_likely;
}

static void confirm_wait(struct thread *thread, const struct group_clock *clock)
{
    if (!thread->has_stale_state ||
        clock->elapsed.ticks - thread->weights.idle_since < LASTING_WAIT)
        return;
    thread->has_stale_state = false;
    if (thread_capture_refresh(&thread->capture, 0))
        thread->weights.wait = wait_by_state(&thread->capture, thread->weights.wait);
}

static void note_sleep(struct thread *thread, const struct reading *reading, int64_t now)
{
    /* A stop puts it on a CPU twice, or once more if it is preempted. */
    enum { ARRIVALS_PER_STOP = 3 };
    struct sleeper *sleeper = &thread->sleeper;
    const struct system_call *call = reading->call;
    uint64_t arrivals = thread->capture.mark.arrivals;
    bool was_asleep = thread->is_asleep;
    thread->is_asleep = call && reading->snapshot;
    if (!thread->is_asleep)
        return;
    bool is_parked =
        was_asleep && memcmp(call->arguments, sleeper->call.arguments, sizeof call->arguments) == 0;
    if (!is_parked)
        sleeper->parked_since = now;
    if (!is_parked || !arrivals ||
        arrivals - sleeper->arrivals > (reading->is_answer ? ARRIVALS_PER_STOP : 0))
        sleeper->still_since = now;
    sleeper->call = *call;
    sleeper->sp = reading->snapshot->registers.values[REGISTER_SP];
    sleeper->arrivals = arrivals;
}

void thread_list_if_asleep(const struct thread *thread, struct sleepers *sleepers)
{
    if (!thread->is_asleep)
        return;
    struct sleeper sleeper = thread->sleeper;
    sleeper.pid = thread->weights.pid;
    sleeper.tid = thread->weights.tid;
    sleeper.kind = thread->weights.wait;
    if (thread->context->visits_all && sleeper.kind != WAIT_DISK)
        sleeper.arrivals = 0;
    arrput(sleepers->threads, sleeper);
}

void thread_deliver(void *context, struct thread_capture *capture, const struct reading *reading)
{
    (void)context;
    struct thread *thread = (struct thread *)capture;
    struct group_clock *clock = thread->clock;
    struct sample_weights *weights = &thread->weights;
    weights->stack =
        stack_counts_add_walk(clock->counts, capture->space, &reading->walk, reading->kernel);
    weights->walk_end = reading->walk.end;
    thread->stale_maps_at =
        reading->walk.met_unknown_code || address_space_is_provisional(capture->space) ? clock_now()
                                                                                       : 0;
    memcpy(weights->name, capture->stat.name, sizeof weights->name);
    if (!reading->is_answer || weights->pending_waiting.periods > 0) {
        note_wait(thread, reading);
        note_sleep(thread, reading, group_clock_now(clock));
    }
    if (reading->is_answer && capture->was_running)
        thread->stream.latest = (struct streamed_stack){weights->stack, weights->walk_end};
    if (reading->is_answer)
        flush_weights(thread);
}

static void receive_streamed(struct thread_capture *capture, const struct walk *walk)
{
    struct thread *thread = (struct thread *)capture;
    uint32_t stack = stack_counts_add_walk(thread->clock->counts, capture->space, walk, NULL);
    stream_weights_add(&thread->stream, (struct streamed_stack){stack, walk->end});
}

static void drain_stream(struct thread *thread, enum stream_moment moment)
{
    struct thread_capture *capture = &thread->capture;
    if (!reader_drain_stream(thread->context->reader, capture, moment != STREAM_GOES_ON,
                             receive_streamed))
        return;
    memcpy(thread->weights.name, capture->stat.name, sizeof thread->weights.name);
    thread->stream.measured +=
        (double)capture->stream.drained_time / (double)thread->clock->counts->profile->period;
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
    if (!thread_capture_open(capture, capture->task, capture->space))
        return false;
    capture->leader = thread->weights.pid;
    memcpy(thread->weights.name, capture->stat.name, sizeof thread->weights.name);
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
            confirm_wait(thread, thread->clock);
        thread_capture_refresh(capture,
                               MIN(thread->context->name_age * stride * stride, OLDEST_NAME));
        memcpy(weights->name, capture->stat.name, sizeof weights->name);
    }
    return look;
}

int64_t thread_visit(struct thread *thread, size_t threads)
{
    struct process_context *context = thread->context;
    struct group_clock *clock = thread->clock;
    bool is_first = sample_weights_is_new(&thread->weights);
    if (is_first && !open_capture(thread))
        return THREAD_GONE;
    struct sample_weights *weights = &thread->weights, before = *weights;
    struct look look = look_at(thread);
    sample_weights_visited(weights, &before, clock, look);
    if (look.result == LOOK_STREAMED)
        stream_weights_take_pending(&thread->stream, weights);
    context->longest_tick = MIN(context->longest_tick, reader_longest_tick(&thread->capture, look));
    drain_stream(thread, look.result == LOOK_GONE ? STREAM_HAS_ENDED : STREAM_GOES_ON);
    if (look.result == LOOK_GONE)
        return THREAD_GONE;
    context->threads_seen += is_first;
    thread->is_asleep &= look.state == STATE_WAITING;

    /* A perf event's answer is still to come even if the thread has gone to sleep first. */
    if (look.result != LOOK_PENDING)
        sample_weights_flush(weights, clock, STATE_WAITING);
    if (look.result != LOOK_PENDING && thread->capture.pending != PENDING_PERF)
        sample_weights_flush(weights, clock, STATE_RUNNING);

    if (context->follows_children && look.result != LOOK_UNCHANGED)
        note_children(context, thread);
    int64_t longest_stride =
        context->visits_all ? 1 : MIN((int64_t)threads / context->idle_visits, LONGEST_STRIDE);
    return sample_weights_plan_visit(weights, clock, longest_stride);
}

void thread_expect_visit(struct thread *thread)
{
    sample_weights_expect_visit(&thread->weights, thread->clock);
}

void thread_flush(struct thread *thread, bool ends_stream)
{
    thread->capture.stream.is_ending |= ends_stream && thread->capture.stream.event;
    drain_stream(thread, STREAM_FLUSHES);
    flush_weights(thread);
    sample_weights_catch_up(&thread->weights, thread->clock, thread->clock->elapsed);
}

void thread_carry_over(struct thread *thread, struct stack_counts *next)
{
    thread->weights.stack =
        stack_counts_adopt_stack(next, thread->clock->counts, thread->weights.stack);
    thread->stream.latest.stack =
        stack_counts_adopt_stack(next, thread->clock->counts, thread->stream.latest.stack);
}
