#include "sampler/capture/tracer.h"

#include <errno.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/array.h"
#include "base/blockage.h"
#include "base/duration.h"
#include "sampler/capture/priority_inheritance.h"

/* The kernel's own code for "restart the call unless a signal handler runs". */
enum { ERESTARTNOHAND = 514 };

/* Address space only: a page is used when a copy first reaches it. */
enum { ARENA_SIZE = 4 * STACK_COPY_LIMIT };

enum { OUR_TRACEES = __WALL | __WNOTHREAD | WNOHANG };

/* Each adds up to a microsecond to the pause. */
enum { MOST_PYTHON_FRAMES = 4096 };

#define LONGEST_SEIZURE (50 * MILLISECOND)

struct hold {
    struct stop_request request;
    struct stop stop;
    bool is_interrupted, answered;
    int pending_signal; /* to be delivered on release */
};

/* The handler changes `holds` in place; everything else defers it before touching them. */
struct tracer {
    struct hold *holds; /* array */
    volatile size_t answers;
    unsigned char *arena; /* the stacks of all answers */
    size_t arena_used;
    volatile sig_atomic_t holds_together, defers_handler, has_deferred_signal;
    volatile struct timespec timeout; /* of tracer_wait(); an answer clears it */
    struct priority_inheritance priority;

    /* For seize_or_give_up(). */
    timer_t timer;
    bool has_timer;
    volatile int64_t seizing_since; /* or 0 */
    sigjmp_buf escape;

    pid_t own_child;
    bool reaped_own_child;
    int own_child_status;
};

/* A signal handler can be given no context. */
static struct tracer *handled_tracer;

static sigset_t mask_child_signal(int how)
{
    sigset_t child, before;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    pthread_sigmask(how, &child, &before);
    return before;
}

static void restore_mask(const sigset_t *mask)
{
    pthread_sigmask(SIG_SETMASK, mask, NULL);
}

#define WITHOUT_HANDLER(mask) \
    SCOPED(restore_mask) __attribute__((unused)) sigset_t mask = mask_child_signal(SIG_BLOCK)

static struct hold *find_unanswered(const struct tracer *tracer, pid_t tid)
{
    /* From the end: after an execve(), an old request for the leader's id may linger. */
    for (size_t i = arrlenu(tracer->holds); i-- > 0;)
        if (tracer->holds[i].request.remote.tid == tid && !tracer->holds[i].answered)
            return &tracer->holds[i];
    return NULL;
}

/* Takes on the highest priority of the threads that are asked for or held. */
static bool inherit_priority(struct tracer *tracer)
{
    unsigned wanted = 0;
    array_each(hold, tracer->holds)
        if (!hold->answered)
            wanted = MAX(wanted, hold->request.priority);
    return priority_inheritance_set(&tracer->priority, wanted);
}

static void answer(struct tracer *tracer, struct hold *hold)
{
    hold->answered = true;
    if (hold->request.priority)
        inherit_priority(tracer);
    tracer->answers++;
    tracer->timeout.tv_sec = tracer->timeout.tv_nsec = 0;
}

/* Our interrupt woke the thread as a signal would, and some calls then fail rather than restart.
 * If a real signal's handler is about to run, the kernel turns this back into EINTR. */
static bool has_failed_by_stop(const struct stopped_registers *stopped)
{
    return stopped->result == -EINTR &&
           system_call_traits(stopped->call.number)->restart == RESTART_REPAIRED;
}

static struct python_copy copy_python(struct tracer *tracer, const struct stop_request *request)
{
    size_t start = roundup(tracer->arena_used, _Alignof(struct python_frame));
    struct python_copy copy = python_frames_copy(
        request->python, request->remote, (struct python_frame *)(tracer->arena + start),
        MIN((ARENA_SIZE - start) / sizeof *copy.frames, (size_t)MOST_PYTHON_FRAMES));
    tracer->arena_used = start + copy.count * sizeof *copy.frames;
    return copy;
}

