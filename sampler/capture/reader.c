#include "sampler/capture/reader.h"

#include <signal.h>
#include <stdatomic.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/proxy.h"
#include "base/worker.h"
#include "sampler/capture/blocked.h"
#include "sampler/capture/fault_stream.h"
#include "sampler/capture/kernel_worker.h"
#include "sampler/capture/language_capture.h"
#include "sampler/capture/running.h"
#include "sampler/capture/stream.h"
#include "target/live/access.h"

#define STREAM_PREFERENCE_TIME (10 * SECOND)

struct reader *reader_create(const struct reader_options *options, struct error *error)
{
    if (!access_check_kernel(error) || (options->kernel && !kernel_stack_check(error)))
        return NULL;
    OWNED(reader) *reader = NEW(struct reader);
    reader->options = *options;
    reader->random = (uint64_t)clock_now();
    proxy_reserve();
    reader->tracer = tracer_create(options->own_child);
    reader->unwinder = unwinder_create();
    unwinder_set_search(reader->unwinder, reader->options.search);
    reader->buffer = memory_resize(NULL, STACK_COPY_LIMIT);
    if (options->stop != STOP_ALL)
        perf_event_pool_open(&reader->events);
    if (options->stop == STOP_NEVER && !reader->events.anchor) {
        error_format(error, "%s needs perf events, but %s",
                     options->samples_faults ? "--event faults" : "--stop never",
                     reader->events.refusal.message);
        return NULL;
    }
    /* Reading the names takes longer than a whole dump. */
    if (options->kernel && options->period && reader->events.anchor)
        reader->kernel_symbols = kernel_symbols_read();
    reader->events.kind =
        (struct perf_event_kind){options->samples_faults, reader->kernel_symbols.all};
    return options->stop == STOP_NEVER || access_check_ptrace(error) ? TAKE(reader) : NULL;
}

void reader_destroy(struct reader *reader)
{
    tracer_destroy(reader->tracer);
    perf_event_pool_close(&reader->events);
    unwinder_destroy(reader->unwinder);
    kernel_symbols_clear(&reader->kernel_symbols);
    free(reader->buffer);
    free(reader->python_frames);
    arrfree(reader->to_stop);
    arrfree(reader->stopping);
    arrfree(reader->polled);
    free(reader);
}

bool reader_start_thread(pthread_t *thread, void *(*run)(void *), void *argument,
                         struct error *error)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    worker_bar_forks(); /* on its behalf, until it first sleeps */
    int cause = pthread_create(thread, NULL, run, argument);
    if (cause != 0)
        worker_allow_forks();
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return cause == 0 ||
           error_set(error, "cannot start a thread: %s; raise the limit with 'ulimit -u'",
                     strerror(cause));
}

static struct look reuse(struct reader *reader, enum thread_state state)
{
    reader->stats.reused++;
    return (struct look){LOOK_UNCHANGED, state, state == STATE_RUNNING};
}

static struct look give_up(struct reader *reader, struct thread_capture *capture, bool was_refused)
{
    if (!thread_capture_refresh(capture, 0))
        return (struct look){.result = LOOK_GONE};
    if (was_refused)
        reader_state_count_refusal(reader, capture);
    reader_state_deliver_nothing(reader, capture, false);
    return (struct look){LOOK_READ, capture->stat.state == 'R' ? STATE_RUNNING : STATE_WAITING,
                         false};
}

static struct look look_at_running(struct reader *reader, struct thread_capture *capture,
                                   struct run_mark mark)
{
    /* A sample with no stack is better than a damaged call. */
    bool is_in_call = stop_policy_is_in_call(capture, mark);
    /* On a CPU it would have answered by now, or else have used some time in the kernel. */
    bool is_queued = capture->pending != PENDING_NOTHING && !mark.lacks_times &&
                     run_mark_unchanged(capture->seen, mark);
    enum request request = running_ask(reader, capture, !is_in_call);
    if (request != REQUEST_FAILED)
        return (struct look){request == REQUEST_STREAMED ? LOOK_STREAMED : LOOK_PENDING,
                             STATE_RUNNING, is_queued};
    struct look look = give_up(reader, capture, !is_in_call);
    if (look.result == LOOK_READ)
        look.state = STATE_RUNNING;
    return look;
}

/* The kernel shows a thread in our own stop as blocked, and without most of its registers. By now
 * the stop may have been served, and the thread released. */
static bool is_held_by_us(struct thread_capture *capture)
{
    return capture->pending == PENDING_STOP && capture->was_running &&
           thread_capture_refresh(capture, 0) &&
           (capture->stat.state == 't' || capture->stat.state == 'R');
}

static struct look look_at(struct reader *reader, struct thread_capture *capture,
                           struct run_mark mark, bool assumes_asleep)
{
    bool holds_all = reader->options.stop == STOP_ALL;
    bool is_unchanged = run_mark_unchanged(capture->mark, mark);
    if (is_unchanged && capture->was_blocked && assumes_asleep && !holds_all)
        return reuse(reader, STATE_WAITING);
    if (capture->pending != PENDING_STOP)
        capture->queue_time = mark.queue_time;

