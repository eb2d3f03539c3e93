#include "base/proxy.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/fd_passing.h"
#include "base/sandbox.h"
#include "base/scheduling.h"
#include "base/scope.h"
#include "base/worker.h"

enum { MOST_PROXIES = 256, MOST_IDLE = 4, POOL_MEMORY_LIMIT = 256 << 20 };

/* For PROXY_BUSY. */
#define LONGEST_CALL (2 * SECOND)
#define LONGEST_CALL_IN_HOLD (20 * MILLISECOND)

#define CHECKING_INTERVAL (5 * MILLISECOND)

enum call_state { CALL_DONE, CALL_REQUESTED, CALL_AWAITED };

/* The socket carries only descriptors, since a futex is quicker. */
struct shared {
    _Atomic uint32_t state; /* a futex. A caller that sleeps on it sets CALL_AWAITED first. */
    proxy_function *function;
    bool has_given_fds;
    int has_result_fd;
    int is_retired;
    _Alignas(64) char data[PROXY_DATA_SIZE];
};

enum slot_state { SLOT_EMPTY, SLOT_IDLE, SLOT_TAKEN };

struct proxy {
    _Atomic enum slot_state slot;
    struct worker worker;
    struct shared *shared;
    bool (*prepare)(void); /* NULL in the pool */
    bool is_dead;
    int64_t checked_at;          /* when it was last found to be alive */
    _Atomic clockid_t cpu_clock; /* 0 unless it is alive */

    /* What it was last given. */
    int cpu;
    struct scheduling scheduling;
};

/* Global, since every layer reads targets, and so does a signal handler. */
static struct proxy proxies[MOST_PROXIES];
static _Atomic size_t slots_used; /* at any time so far */
static _Atomic int64_t ended_cpu_time;
static int lifeline = -1;         /* a pipe whose closing kills every proxy */
static struct shared *own_shared; /* in a proxy */
static _Thread_local enum urgency own_urgency;
static _Thread_local int64_t last_long_wait;

#define each_proxy(proxy) for (struct proxy *proxy = proxies; proxy < proxies + slots_used; proxy++)

enum urgency proxy_set_urgency(enum urgency urgency)
{
    enum urgency before = own_urgency;
    own_urgency = urgency;
    return before;
}

enum urgency proxy_urgency(void)
{
    return own_urgency;
}

static void futex(struct shared *shared, int operation, uint32_t value,
                  const struct timespec *timeout)
{
    syscall(SYS_futex, &shared->state, operation, value, timeout);
}

/* A proxy must outlive the thread that started it, but not our process, even if it is blocked. */
static bool follow_lifeline(FILE *out)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", lifeline);
    int end = open(path, O_RDONLY | O_NONBLOCK);
    if (end < 0)
        return false;
    worker_close_descriptors(out, &end, 1);
    dup2(STDOUT_FILENO, STDERR_FILENO);
    return fcntl(end, F_SETOWN, getpid()) == 0 && fcntl(end, F_SETSIG, SIGKILL) == 0 &&
           fcntl(end, F_SETFL, O_ASYNC) == 0 && prctl(PR_SET_PDEATHSIG, 0) == 0;
}

static void limit_memory(void)
{
    struct rlimit inherited = {0};
    getrlimit(RLIMIT_AS, &inherited);
    sandbox_limit_memory(POOL_MEMORY_LIMIT, inherited.rlim_cur);
}

static void serve(void *context, FILE *out)
{
    const struct proxy *proxy = context;
    struct shared *shared = proxy->shared;
    own_shared = shared;
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL); /* Ctrl-C, and the limit on a worker's step */
    rlim_t longest = 2 * LONGEST_CALL / MICROSECOND;
    setrlimit(RLIMIT_RTTIME, &(struct rlimit){longest, longest});
    prctl(PR_SET_NAME, proxy->prepare ? "stacktap-parse" : "stacktap-read");
    if (!proxy->prepare)
        limit_memory();
    if (!follow_lifeline(out) || (proxy->prepare && !proxy->prepare()))
        return;
    for (int socket = fileno(out);;) {
        while (shared->state == CALL_DONE)
            futex(shared, FUTEX_WAIT, CALL_DONE, NULL);
        struct proxy_fds fds = PROXY_NO_FDS;
        if (shared->has_given_fds || proxy->prepare)
            fd_passing_receive(socket, fds.given, MSG_DONTWAIT);
        shared->function(shared->data, &fds);
        shared->has_result_fd = fds.result >= 0 && fd_passing_send(socket, (int[]){fds.result, -1});
        fd_close(&fds.given[0]);
        fd_close(&fds.given[1]);
        fd_close(&fds.result);
        if (atomic_exchange(&shared->state, CALL_DONE) == CALL_AWAITED)
            futex(shared, FUTEX_WAKE, 1, NULL);
    }
}

