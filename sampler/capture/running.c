/* Asks for running threads, by stop or by probe, and takes in the answers. */
#include <errno.h>
#include <sched.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/isolate.h"
#include "sampler/capture/reader_state.h"

enum { BULK_TRANSFER = 16 << 10 };

/* The longest that threads are held together for the sake of one that is slow to stop. */
#define GATHERING_TIME (10 * MILLISECOND)

/* Waking from a sleep would add to the pause, so a thread that is on a CPU of its own is awaited
 * busily. On our CPU it could not stop until we slept. And for some rounds after we have taken a
 * thread's CPU, spinning would most likely hold up that one. */
enum { CROWDED_ROUNDS = 3 };
#define SPINNING_TIME (60 * MICROSECOND)
#define PROMPT_ANSWER (200 * MICROSECOND)

/* About what it takes to switch to us, before we can read the clock. */
#define SWITCHING_TIME (20 * MICROSECOND)

/* How often to look whether a thread that has not answered has gone to sleep. */
#define DRAIN_STEP (5 * MILLISECOND)

static void remove_subject(struct subject **subjects, const struct subject *subject)
{
    for (size_t i = 0; i < arrlenu(subjects); i++) {
        if (subjects[i] == subject) {
            arrdelswap(subjects, i);
            return;
        }
    }
}

static bool request_stop(struct reader *reader, struct subject *subject)
{
    struct stop_request request = {subject, subject_remote(subject), subject->plan,
                                   subject->task.schedstat_fd, subject->leader};
    subject->blocked_since_asked = false;
    subject->awake_from = reader->woke_at;
    subject->awake_until = INT64_MAX;
    if (tracer_request(reader->tracer, &request)) {
        subject->pending = PENDING_STOP;
        arrput(reader->stopping, subject);
        if (subject->answers_promptly && reader->round >= reader->spins_from_round)
            tracer_spin(reader->tracer, clock_now() + SPINNING_TIME);
        return true;
    }
    subject->pending = PENDING_NOTHING;
    /* Most likely a debugger has it, which does not hinder a probe. */
    return errno == EPERM && subject_refresh(subject, 0) && subject->stat.state == 'R' &&
           probe_pool_arm(&reader->probes, subject);
}

bool running_ask_for_stop(struct reader *reader, struct subject *subject)
{
    if (reader->options.stop != STOP_ALL)
        return request_stop(reader, subject);
    subject->pending = PENDING_STOP;
    arrput(reader->to_stop, subject);
    return true;
}

bool running_ask(struct reader *reader, struct subject *subject, bool bears_stop)
{
    bool may_stop = bears_stop && reader_may_stop(reader, subject);
    if (subject->pending != PENDING_NOTHING ||
        ((!may_stop || subject_is_fragile(subject)) && probe_pool_arm(&reader->probes, subject)))
        return true;
    return may_stop && running_ask_for_stop(reader, subject);
}

static void note_falling_asleep(struct reader *reader)
{
    int64_t now = clock_now();
    array_each(subject, reader->stopping)
        (*subject)->awake_until = MIN((*subject)->awake_until, now);
}

void reader_end_round(struct reader *reader)
{
    if (!arrlenu(reader->to_stop))
        return;
    tracer_hold_together(reader->tracer);
    array_each(subject, reader->to_stop)
        if (request_stop(reader, *subject))
            *subject = NULL;
    note_falling_asleep(reader);
    tracer_release_together(reader->tracer, clock_now() + GATHERING_TIME);
    array_each(refused, reader->to_stop) {
        if (*refused && subject_refresh(*refused, 0)) {
            reader->stats.refused++;
            reader_deliver_nothing(reader, *refused, true);
        }
    }
    array_clear(reader->to_stop);
}

/* Stops the thread for a better snapshot, if that is still safe: it has run on since the last. */
static bool retake_by_stop(struct reader *reader, struct subject *subject)
{
    struct run_mark mark;
    struct blocked_place place;
    if (!reader_may_stop(reader, subject) || subject->makes_long_transfers ||
        !reader_may_retake(subject) || !task_read_mark(&subject->task, &mark))
        return false;
    enum activity activity = task_read_activity(&subject->task, &place);
    if (activity != ACTIVITY_RUNNING &&
        !(activity == ACTIVITY_BLOCKED && reader->options.stop == STOP_ALL &&
          blocked_may_stop(reader, subject, &place.call)))
        return false;
    subject->queue_time = mark.queue_time;
    return request_stop(reader, subject);
}

