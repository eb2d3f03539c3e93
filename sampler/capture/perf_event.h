/* Reads a running thread without stopping it: a perf event that, once armed, fires after the
 * thread's next few microseconds of CPU time and copies its registers and stack. */
#pragma once

#include "base/error.h"
#include "unwind/snapshot.h"

#include <sys/types.h>

/* The kernel copies no more than this. */
enum { PERF_STACK_LIMIT = 65528 };

struct perf_probe;

/* NULL, with errno, on failure. */
struct perf_probe *perf_probe_create(pid_t tid);
void perf_probe_destroy(struct perf_probe *probe);

/* Finds out whether probes can be used here, by making one on ourselves. Keep it while others come
 * and go: the kernel takes many milliseconds to set up for the first one. */
struct perf_probe *perf_probe_create_anchor(struct error *error);

/* Whether a kernel with this release string may hang when a probe fires. */
bool perf_probe_is_dangerous_on(const char *release);

bool perf_probe_arm(struct perf_probe *probe);

/* Readable when the probe has fired; hung up when its thread has gone. */
int perf_probe_fd(const struct perf_probe *probe);

/* False if it has not fired. The stack is copied to `buffer`, of PERF_STACK_LIMIT bytes. A thread
 * with no 64-bit user state gives no registers. */
bool perf_probe_take(struct perf_probe *probe, struct snapshot *snapshot, unsigned char *buffer);

/* Where the thread ran when the sample that was taken last fired. */
int perf_probe_cpu(const struct perf_probe *probe);