static void examine(struct tracer *tracer, struct hold *hold)
{
    const struct stop_request *request = &hold->request;
    struct stop *stop = &hold->stop;
    struct stopped_registers stopped;
    if (!machine_read_stopped(request->remote.tid, &stopped))
        return;
    stop->restarted =
        has_failed_by_stop(&stopped) && machine_set_result(request->remote.tid, -ERESTARTNOHAND);
    stop->happened = true;
    if (!request->owner)
        return;
    enum urgency urgency = proxy_set_urgency(URGENCY_HOLD);
    uint64_t failures = blockage_failures();
    system_call_confirm(request->remote, &stopped);
    stop->has_failed = !stop->restarted && has_failed_by_stop(&stopped);
    stop->is_foreign = stopped.is_foreign;
    stop->call = stopped.call;
    stop->ended_short =
        stopped.result > 0 &&
        (uint64_t)stopped.result < system_call_transfer_size(request->remote, &stopped.call);
    stop->snapshot.registers = stopped.registers;
    tracer->arena_used +=
        stack_plan_copy(&request->plan, request->guide, request->remote, &stop->snapshot,
                        tracer->arena + tracer->arena_used, ARENA_SIZE - tracer->arena_used);
    stop->python = copy_python(tracer, request);
    stop->proof = code_proof_take(request->proof, request->remote);
    stop->was_blocked = failures != blockage_failures();
    proxy_set_urgency(urgency);
    task_reread_mark(request->schedstat_fd, &stop->mark);
}

/* A stop is an event (our interrupt, or job control) or else a signal on its way to the thread. */
static void note_stop(struct hold *hold, const siginfo_t *report)
{
    hold->stop.served_at = clock_now();
    hold->pending_signal = report->si_status >> 8 ? 0 : report->si_status;
}

/* False if it was killed while we held it. It is then still our tracee, so its request must stay
 * open until it is reaped: while threads are held together no others are, and an execve() that
 * waits for it would block our next seizure for ever. */
static bool release(struct hold *hold)
{
    if (ptrace(PTRACE_DETACH, hold->request.remote.tid, NULL, (long)hold->pending_signal) != 0) {
        hold->stop = (struct stop){.asked_at = hold->stop.asked_at};
        return false;
    }
    hold->stop.released_at = clock_now();
    return true;
}

static void serve_stop(struct tracer *tracer, const siginfo_t *report)
{
    /* A thread that execs while seized stops under the leader's id, which nobody asked for. */
    struct hold stray = {.request.remote.tid = report->si_pid};
    struct hold *asked = find_unanswered(tracer, report->si_pid), *hold = asked ? asked : &stray;
    note_stop(hold, report);
    examine(tracer, hold);
    if (release(hold) && asked)
        answer(tracer, asked);
}

static void reap(struct tracer *tracer, pid_t tid)
{
    int status;
    if (waitpid(tid, &status, OUR_TRACEES) == tid && tid == tracer->own_child) {
        tracer->reaped_own_child = true;
        tracer->own_child_status = status;
    }
    struct hold *hold = find_unanswered(tracer, tid);
    if (hold)
        answer(tracer, hold);
}

static bool is_stop(const siginfo_t *report)
{
    return report->si_code == CLD_TRAPPED || report->si_code == CLD_STOPPED;
}

/* WNOWAIT leaves a pending signal with the thread, which then gets it even if we are killed. A
 * tracee's stops are reported unasked; those of our proxies must not be. */
static bool peek(idtype_t kind, pid_t tid, siginfo_t *report)
{
    report->si_pid = 0;
    return waitid(kind, (id_t)tid, report, WEXITED | WNOWAIT | OUR_TRACEES) == 0 && report->si_pid;
}

/* A tracer is told of stops whatever it waits for, and those that it keeps would be reported again
 * and again; so while threads are held together, each is asked about by name. */
static size_t collect_together(struct tracer *tracer)
{
    size_t awaited = 0;
    array_each(hold, tracer->holds) {
        siginfo_t report;
        if (hold->answered)
            continue;
        if (!peek(P_PID, hold->request.remote.tid, &report))
            awaited += hold->request.owner != NULL;
        else if (!is_stop(&report))
            reap(tracer, report.si_pid);
        else if (!hold->stop.served_at)
            note_stop(hold, &report);
    }
    return awaited;
}

static void serve_all(struct tracer *tracer)
{
    for (siginfo_t report; peek(P_ALL, 0, &report);) {
        if (is_stop(&report))
            serve_stop(tracer, &report);
        else
            reap(tracer, report.si_pid);
    }
}

static void handle_reports(struct tracer *tracer)
{
    int saved_errno = errno;
    if (tracer->holds_together)
        collect_together(tracer);
    else
        serve_all(tracer);
    errno = saved_errno;
}

static void on_child_signal(int signal_number, siginfo_t *cause, void *context)
{
    (void)signal_number, (void)cause, (void)context;
    if (handled_tracer->defers_handler)
        handled_tracer->has_deferred_signal = true;
    else
        handle_reports(handled_tracer);
    int64_t since = handled_tracer->seizing_since;
    if (since && clock_now() - since >= LONGEST_SEIZURE)
        siglongjmp(handled_tracer->escape, 1);
}

