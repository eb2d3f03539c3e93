/* A thread's scheduling policy, and the CPUs that it may use. All is safe in a signal handler. */
#pragma once

#include <sched.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* The first version of the kernel's struct sched_attr, which older C libraries lack. */
struct scheduling {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority; /* above 0 for a real-time thread */
    uint64_t runtime, deadline, period;
};

/* The calling thread's. */
struct scheduling scheduling_get(void);

/* A `tid` of 0 is the calling thread. */
bool scheduling_set(pid_t tid, struct scheduling scheduling);

/* Confines another task to one CPU, or lets it use those that our main thread may. */
void scheduling_bind(pid_t tid, int cpu);
void scheduling_unbind(pid_t tid);

/* Keeps the calling thread on its CPU, if `is_wanted`, until scheduling_unpin(). Pins nest. */
struct cpu_pin {
    bool is_outermost;
    cpu_set_t allowed;
};

struct cpu_pin scheduling_pin(bool is_wanted);
void scheduling_unpin(struct cpu_pin *pin);
