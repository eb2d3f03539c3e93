#include "base/scheduling.h"

#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

static _Thread_local volatile sig_atomic_t is_pinned;

/* `own` holds while the counts agree. A signal handler may make a change while it is read. */
static _Thread_local struct scheduling own;
static _Thread_local volatile unsigned changes = 1, changes_read;

struct scheduling scheduling_get(void)
{
    unsigned latest = changes;
    if (changes_read != latest && syscall(SYS_sched_getattr, 0, &own, sizeof own, 0) == 0)
        changes_read = latest;
    return own;
}

bool scheduling_set(pid_t tid, struct scheduling scheduling)
{
    scheduling.size = sizeof scheduling;
    bool is_set = syscall(SYS_sched_setattr, tid, &scheduling, 0) == 0;
    changes += tid == 0;
    return is_set;
}

bool scheduling_hurry(void)
{
    enum { NICE = -10 };
    struct scheduling usual = scheduling_get();
    return usual.policy == SCHED_OTHER && !usual.nice &&
           scheduling_set(0, (struct scheduling){.nice = NICE});
}

void scheduling_relax(const bool *hurries)
{
    if (*hurries)
        scheduling_set(0, (struct scheduling){0});
}

void scheduling_bind(pid_t tid, int cpu)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    sched_setaffinity(tid, sizeof one, &one);
}

void scheduling_unbind(pid_t tid)
{
    cpu_set_t allowed;
    if (sched_getaffinity(getpid(), sizeof allowed, &allowed) == 0)
        sched_setaffinity(tid, sizeof allowed, &allowed);
}

struct cpu_pin scheduling_pin(void)
{
    struct cpu_pin pin = {0};
    if (is_pinned || !scheduling_get().priority)
        return pin;
    pin.is_outermost = sched_getaffinity(0, sizeof pin.allowed, &pin.allowed) == 0;
    if (pin.is_outermost) {
        is_pinned = true;
        scheduling_bind(0, sched_getcpu());
    }
    return pin;
}

void scheduling_unpin(struct cpu_pin *pin)
{
    if (!pin->is_outermost)
        return;
    sched_setaffinity(0, sizeof pin->allowed, &pin->allowed);
    pin->is_outermost = false;
    is_pinned = false;
}