static struct tracer *set_deferral(struct tracer *tracer, bool defers)
{
    atomic_signal_fence(memory_order_seq_cst);
    tracer->defers_handler = defers;
    atomic_signal_fence(memory_order_seq_cst);
    return tracer;
}

static void end_deferral(struct tracer *const *deferred)
{
    struct tracer *tracer = *deferred;
    while (set_deferral(tracer, false)->has_deferred_signal) {
        set_deferral(tracer, true)->has_deferred_signal = false;
        handle_reports(tracer);
    }
}

/* For code that does not sleep. Masking the signal instead would take twenty system calls a tick.
 */
#define DEFER_HANDLER(tracer) \
    SCOPED(end_deferral)      \
    __attribute__((unused)) struct tracer *deferred = set_deferral(tracer, true)

struct tracer *tracer_create(pid_t own_child)
{
    struct tracer *tracer = NEW(struct tracer);
    tracer->own_child = own_child;
    tracer->arena = mmap(NULL, ARENA_SIZE, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (tracer->arena == MAP_FAILED)
        memory_exhausted();
    madvise(tracer->arena, ARENA_SIZE, MADV_NOHUGEPAGE); /* clearing one would be a long pause */
    madvise(tracer->arena, ARENA_SIZE, MADV_DONTFORK);   /* and so would copying after a fork */

    mask_child_signal(SIG_BLOCK);
    handled_tracer = tracer;
    struct sigaction action = {.sa_sigaction = on_child_signal,
                               .sa_flags = SA_SIGINFO | SA_RESTART};
    sigaction(SIGCHLD, &action, NULL);
    return tracer;
}

void tracer_destroy(struct tracer *tracer)
{
    signal(SIGCHLD, SIG_DFL);
    munmap(tracer->arena, ARENA_SIZE);
    arrfree(tracer->holds);
    free(tracer);
}

void tracer_enter(struct tracer *tracer)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGCHLD};
    event._sigev_un._tid = gettid();
    tracer->has_timer = timer_create(CLOCK_MONOTONIC, &event, &tracer->timer) == 0;
    mask_child_signal(SIG_UNBLOCK);
}

void tracer_leave(struct tracer *tracer)
{
    mask_child_signal(SIG_BLOCK);
    if (tracer->has_timer)
        timer_delete(tracer->timer);
    serve_all(tracer);
    array_clear(tracer->holds);
    inherit_priority(tracer);
    tracer->answers = 0;
}

static bool add_hold(struct tracer *tracer, const struct stop_request *request)
{
    DEFER_HANDLER(tracer);
    arrput(tracer->holds, ((struct hold){.request = *request,
                                         .stop.asked_at = clock_now(),
                                         .is_interrupted = !tracer->holds_together}));
    return !request->priority || inherit_priority(tracer);
}

static void drop_last_hold(struct tracer *tracer)
{
    DEFER_HANDLER(tracer);
    tracer->answers -= arrpop(tracer->holds).answered;
    if (tracer->priority.inherited)
        inherit_priority(tracer);
}

static bool seize(const struct stop_request *request)
{
    pid_t tid = request->remote.tid;
    if (ptrace(PTRACE_SEIZE, tid, NULL, NULL) == 0)
        return true;
    if (errno != EPERM || tid != request->leader)
        return false;
    /* After another thread's execve(), this id may be one that we hold already under its old one.
     * Or the old leader refused as it died, and the new one will accept. */
    return ptrace(PTRACE_INTERRUPT, tid, NULL, NULL) == 0 ||
           ptrace(PTRACE_SEIZE, tid, NULL, NULL) == 0;
}

/* A seizure waits for any execve() in the process, which may be loading from a hung mount. The
 * kernel restarts it after every signal, so the handler has to jump out of it. */
static bool seize_or_give_up(struct tracer *tracer, const struct stop_request *request)
{
    if (sigsetjmp(tracer->escape, 0)) {
        tracer->seizing_since = 0;
        mask_child_signal(SIG_UNBLOCK);
        /* The signal may have come just after it succeeded. */
        bool is_seized = ptrace(PTRACE_INTERRUPT, request->remote.tid, NULL, NULL) == 0;
        errno = ETIMEDOUT;
        return is_seized;
    }
    tracer->seizing_since = clock_now();
    /* It is left to run: the next seizure sets it anew, and a stray signal does no harm. */
    if (tracer->has_timer)
        timer_settime(tracer->timer, 0,
                      &(struct itimerspec){.it_value = duration_to_timespec(LONGEST_SEIZURE)},
                      NULL);
    bool is_seized = seize(request);
    tracer->seizing_since = 0;
    return is_seized;
}