/* How long it waited for a CPU before it could stop. */
static int64_t queued_for(const struct subject *subject, const struct stop *stop)
{
    return stop->mark.arrivals ? (int64_t)(stop->mark.queue_time - subject->queue_time) : 0;
}

/* A thread that joined the queue when we woke lost its CPU to us. */
static bool was_displaced(const struct subject *subject, const struct stop *stop)
{
    int64_t queued = queued_for(subject, stop);
    return !subject->blocked_since_asked && queued > 0 &&
           stop->served_at - queued >= subject->awake_from - SWITCHING_TIME;
}

/* From our interrupt, or from when we took its CPU, to its release; less what the thread would
 * have spent waiting anyway: in the kernel, or for a CPU that others had. */
static int64_t pause_of(const struct subject *subject, const struct stop *stop)
{
    int64_t held = stop->released_at - stop->served_at, queued = queued_for(subject, stop);
    if (subject->blocked_since_asked)
        return held;
    if (!was_displaced(subject, stop))
        return MAX(held, stop->released_at - stop->asked_at - queued);
    int64_t ours = MIN(subject->awake_until, stop->served_at) - subject->awake_from;
    int64_t others = MAX(0, queued - ours - SWITCHING_TIME);
    return MAX(held, stop->released_at - subject->awake_from - others);
}

static void count_stop(struct reader *reader, struct subject *subject, const struct stop *stop)
{
    reader->stats.restarted_calls += stop->restarted;
    if (stop->ended_short && system_call_can_be_cut(subject->task.tid, &stop->call)) {
        reader->stats.cut_transfers++;
        subject->makes_long_transfers = true;
    }
}

/* Also true of a walk that crosses from one stack to another. */
static bool is_beyond_probe(const struct walk *walk)
{
    return walk->depth > 0 &&
           walk->frames[walk->depth - 1].sp - walk->frames[0].sp > PERF_STACK_LIMIT;
}

static void take_stop(struct reader *reader, struct subject *subject, const struct stop *stop)
{
    remove_subject(reader->stopping, subject);
    subject->pending = PENDING_NOTHING;
    bool asked_registers = subject->asked_registers;
    subject->asked_registers = false;
    if (!stop->happened)
        return;
    count_stop(reader, subject, stop);
    struct walk walk;
    bool is_sound = !stop->is_foreign && reader_unwind(reader, subject, &stop->snapshot, &walk);
    bool wants_retake =
        is_sound ? stack_plan_learn(&subject->plan, &stop->snapshot, &walk) : !stop->is_foreign;
    if (wants_retake && retake_by_stop(reader, subject)) {
        subject->asked_registers = asked_registers;
        return;
    }
    if (!is_sound) {
        reader_deliver_nothing(reader, subject, true);
        return;
    }
    if (asked_registers)
        blocked_remember(subject, &stop->snapshot, &walk);
    if (is_beyond_probe(&walk))
        subject->outgrew_probe_at = stop->served_at;
    subject->mark = stop->mark;
    subject->was_blocked = false;
    reader->stats.stopped++;
    const struct system_call *call = stop->call.number == NO_SYSTEM_CALL ? NULL : &stop->call;
    reader_deliver(reader, subject, (struct reading){walk, &stop->snapshot, call, true, NULL});
}

static void take_and_time_stop(struct reader *reader, struct subject *subject,
                               const struct stop *stop)
{
    int64_t pause = pause_of(subject, stop);
    bool shares_our_cpu = was_displaced(subject, stop);
    if (shares_our_cpu)
        sidestep_note_sharing(&reader->sidestep, reader->round);
    take_stop(reader, subject, stop);
    /* Though released, it may have waited behind us while we unwound its stack. */
    struct run_mark mark;
    if (shares_our_cpu && task_read_mark(&subject->task, &mark) &&
        mark.arrivals == stop->mark.arrivals)
        pause += clock_now() - stop->released_at;
    if (stop->happened)
        capture_stats_add_pause(&reader->stats, pause);
    if (shares_our_cpu)
        reader->spins_from_round = reader->round + CROWDED_ROUNDS;
    subject->answers_promptly = !shares_our_cpu && stop->served_at - stop->asked_at < PROMPT_ANSWER;
}