    for (int attempt = 0; attempt <= 2 * MOST_RETAKES; attempt++, is_unchanged = false) {
        struct blocked_place place;
        language_capture_prepare(capture);
        enum activity activity = task_read_activity(&capture->task, &place);
        if (activity == ACTIVITY_GONE || activity == ACTIVITY_DENIED)
            return give_up(reader, capture, activity == ACTIVITY_DENIED);
        capture->was_running = activity == ACTIVITY_RUNNING || is_held_by_us(capture);
        if (activity == ACTIVITY_RUNNING && is_unchanged && !mark.lacks_times)
            return reuse(reader, STATE_RUNNING);
        if (capture->was_running && stop_policy_let_wake(capture, mark) &&
            task_read_mark(&capture->task, &mark))
            continue;
        if (capture->was_running)
            return look_at_running(reader, capture, mark);

        capture->blocked_since_asked = true;
        enum attempt outcome = ATTEMPT_NEEDS_STOP;
        if (!holds_all || !blocked_may_stop(reader, capture, &place.call)) {
            if (is_unchanged && capture->was_blocked)
                return reuse(reader, STATE_WAITING);
            outcome = blocked_read(reader, capture, &place, &mark);
        }
        if (outcome == ATTEMPT_NEEDS_STOP && !running_ask_for_stop(reader, capture))
            return give_up(reader, capture, true);
        if (outcome != ATTEMPT_AGAIN)
            return (struct look){outcome == ATTEMPT_DONE ? LOOK_READ : LOOK_PENDING, STATE_WAITING,
                                 false};
    }
    return give_up(reader, capture, false);
}

static struct look look_at_kernel_worker(struct reader *reader, struct thread_capture *capture,
                                         struct run_mark mark)
{
    bool is_unchanged = run_mark_unchanged(capture->mark, mark);
    if (is_unchanged && capture->was_blocked)
        return reuse(reader, STATE_WAITING);
    if (!thread_capture_refresh(capture, 0))
        return (struct look){.result = LOOK_GONE};
    capture->was_running = capture->stat.state == 'R';
    capture->was_blocked = !capture->was_running;
    capture->mark = mark;
    kernel_worker_read(reader, capture);
    return (struct look){LOOK_READ, capture->was_running ? STATE_RUNNING : STATE_WAITING,
                         capture->was_running && is_unchanged};
}

struct look reader_look(struct reader *reader, struct thread_capture *capture, bool assumes_asleep)
{
    struct run_mark mark;
    if (!task_read_mark(&capture->task, &mark))
        return give_up(reader, capture, false);
    if (capture->stat.is_kernel_worker) {
        capture->seen = mark;
        return look_at_kernel_worker(reader, capture, mark);
    }
    /* After an execve(). Its calls have other numbers, so we could not tell what a stop may hurt.
     */
    struct look look = proc_stat_is_32_bit(&capture->stat)
                           ? give_up(reader, capture, false)
                           : look_at(reader, capture, mark, assumes_asleep);
    capture->seen = mark;
    stream_note_look(reader, capture, look.state == STATE_RUNNING, mark);
    return look;
}

bool reader_drain_stream(struct reader *reader, struct thread_capture *capture, bool is_urgent,
                         stream_receiver *receive)
{
    return stream_drain(reader, capture, is_urgent, receive);
}

int64_t reader_drain_faults(struct reader *reader, struct thread_capture *capture, bool may_start,
                            stream_receiver *receive)
{
    return fault_stream_drain(reader, capture, may_start, receive);
}

void reader_avoid_stream(struct thread_capture *capture)
{
    stream_bar(capture);
}

void reader_prefer_streams(struct reader *reader)
{
    reader->prefers_streams_until = clock_now() + STREAM_PREFERENCE_TIME;
}

int64_t reader_longest_tick(const struct thread_capture *capture, struct look look)
{
    if (look.result == LOOK_READ || look.result == LOOK_PENDING || look.result == LOOK_GONE)
        return 1;
    return capture->stream.event ? stream_longest_tick(capture) : INT64_MAX;
}

void reader_begin_round(struct reader *reader)
{
    reader->round++;
    tracer_notice_vanished(reader->tracer);
    perf_event_pool_trim(&reader->events);
}

void reader_enter(struct reader *reader)
{
    worker_exempt_this_thread();
    tracer_enter(reader->tracer);
}

void reader_leave(struct reader *reader)
{
    tracer_leave(reader->tracer);
    array_each(capture, reader->stopping)
        (*capture)->pending = PENDING_NOTHING;
    array_clear(reader->stopping);
    worker_allow_forks();
}

void reader_end_round(struct reader *reader)
{
    running_end_round(reader);
}

bool reader_wait(struct reader *reader, int fd, int64_t deadline)
{
    return running_wait(reader, fd, deadline);
}

void reader_drain(struct reader *reader, int64_t deadline)
{
    running_drain(reader, deadline);
}

void reader_forget(struct reader *reader, struct thread_capture *capture)
{
    running_forget(reader, capture);
}

void reader_forget_modules(struct reader *reader)
{
    struct unwinder *old = reader->unwinder, *new = unwinder_create();
    unwinder_set_search(new, reader->options.search);
    /* The tracer's handler may use either. */
    atomic_signal_fence(memory_order_seq_cst);
    reader->unwinder = new;
    atomic_signal_fence(memory_order_seq_cst);
    unwinder_destroy(old);
}

const struct capture_stats *reader_stats(struct reader *reader)
{
    reader->stats.unmapped_rings = reader->events.unmapped_rings;
    reader->stats.lacked_kernel_frames =
        reader->options.kernel && !reader->events.kind.has_kernel_frames;
    reader->stats.lacked_queued = !reader->options.samples_faults && !task_times_are_counted();
    reader->stats.lacked_stream = reader->events.has_refused_stream;
    return &reader->stats;
}

const char *reader_perf_refusal(const struct reader *reader)
{
    return reader->events.anchor ? NULL : reader->events.refusal.message;
}

bool reader_reaped_own_child(const struct reader *reader, int *status)
{
    return tracer_reaped_own_child(reader->tracer, status);
}