static void interrupt(const struct stop_request *request)
{
    /* If this fails, the thread has died, or has stopped for a signal and been served; or
     * it has exec'd, and would stay seized under the leader's id. */
    if (ptrace(PTRACE_INTERRUPT, request->remote.tid, NULL, NULL) != 0)
        ptrace(PTRACE_INTERRUPT, request->leader, NULL, NULL);
}

bool tracer_can_match_priority(struct tracer *tracer, unsigned priority)
{
    return priority_inheritance_allows(&tracer->priority, priority);
}

bool tracer_request(struct tracer *tracer, const struct stop_request *request)
{
    proxy_reserve();
    bool has_priority = add_hold(tracer, request);
    /* With the handler on: this waits for an execve(), which may wait for us to reap a thread. */
    if (!has_priority || !seize_or_give_up(tracer, request)) {
        int cause = has_priority ? errno : EDEADLK;
        drop_last_hold(tracer);
        errno = cause;
        return false;
    }
    if (!tracer->holds_together)
        interrupt(request);
    return true;
}

void tracer_abandon(struct tracer *tracer, const void *owner)
{
    DEFER_HANDLER(tracer);
    /* The hold stays: while threads are held together only those with one are reaped, and an
     * execve() that our next seizure waits for may itself be waiting for that. */
    array_each(hold, tracer->holds)
        if (hold->request.owner == owner)
            hold->request.owner = NULL;
}

void tracer_hold_together(struct tracer *tracer)
{
    tracer->holds_together = true;
}

void tracer_release_together(struct tracer *tracer, int64_t deadline)
{
    WITHOUT_HANDLER(mask);
    array_each(hold, tracer->holds) {
        if (hold->is_interrupted || hold->answered || hold->stop.served_at)
            continue;
        hold->is_interrupted = true;
        hold->stop.asked_at = clock_now();
        interrupt(&hold->request);
    }
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    while (collect_together(tracer) > 0 && clock_now() < deadline) {
        struct timespec timeout = duration_to_timespec(deadline - clock_now());
        sigtimedwait(&child, NULL, &timeout);
    }
    array_each(hold, tracer->holds)
        if (!hold->answered && hold->stop.served_at)
            examine(tracer, hold);
    array_each(hold, tracer->holds) {
        if (!hold->answered && hold->stop.served_at && release(hold))
            answer(tracer, hold);
    }
    tracer->holds_together = false;
    serve_all(tracer);
}

void tracer_notice_vanished(struct tracer *tracer)
{
    DEFER_HANDLER(tracer);
    array_each(hold, tracer->holds) {
        siginfo_t report;
        errno = 0;
        pid_t tid = hold->request.remote.tid;
        if (hold->answered || peek(P_PID, tid, &report))
            continue;
        if (errno == ECHILD)
            answer(tracer, hold);
        else if (tid == hold->request.leader)
            ptrace(PTRACE_INTERRUPT, tid, NULL,
                   NULL); /* the first may have gone to the old leader */
    }
}

void tracer_spin(const struct tracer *tracer, int64_t deadline)
{
    while (!tracer->holds_together && !tracer->answers && clock_now() < deadline)
        continue;
}

bool tracer_next(struct tracer *tracer, struct stop *stop)
{
    DEFER_HANDLER(tracer);
    for (size_t i = arrlenu(tracer->holds); tracer->answers && i-- > 0;) {
        if (!tracer->holds[i].answered)
            continue;
        *stop = tracer->holds[i].stop;
        stop->owner = tracer->holds[i].request.owner;
        arrdelswap(tracer->holds, i);
        tracer->answers--;
        return true;
    }
    tracer->arena_used = 0;
    return false;
}

void tracer_wait(struct tracer *tracer, struct pollfd *fds, size_t count, int64_t deadline)
{
    /* Past the deadline there may be no later call in which to look at the descriptors. */
    if (tracer->answers && clock_now() < deadline)
        return;
    /* An answer that comes before the call has begun must end it too. So the kernel is given the
     * very timeout that the handler clears, where ppoll() would give it a copy. */
    tracer->timeout = duration_to_timespec(deadline - clock_now());
    if (tracer->answers)
        tracer->timeout.tv_sec = tracer->timeout.tv_nsec = 0;
    syscall(SYS_ppoll, fds, count, &tracer->timeout, NULL, 0);
}

bool tracer_reaped_own_child(const struct tracer *tracer, int *status)
{
    *status = tracer->own_child_status;
    return tracer->reaped_own_child;
}