static int64_t cpu_time_of(clockid_t clock)
{
    return clock ? clock_read(clock) : 0;
}

static void end(struct proxy *proxy, bool waits)
{
    ended_cpu_time += cpu_time_of(atomic_exchange(&proxy->cpu_clock, 0));
    if (waits && proxy->shared->state == CALL_DONE)
        worker_stop(&proxy->worker);
    else
        worker_abandon(&proxy->worker);
    munmap(TAKE(proxy->shared), sizeof(struct shared));
    proxy->slot = SLOT_EMPTY;
}

static bool take(struct proxy *proxy, enum slot_state state)
{
    return proxy->slot == state && atomic_compare_exchange_strong(&proxy->slot, &state, SLOT_TAKEN);
}

void proxy_end_idle(void)
{
    each_proxy(proxy)
        if (take(proxy, SLOT_IDLE))
            end(proxy, true);
}

/* A forked child starts with no proxies of its own. It keeps `lifeline` until it closes what it
 * inherited, since a new proxy needs it. */
static _Atomic pid_t owner;
static _Thread_local const struct proxy *starting;

static void forget_proxies(void)
{
    each_proxy(proxy) {
        /* Whoever can write to it can have that proxy call any function. */
        if (proxy != starting && proxy->shared)
            munmap(TAKE(proxy->shared), sizeof(struct shared));
        proxy->slot = SLOT_EMPTY;
        proxy->cpu_clock = 0;
    }
    starting = NULL;
    own_urgency = URGENCY_NONE;
}

__attribute__((constructor)) static void install_hooks(void)
{
    pthread_atfork(NULL, NULL, forget_proxies);
    atexit(proxy_end_idle);
}

/* The first proxy of a process is made before it starts a thread that reads targets. */
static bool open_lifeline(void)
{
    int ends[2];
    if (owner == getpid())
        return true;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    close(ends[0]);
    lifeline = ends[1];
    owner = getpid();
    return true;
}

static bool start(struct proxy *proxy, bool (*prepare)(void))
{
    proxy->prepare = prepare;
    proxy->is_dead = false;
    proxy->cpu = -1;
    proxy->scheduling = (struct scheduling){0};
    struct shared *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return false;
    proxy->shared = shared;
    starting = proxy;
    bool has_started = open_lifeline() && worker_start(&proxy->worker, serve, proxy);
    starting = NULL;
    if (!has_started) {
        munmap(TAKE(proxy->shared), sizeof(struct shared));
        return false;
    }
    clockid_t clock = 0;
    clock_getcpuclockid(proxy->worker.pid, &clock);
    proxy->cpu_clock = clock;
    return true;
}

struct proxy *proxy_create_private(bool (*prepare)(void))
{
    for (struct proxy *proxy = proxies; proxy < proxies + MOST_PROXIES; proxy++) {
        if (!take(proxy, SLOT_EMPTY))
            continue;
        size_t needed = (size_t)(proxy - proxies) + 1, used = slots_used;
        while (used < needed && !atomic_compare_exchange_weak(&slots_used, &used, needed))
            continue;
        if (start(proxy, prepare))
            return proxy;
        proxy->slot = SLOT_EMPTY;
        break;
    }
    return NULL;
}

struct proxy *proxy_acquire(void)
{
    each_proxy(proxy) {
        if (!take(proxy, SLOT_IDLE))
            continue;
        if (!proxy->is_dead)
            return proxy;
        if (own_urgency == URGENCY_HOLD)
            proxy->slot = SLOT_IDLE;
        else
            end(proxy, false);
    }
    return own_urgency == URGENCY_HOLD ? NULL : proxy_create_private(NULL);
}

bool proxy_reserve(void)
{
    SCOPED(proxy_release) struct proxy *first = proxy_acquire();
    SCOPED(proxy_release) struct proxy *second = proxy_acquire();
    return first && second;
}

static bool is_one_too_many(const struct proxy *proxy)
{
    int idle = 0;
    for (const struct proxy *other = proxies; other < proxy; other++)
        idle += other->slot == SLOT_IDLE;
    return idle >= MOST_IDLE;
}

void proxy_release(struct proxy **proxy)
{
    struct proxy *taken = TAKE(*proxy);
    if (!taken)
        return;
    taken->is_dead |= taken->shared->state != CALL_DONE || taken->shared->is_retired;
    if (own_urgency != URGENCY_HOLD && (taken->prepare || taken->is_dead || is_one_too_many(taken)))
        end(taken, false);
    else
        taken->slot = SLOT_IDLE;
}

void proxy_retire_self(void)
{
    own_shared->is_retired = true;
}

void proxy_stop(struct proxy **proxy)
{
    if (*proxy)
        end(TAKE(*proxy), own_urgency == URGENCY_NONE);
}

bool proxy_is_private(const struct proxy *proxy)
{
    return proxy->prepare;
}

