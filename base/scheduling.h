/* A thread's scheduling policy, and the CPUs that it may use. All is safe in a signal handler. */
#pragma once

#include <sched.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/scope.h"

/* The first version of the kernel's struct sched_attr, which older C libraries lack. */
struct scheduling {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority; /* above 0 for a real-time thread */
    uint64_t runtime, deadline, period;
};

/* The calling thread's. The kernel is asked again only after scheduling_set(). */
struct scheduling scheduling_get(void);

/* A `tid` of 0 is the calling thread. */
bool scheduling_set(pid_t tid, struct scheduling scheduling);

/* For a short job that a user awaits on an overloaded machine: to the end of the scope, the calling
 * thread and those that it starts get a lower nice value, if they may and the user has set none. */
#define HURRY_IF(condition)  \
    SCOPED(scheduling_relax) \
    __attribute__((unused)) bool hurries = (condition) && scheduling_hurry()

bool scheduling_hurry(void);
void scheduling_relax(const bool *hurries);

/* Confines another task to one CPU, or lets it use those that our main thread may. */
void scheduling_bind(pid_t tid, int cpu);
void scheduling_unbind(pid_t tid);

/* Keeps a real-time caller on its CPU to the end of the scope. The kernel would else move it to
 * another as soon as it yields. Pins nest. */
#define STAY_ON_THIS_CPU \
    SCOPED(scheduling_unpin) __attribute__((unused)) struct cpu_pin pin = scheduling_pin()

struct cpu_pin {
    bool is_outermost;
    cpu_set_t allowed;
};

struct cpu_pin scheduling_pin(void);
void scheduling_unpin(struct cpu_pin *pin);
