#include "sampler/thread_wait.h"

/* A wait that lasts this many ticks is worth one more read of `stat`. */
enum { LASTING_WAIT = 3 };

/* A lock may be between two owners when it is read. After so many tries in vain from one stack, the
 * futex is probably no lock of glibc's, and only one visit in so many tries again. */
enum { EAGER_TRIES = 8, VISITS_A_LATE_TRY = 64 };

/* `otherwise`, unless the thread's state says more than its system call does. */
static enum wait_kind wait_by_state(const struct thread_capture *capture, enum wait_kind otherwise)
{
    char state = capture->stat.state;
    return state == 'D' ? WAIT_DISK : state == 'T' || state == 't' ? WAIT_STOPPED : otherwise;
}

/* A call that our stop has just interrupted may show only as a restart, with the same arguments. */
static enum wait_kind wait_by_call(struct thread_wait *wait, pid_t tid,
                                   const struct system_call *call)
{
    if (!call)
        return WAIT_UNKNOWN;
    enum wait_kind kind = system_call_wait_kind(tid, call);
    uint64_t arguments = hash_bytes(call->arguments, sizeof call->arguments);
    if (kind != WAIT_UNKNOWN || arguments != wait->last_arguments)
        wait->last_kind = kind;
    wait->last_arguments = arguments;
    return wait->last_kind;
}

/* `stat` is costly, so it is read afresh only where D or a stop is likely. */
static enum wait_kind classify(struct thread_wait *wait, struct thread_capture *capture,
                               const struct reading *reading)
{
    enum wait_kind kind = wait_by_call(wait, capture->task.tid, reading->call);
    bool is_likely = kind == WAIT_FILE || kind == WAIT_UNKNOWN || wait_by_state(capture, WAIT_NONE);
    if (is_likely)
        thread_capture_refresh(capture, 0);
    wait->has_stale_state = !is_likely;
    bool is_our_stop = reading->is_answer && capture->stat.state == 't';
    return is_our_stop ? kind : wait_by_state(capture, kind);
}

static void note_sleep(struct thread_wait *wait, uint64_t arrivals, const struct reading *reading,
                       int64_t now)
{
    /* A stop puts it on a CPU twice, or once more if it is preempted. */
    enum { ARRIVALS_PER_STOP = 3 };
    struct sleeper *sleeper = &wait->sleeper;
    const struct system_call *call = reading->call;
    bool was_asleep = wait->is_asleep;
    wait->is_asleep = call && reading->snapshot;
    if (!wait->is_asleep)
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

static void ask_runtime(struct thread_wait *wait, const struct thread_capture *capture,
                        struct sample_weights *weights)
{
    struct sleeper *sleeper = &wait->sleeper;
    sleeper->runtime = wait->is_asleep && system_call_may_be_futex(&sleeper->call)
                           ? runtime_wait_of(capture->runtime, &capture->language, weights->tid,
                                             sleeper->call.arguments[0])
                           : (struct runtime_wait){0};
    weights->futex = wait->is_asleep ? lock_blame_futex_of(sleeper) : 0;
    if (sleeper->kind == WAIT_FUTEX)
        weights->wait = sleeper->runtime.kind ?: WAIT_FUTEX;
}

void thread_wait_note(struct thread_wait *wait, struct thread_capture *capture,
                      const struct reading *reading, struct sample_weights *weights,
                      const struct group_clock *clock)
{
    wait->sleeper.pid = weights->pid;
    wait->sleeper.tid = weights->tid;
    wait->sleeper.kind = weights->wait = classify(wait, capture, reading);
    note_sleep(wait, capture->mark.arrivals, reading, group_clock_now(clock));
    ask_runtime(wait, capture, weights);
}

void thread_wait_confirm(struct thread_wait *wait, struct thread_capture *capture,
                         struct sample_weights *weights, const struct group_clock *clock)
{
    if (wait->sleeper.runtime.expires_at && clock_now() >= wait->sleeper.runtime.expires_at)
        ask_runtime(wait, capture, weights);
    if (!wait->has_stale_state || clock->elapsed.ticks - weights->idle_since < LASTING_WAIT)
        return;
    wait->has_stale_state = false;
    if (thread_capture_refresh(capture, 0) && wait_by_state(capture, WAIT_NONE))
        wait->sleeper.kind = weights->wait = wait_by_state(capture, WAIT_NONE);
}

void thread_wait_follow_lock(struct thread_wait *wait, const struct sample_weights *weights)
{
    if (!weights->futex)
        return;
    if (wait->missed_stack != weights->stack)
        wait->misses = 0;
    wait->missed_stack = weights->stack;
    bool may_read = wait->misses < EAGER_TRIES || wait->misses % VISITS_A_LATE_TRY == 0;
    wait->misses =
        lock_blame_follow(weights->locks, &wait->sleeper, may_read) ? 0 : wait->misses + 1;
}
