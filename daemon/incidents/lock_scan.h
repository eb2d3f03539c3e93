/* Reads the locks that blocked threads wait for from the live process, without stopping it. */
#pragma once

#include "daemon/incidents/lock_tracker.h"

/* The locks between processes at which a waiter has woken since `last_check`, only to wait again.
 * They were released, though their other waiters slept on. The caller frees the array. */
uint64_t *lock_scan_find_released(const struct sleepers *sleepers, int64_t last_check);

/* An array for lock_tracker_update(), which the caller frees. `previous` is the last check's. */
struct tracked_lock *lock_scan_process(const struct process_sleepers *sleepers,
                                       struct tracked_lock *previous, const uint64_t *released);
