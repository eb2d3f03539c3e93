#include "sampler/capture/running.h"

#include <errno.h>
#include <sched.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/proxy.h"
#include "base/scheduling.h"
#include "base/worker.h"
#include "sampler/capture/blocked.h"
#include "sampler/capture/fault_stream.h"
#include "sampler/capture/language_capture.h"
#include "sampler/capture/stream.h"

/* The longest that threads are held together for the sake of one that is slow to stop. */
#define GATHERING_TIME (10 * MILLISECOND)

/* Waking from a sleep would add to the pause, so a thread that is on a CPU of its own is awaited
 * busily. On our CPU it could not stop until we slept. After we have displaced a thread from its
 * CPU, we do not spin for some rounds, as that would most likely delay it again. */
enum { NO_SPIN_ROUNDS = 3 };
#define SPINNING_TIME (60 * MICROSECOND)
#define PROMPT_ANSWER (200 * MICROSECOND)

/* About what it takes to switch to us, before we can read the clock. */
#define SWITCHING_TIME (20 * MICROSECOND)

/* How often to look whether a thread that has not answered has gone to sleep. */
#define DRAIN_STEP (5 * MILLISECOND)

static void remove_capture(struct thread_capture **captures, const struct thread_capture *capture)
{
    for (size_t i = 0; i < arrlenu(captures); i++) {
        if (captures[i] == capture) {
            arrdelswap(captures, i);
            return;
        }
    }
}

static bool arm_event(struct reader *reader, struct thread_capture *capture)
{
    language_capture_before_event(reader, capture);
    return perf_event_pool_arm(&reader->events, capture);
}

static bool request_stop(struct reader *reader, struct thread_capture *capture)
{
    struct stop_request request = {capture,
                                   thread_capture_remote(capture),
                                   capture->plan,
                                   capture->task.schedstat_fd,
                                   capture->leader,
                                   capture->stat.priority,
                                   capture->language.python.plan,
                                   {&reader->unwinder, capture->space, .is_in_handler = true},
                                   address_space_plan_proof(capture->space)};
    /* The copy must find the proxy on this CPU, and in its caches. */
    STAY_ON_THIS_CPU;
    address_space_confirm_ahead(capture->space, capture->task.tid, reader->round);
    capture->pending = PENDING_NOTHING;
    if (!address_space_allows_stops(capture->space))
        return false;
    capture->blocked_since_asked = false;
    capture->awake_from = MAX(reader->woke_at, proxy_last_long_wait());
    capture->awake_until = INT64_MAX;
    if (tracer_request(reader->tracer, &request)) {
        capture->pending = PENDING_STOP;
        arrput(reader->stopping, capture);
        if (capture->answers_promptly && reader->round >= reader->spins_from_round)
            tracer_spin(reader->tracer, clock_now() + SPINNING_TIME);
        return true;
    }
    int cause = errno;
    if (cause == ETIMEDOUT) {
        address_space_bar_stops(capture->space);
        reader->stats.stuck_in_execve = capture->leader;
    }
    /* Most likely a debugger has it, which does not hinder a perf event. */
    return cause == EPERM && thread_capture_refresh(capture, 0) && capture->stat.state == 'R' &&
           arm_event(reader, capture);
}

bool running_ask_for_stop(struct reader *reader, struct thread_capture *capture)
{
    if (reader->options.stop != STOP_ALL)
        return request_stop(reader, capture);
    capture->pending = PENDING_STOP;
    arrput(reader->to_stop, capture);
    return true;
}

enum request running_ask(struct reader *reader, struct thread_capture *capture, bool stop_is_safe)
{
    bool may_stop = stop_is_safe && reader_state_may_stop(reader, capture) &&
                    !reader_state_fears_for_call(reader, capture);
    /* Python's frames are not in a perf event, any more than a deep stack's are. */
    if (language_capture_needs_copy(capture) && !reader->events.kind.has_kernel_frames &&
        !stop_policy_outgrows_event(capture))
        stop_policy_note_outgrown_event(capture);
    bool wants_perf =
        !may_stop || stop_policy_prefers_perf(capture, reader->events.kind.has_kernel_frames ||
                                                           reader->options.prefers_perf);
    if (stream_covers(reader, capture))
        return REQUEST_STREAMED;
    if (capture->pending != PENDING_NOTHING)
        return REQUEST_MADE;
    capture->awake_from = reader->woke_at;
    capture->was_queued = false;
    if (wants_perf && arm_event(reader, capture))
        return REQUEST_MADE;
    /* Other threads are giving up their larger rings, and a stop may damage this one's call. */
    bool waits_for_ring = wants_perf && capture->lacks_ring && !capture->runs_mostly_user_code;
    return may_stop && !waits_for_ring && running_ask_for_stop(reader, capture) ? REQUEST_MADE
                                                                                : REQUEST_FAILED;
}