void *proxy_data(const struct proxy *proxy)
{
    return proxy->shared->data;
}

int proxy_socket(const struct proxy *proxy)
{
    return proxy->worker.fd;
}

static bool has_died(struct proxy *proxy)
{
    return proxy->is_dead |= poll(&(struct pollfd){proxy->worker.fd, 0, 0}, 1, 0) > 0;
}

static enum proxy_result await(struct proxy *proxy, int64_t limit)
{
    struct shared *shared = proxy->shared;
    atomic_compare_exchange_strong(&shared->state, &(uint32_t){CALL_REQUESTED}, CALL_AWAITED);
    int64_t start = clock_now(), last_ran = start, cpu_time = -1;
    int64_t longest = own_urgency == URGENCY_HOLD ? LONGEST_CALL_IN_HOLD : LONGEST_CALL;
    for (;;) {
        struct timespec pause = duration_to_timespec(MIN(limit, CHECKING_INTERVAL));
        futex(shared, FUTEX_WAIT, shared->state ?: CALL_AWAITED, &pause);
        if (shared->state == CALL_DONE)
            return PROXY_DONE;
        last_long_wait = clock_now();
        /* A mount that is only slow lets it run after each answer. */
        int64_t cpu_time_before = cpu_time;
        cpu_time = proxy_own_cpu_time(proxy);
        if (cpu_time_before >= 0 && cpu_time != cpu_time_before)
            last_ran = clock_now();
        if (!has_died(proxy) && worker_is_runnable(&proxy->worker)) {
            last_ran = clock_now();
            scheduling_unbind(proxy->worker.pid); /* another thread may have taken this CPU */
            proxy->cpu = -1;
        }
        if (shared->state == CALL_DONE)
            return PROXY_DONE;
        if (proxy->is_dead)
            return PROXY_DIED;
        if (clock_now() - last_ran >= limit)
            return PROXY_BLOCKED;
        if (clock_now() - start > longest)
            return PROXY_BUSY;
    }
}

/* Waking a task on another CPU takes ten times as long as the call, and may displace the target. */
static void bring_here(struct proxy *proxy, const struct scheduling *own)
{
    int cpu = sched_getcpu();
    bool differs = memcmp(own, &proxy->scheduling, sizeof *own) != 0;
    if ((cpu != proxy->cpu || differs) && has_died(proxy))
        return; /* its id may be another process's by now */
    if (cpu != proxy->cpu)
        scheduling_bind(proxy->worker.pid, proxy->cpu = cpu);
    if (differs)
        scheduling_set(proxy->worker.pid, proxy->scheduling = *own);
}

/* We take no descriptor from a private proxy. */
static int take_result_fd(const struct proxy *proxy)
{
    int fds[2] = {-1, -1};
    if (proxy->shared->has_result_fd && !proxy->prepare)
        fd_passing_receive(proxy->worker.fd, fds, MSG_DONTWAIT);
    return fds[0];
}

enum proxy_result proxy_call(struct proxy *proxy, proxy_function *function, struct proxy_fds *fds,
                             int64_t limit)
{
    struct shared *shared = proxy->shared;
    struct scheduling own = scheduling_get();
    STAY_ON_THIS_CPU;
    bring_here(proxy, &own);
    shared->function = function;
    shared->has_given_fds = fds && fds->given[0] >= 0;
    if (shared->has_given_fds && !fd_passing_send(proxy->worker.fd, fds->given)) {
        proxy->is_dead = true;
        return PROXY_DIED;
    }
    shared->state = CALL_REQUESTED;
    futex(shared, FUTEX_WAKE, 1, NULL);
    /* It saves a sleep, but on a crowded CPU it can give a whole time slice to a third task. */
    if (shared->state != CALL_DONE && own_urgency != URGENCY_NONE)
        sched_yield();
    enum proxy_result result = shared->state == CALL_DONE ? PROXY_DONE : await(proxy, limit);
    if (result == PROXY_DONE && fds)
        fds->result = take_result_fd(proxy);
    return result;
}

bool proxy_is_busy(struct proxy *proxy)
{
    if (proxy->shared->state != CALL_DONE) {
        /* This is asked at every read, of every blocked proxy. */
        if (clock_now() - proxy->checked_at > SECOND && !has_died(proxy))
            proxy->checked_at = clock_now();
        return !proxy->is_dead;
    }
    fd_close(&(int){take_result_fd(proxy)});
    return false;
}

int64_t proxy_own_cpu_time(const struct proxy *proxy)
{
    return cpu_time_of(proxy->cpu_clock);
}

int64_t proxy_cpu_time(void)
{
    int64_t total = ended_cpu_time;
    each_proxy(proxy)
        total += cpu_time_of(proxy->cpu_clock);
    return total;
}

int64_t proxy_last_long_wait(void)
{
    return last_long_wait;
}