static void take_probe(struct reader *reader, struct subject *subject,
                       const struct snapshot *snapshot)
{
    subject->pending = PENDING_NOTHING;
    subject->mark = (struct run_mark){0};
    if (perf_probe_cpu(subject->probe) == sched_getcpu())
        sidestep_note_sharing(&reader->sidestep, reader->round);
    struct walk walk;
    if (!snapshot->range_count || !reader_unwind(reader, subject, snapshot, &walk)) {
        if (!reader_may_retake(subject) || !probe_pool_arm(&reader->probes, subject))
            reader_deliver_nothing(reader, subject, true);
        return;
    }
    stack_plan_learn(&subject->plan, snapshot, &walk);
    /* A probe copies one stack, up to a limit. A stop does better, where it is safe. */
    if (walk.end == WALK_UNREADABLE) {
        subject->outgrew_probe_at = clock_now();
        if (!subject->makes_long_transfers)
            subject->makes_long_transfers = task_mean_transfer(&subject->task) >= BULK_TRANSFER;
        if (retake_by_stop(reader, subject))
            return;
    }
    reader->stats.probed++;
    reader_deliver(reader, subject, (struct reading){walk, snapshot, NULL, true, NULL});
}

static void take_answers(struct reader *reader)
{
    for (size_t i = 0; i < arrlenu(reader->probes.subjects); i++) {
        struct subject *subject = reader->probes.subjects[i];
        struct snapshot snapshot;
        if (subject->pending == PENDING_PROBE &&
            perf_probe_take(subject->probe, &snapshot, reader->buffer))
            take_probe(reader, subject, &snapshot);
    }
    for (struct stop stop; tracer_next(reader->tracer, &stop);)
        if (stop.owner)
            take_and_time_stop(reader, stop.owner, &stop);
}

static bool sleep_once(struct reader *reader, int fd, int64_t deadline)
{
    array_clear(reader->polled);
    array_each(subject, reader->probes.subjects) {
        bool is_armed = (*subject)->pending == PENDING_PROBE;
        arrput(reader->polled,
               ((struct pollfd){is_armed ? perf_probe_fd((*subject)->probe) : -1, POLLIN, 0}));
    }
    size_t probes = arrlenu(reader->polled);
    arrput(reader->polled, ((struct pollfd){fd, POLLIN, 0}));
    note_falling_asleep(reader);
    isolate_allow_forks();
    tracer_wait(reader->tracer, reader->polled, probes + 1, deadline);
    isolate_bar_forks();
    reader->woke_at = clock_now();
    take_answers(reader);

    /* From the end, since removing one moves the last into its place. */
    for (size_t i = probes; i-- > 0;)
        if (reader->polled[i].revents & POLLHUP)
            probe_pool_remove(&reader->probes, reader->probes.subjects[i]);
    return reader->polled[probes].revents;
}

bool reader_wait(struct reader *reader, int fd, int64_t deadline)
{
    do {
        if (sleep_once(reader, fd, deadline))
            return true;
    } while (clock_now() < deadline);
    return false;
}

static bool will_answer(struct subject **subjects)
{
    struct blocked_place place;
    array_each(subject, subjects)
        if ((*subject)->pending != PENDING_NOTHING &&
            task_read_activity(&(*subject)->task, &place) == ACTIVITY_RUNNING)
            return true;
    return false;
}

void reader_drain(struct reader *reader, int64_t deadline)
{
    /* A thread that has just stopped also looks blocked, so one more step follows the last. */
    for (bool expects = true; expects && clock_now() < deadline;) {
        expects = will_answer(reader->stopping) || will_answer(reader->probes.subjects);
        bool may_answer = expects || arrlenu(reader->stopping);
        int64_t stops_before = reader->stats.stops;
        sleep_once(reader, -1, may_answer ? MIN(deadline, clock_now() + DRAIN_STEP) : 0);
        expects = expects || reader->stats.stops != stops_before;
    }
}

void reader_enter(struct reader *reader)
{
    tracer_enter(reader->tracer);
}

void reader_leave(struct reader *reader)
{
    tracer_leave(reader->tracer);
    array_each(subject, reader->stopping)
        (*subject)->pending = PENDING_NOTHING;
    array_clear(reader->stopping);
    isolate_allow_forks();
}

void reader_forget(struct reader *reader, struct subject *subject)
{
    if (subject->pending == PENDING_STOP) {
        subject->pending = PENDING_NOTHING;
        tracer_abandon(reader->tracer, subject);
        remove_subject(reader->stopping, subject);
        remove_subject(reader->to_stop, subject);
    }
    probe_pool_remove(&reader->probes, subject);
}