static void note_falling_asleep(struct reader *reader)
{
    int64_t now = clock_now();
    array_each(capture, reader->stopping)
        (*capture)->awake_until = MIN((*capture)->awake_until, now);
}

void running_end_round(struct reader *reader)
{
    if (!arrlenu(reader->to_stop))
        return;
    tracer_hold_together(reader->tracer);
    array_each(capture, reader->to_stop)
        if (request_stop(reader, *capture))
            *capture = NULL;
    note_falling_asleep(reader);
    tracer_release_together(reader->tracer, clock_now() + GATHERING_TIME);
    array_each(refused, reader->to_stop) {
        if (*refused && thread_capture_refresh(*refused, 0)) {
            reader_state_count_refusal(reader, *refused);
            reader_state_deliver_nothing(reader, *refused, true);
        }
    }
    array_clear(reader->to_stop);
}

/* Stops the thread for a better snapshot, if that is still safe: it has run on since the last. */
static bool retake_by_stop(struct reader *reader, struct thread_capture *capture)
{
    struct run_mark mark;
    struct blocked_place place;
    if (!reader_state_may_stop(reader, capture) || capture->makes_long_transfers ||
        !reader_state_may_retake(capture) || !task_read_mark(&capture->task, &mark))
        return false;
    enum activity activity = task_read_activity(&capture->task, &place);
    /* While the kernel wakes it from our last stop, it shows as blocked outside any call. */
    if (activity == ACTIVITY_BLOCKED && place.call.number == NO_SYSTEM_CALL && capture->was_running)
        activity = ACTIVITY_RUNNING;
    if (reader_state_fears_for_call(reader, capture) && activity == ACTIVITY_RUNNING)
        return false;
    if (activity != ACTIVITY_RUNNING &&
        !(activity == ACTIVITY_BLOCKED &&
          (reader->options.stop == STOP_ALL || capture->asked_registers) &&
          blocked_may_stop(reader, capture, &place.call)))
        return false;
    capture->queue_time = mark.queue_time;
    return request_stop(reader, capture);
}

/* How long it waited for a CPU before it could stop. */
static int64_t queued_for(const struct thread_capture *capture, const struct stop *stop)
{
    return stop->mark.arrivals ? (int64_t)(stop->mark.queue_time - capture->queue_time) : 0;
}

/* It had no CPU when it was asked if it joined the queue before we woke. */
static void note_queueing(struct thread_capture *capture, struct run_mark mark, int64_t answered_at)
{
    int64_t queued = mark.arrivals ? (int64_t)(mark.queue_time - capture->queue_time) : 0;
    if (!capture->retakes)
        capture->was_queued |=
            queued > 0 && answered_at - queued < capture->awake_from - SWITCHING_TIME;
}

/* A thread that joined the queue when we woke lost its CPU to us. */
static bool was_displaced(const struct thread_capture *capture, const struct stop *stop)
{
    int64_t queued = queued_for(capture, stop);
    return !capture->blocked_since_asked && queued > 0 &&
           stop->served_at - queued >= capture->awake_from - SWITCHING_TIME;
}

/* From our interrupt, or from when we took its CPU, to its release; less what the thread would
 * have spent waiting anyway: in the kernel, or for a CPU that others had. */
static int64_t pause_of(const struct thread_capture *capture, const struct stop *stop)
{
    int64_t held = stop->released_at - stop->served_at, queued = queued_for(capture, stop);
    if (capture->blocked_since_asked)
        return held;
    if (!was_displaced(capture, stop))
        return MAX(held, stop->released_at - stop->asked_at - queued);
    int64_t ours = MIN(capture->awake_until, stop->served_at) - capture->awake_from;
    int64_t others = MAX(0, queued - ours - SWITCHING_TIME);
    return MAX(held, stop->released_at - capture->awake_from - others);
}

static bool is_same_transfer(const struct system_call *call, const struct system_call *other)
{
    return call->number == other->number && call->arguments[0] == other->arguments[0] &&
           call->arguments[1] == other->arguments[1];
}

