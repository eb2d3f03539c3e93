/* Reads a running thread without stopping it: a perf event that, once armed, fires after the
 * thread's next few microseconds of CPU time and copies its registers and stack. */
#pragma once

#include "base/error.h"
#include "unwind/snapshot.h"

#include <sys/types.h>

/* The kernel copies no more than this. */
enum { PERF_STACK_LIMIT = 65528 };

struct perf_event;

/* NULL, with errno, on failure. */
struct perf_event *perf_event_create(pid_t tid);
void perf_event_destroy(struct perf_event *event);

/* Finds out whether perf events can be used here, by making one on ourselves. Keep it while others
 * come and go: the kernel takes many milliseconds to set up for the first one. */
struct perf_event *perf_event_create_anchor(struct error *error);

/* Whether a kernel with this release string may hang when a perf event fires. */
bool perf_event_is_dangerous_on(const char *release);

bool perf_event_arm(struct perf_event *event);

/* Readable when the perf event has fired; hung up when its thread has gone. */
int perf_event_fd(const struct perf_event *event);

/* False if it has not fired. The stack is copied to `buffer`, of PERF_STACK_LIMIT bytes. A thread
 * with no 64-bit user state gives no registers. */
bool perf_event_take(struct perf_event *event, struct snapshot *snapshot, unsigned char *buffer);

/* Where the thread ran when the sample that was taken last fired. */
int perf_event_cpu(const struct perf_event *event);