static void count_stop(struct reader *reader, struct thread_capture *capture,
                       const struct stop *stop)
{
    reader->stats.restarted_calls += stop->restarted;
    reader->stats.failed_calls += stop->has_failed;
    capture->makes_fragile_calls |= stop->has_failed;
    /* The thread has run on, and may have closed the descriptor by now. */
    bool is_unknown = stop->call.arguments[0] == LOST_ARGUMENT;
    if (stop->ended_short &&
        (is_unknown ? system_call_is_seldom_short(&stop->call)
                    : is_same_transfer(&stop->call, &capture->last_cut) ||
                          system_call_can_be_cut(capture->task.tid, &stop->call))) {
        reader->stats.cut_transfers++;
        capture->last_cut = stop->call;
        capture->makes_long_transfers = true;
    }
}

/* Also true of a walk that crosses from one stack to another. */
static bool is_beyond_event(const struct walk *walk)
{
    return walk->depth > 0 &&
           walk->frames[walk_depth_before_switch(walk) - 1].sp - walk->frames[0].sp >
               PERF_STACK_LIMIT;
}

static void take_stop(struct reader *reader, struct thread_capture *capture,
                      const struct stop *stop)
{
    remove_capture(reader->stopping, capture);
    capture->pending = PENDING_NOTHING;
    bool asked_registers = capture->asked_registers;
    capture->asked_registers = false;
    if (!stop->happened)
        return;
    count_stop(reader, capture, stop);
    note_queueing(capture, stop->mark, stop->served_at);
    struct walk walk;
    bool is_sound = !stop->is_foreign &&
                    reader_state_unwind(reader, capture, &stop->snapshot, &stop->proof, &walk);
    if (stop->was_blocked)
        address_space_note_slow(capture->space);
    bool is_short = stop->was_blocked && is_sound && walk.end != WALK_ROOT;
    if (is_short && capture->was_running && arm_event(reader, capture))
        return;
    /* Where libraries take turns, a later moment would move their time to the loader. */
    bool wants_retake =
        !is_short && (is_sound ? stack_plan_learn(&capture->plan, &stop->snapshot, &walk)
                               : !stop->is_foreign && !stop->proof.count);
    capture->asked_registers = asked_registers;
    if (wants_retake && retake_by_stop(reader, capture))
        return;
    capture->asked_registers = false;
    if (!is_sound) {
        reader_state_deliver_nothing(reader, capture, true);
        return;
    }
    struct language_stack language;
    enum language_outcome outcome = language_capture_resolve(
        reader, capture,
        (struct runtime_reading){&stop->snapshot, &walk, .python.copy = stop->python}, &language);
    if (outcome == LANGUAGE_AGAIN && retake_by_stop(reader, capture)) {
        capture->asked_registers = asked_registers;
        return;
    }
    if (asked_registers && !is_short)
        blocked_remember(capture, &stop->snapshot, &walk, stop->mark);
    if (is_beyond_event(&walk))
        capture->outgrew_event_at = stop->served_at;
    capture->mark = is_short || outcome != LANGUAGE_FINAL ? (struct run_mark){0} : stop->mark;
    capture->was_blocked = false;
    reader->stats.stopped++;
    const struct system_call *call = stop->call.number == NO_SYSTEM_CALL ? NULL : &stop->call;
    reader_state_deliver(
        reader, capture,
        (struct reading){walk, &stop->snapshot, call, true, NULL, capture->was_queued, language});
}

static void take_and_time_stop(struct reader *reader, struct thread_capture *capture,
                               const struct stop *stop)
{
    int64_t pause = pause_of(capture, stop);
    bool shares_our_cpu = was_displaced(capture, stop);
    if (shares_our_cpu)
        cpu_migration_note_sharing(&reader->cpu_migration, reader->round);
    take_stop(reader, capture, stop);
    /* Though released, it may have waited behind us while we unwound its stack. */
    struct run_mark mark;
    if (shares_our_cpu && task_read_mark(&capture->task, &mark) &&
        mark.arrivals == stop->mark.arrivals)
        pause += clock_now() - stop->released_at;
    if (stop->happened)
        capture_stats_add_pause(&reader->stats, pause);
    if (shares_our_cpu)
        reader->spins_from_round = reader->round + NO_SPIN_ROUNDS;
    capture->answers_promptly = !shares_our_cpu && stop->served_at - stop->asked_at < PROMPT_ANSWER;
}

static void take_event(struct reader *reader, struct thread_capture *capture,
                       const struct perf_sample *sample)
{
    const struct snapshot *snapshot = &sample->snapshot;
    capture->pending = PENDING_NOTHING;
    capture->mark = (struct run_mark){0};
    struct run_mark mark;
    if (task_read_mark(&capture->task, &mark))
        note_queueing(capture, mark, sample->time - PERF_ARMED_DELAY);
    if (sample->cpu == sched_getcpu())
        cpu_migration_note_sharing(&reader->cpu_migration, reader->round);
    struct walk walk;
    if (!snapshot->range_count || !reader_state_unwind(reader, capture, snapshot, NULL, &walk)) {
        if (stop_policy_allows_proof(capture) && retake_by_stop(reader, capture))
            return;
        if (!reader_state_may_retake(capture) || !arm_event(reader, capture))
            reader_state_deliver_nothing(reader, capture, true);
        return;
    }
    stack_plan_learn(&capture->plan, snapshot, &walk);
    /* A perf event copies one stack, up to a limit. A stop does better, where it is safe. */
    if (walk.end == WALK_UNREADABLE) {
        stop_policy_note_outgrown_event(capture);
        bool has_small_ring = perf_event_ring_size(capture->event) < PERF_WHOLE_RING;
        if (retake_by_stop(reader, capture))
            return;
        reader->stats.cut_by_small_rings += has_small_ring;
    }
    struct language_stack language;
    struct runtime_reading reading = {snapshot, .walk = &walk};
    if (language_capture_after_event(reader, capture, reading, &language) == LANGUAGE_AGAIN &&
        reader_state_may_retake(capture) && arm_event(reader, capture))
        return;
    reader->stats.by_perf++;
    struct kernel_stack kernel;
    reader_state_deliver(reader, capture,
                         (struct reading){walk, snapshot, NULL, true,
                                          reader_state_name_kernel(reader, sample, &kernel),
                                          capture->was_queued, language});
}

static void take_answers(struct reader *reader)
{
    for (size_t i = 0; i < arrlenu(reader->events.captures); i++) {
        struct thread_capture *capture = reader->events.captures[i];
        struct perf_sample sample;
        if (capture->pending == PENDING_PERF &&
            perf_event_take(capture->event, &sample, reader->buffer, &reader->stats.lost))
            take_event(reader, capture, &sample);
    }
    for (struct stop stop; tracer_next(reader->tracer, &stop);)
        if (stop.owner)
            take_and_time_stop(reader, stop.owner, &stop);
}

static bool sleep_once(struct reader *reader, int fd, int64_t deadline)
{
    array_clear(reader->polled);
    array_each(capture, reader->events.captures) {
        bool is_armed = (*capture)->pending == PENDING_PERF;
        arrput(reader->polled,
               ((struct pollfd){is_armed ? perf_event_fd((*capture)->event) : -1, POLLIN, 0}));
    }
    size_t events = arrlenu(reader->polled);
    arrput(reader->polled, ((struct pollfd){fd, POLLIN, 0}));
    note_falling_asleep(reader);
    worker_allow_forks();
    tracer_wait(reader->tracer, reader->polled, events + 1, deadline);
    worker_bar_forks();
    reader->woke_at = clock_now();
    take_answers(reader);

    /* From the end, since removing one moves the last into its place. */
    for (size_t i = events; i-- > 0;)
        if (reader->polled[i].revents & POLLHUP)
            perf_event_pool_remove(&reader->events, reader->events.captures[i]);
    return reader->polled[events].revents;
}

bool running_wait(struct reader *reader, int fd, int64_t deadline)
{
    do {
        if (sleep_once(reader, fd, deadline))
            return true;
    } while (clock_now() < deadline);
    return false;
}

static bool will_answer(struct thread_capture **captures)
{
    struct blocked_place place;
    array_each(capture, captures)
        if ((*capture)->pending != PENDING_NOTHING &&
            task_read_activity(&(*capture)->task, &place) == ACTIVITY_RUNNING)
            return true;
    return false;
}

void running_drain(struct reader *reader, int64_t deadline)
{
    /* A thread that has just stopped also looks blocked, so one more step follows the last. */
    for (bool expects = true; expects && clock_now() < deadline;) {
        expects = will_answer(reader->stopping) || will_answer(reader->events.captures);
        bool may_answer = expects || arrlenu(reader->stopping);
        int64_t stops_before = reader->stats.stops;
        sleep_once(reader, -1, may_answer ? MIN(deadline, clock_now() + DRAIN_STEP) : 0);
        expects = expects || reader->stats.stops != stops_before;
    }
}

void running_forget(struct reader *reader, struct thread_capture *capture)
{
    if (capture->pending == PENDING_STOP) {
        capture->pending = PENDING_NOTHING;
        tracer_abandon(reader->tracer, capture);
        remove_capture(reader->stopping, capture);
        remove_capture(reader->to_stop, capture);
    }
    perf_event_pool_remove(&reader->events, capture);
    stream_end(reader, capture);
    fault_stream_end(reader, capture);
    language_capture_forget(capture);
}
