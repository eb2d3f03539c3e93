/* Makes stores for tests, with the product's own writer. A failure fails the test. */
#pragma once

#include "store/writer.h"

/* A tick of the windows made here, in nanoseconds: 10 ms. */
#define STORE_PERIOD 10000000

/* Keeps everything. Destroy it before a daemon is to use the directory. */
struct writer *store_create(const char *directory);

/* Nanoseconds since 1970 of "2026-03-01 03:12:10", in UTC. */
int64_t store_time(const char *text);

/* A window of process `pid`. `folded` is lines such as "main;work 7"; a stack whose leaf ends in
 * "wait" is waiting, one in "queued" is queued, and the others are running. With none queued, it is
 * of format 1. */
struct profile *store_window(int32_t pid, int64_t start, int64_t span, const char *folded);

/* Adds such a line as a wait for a mutex. `holder` is a stack with no count, or NULL if unknown. */
void store_add_lock_wait(struct profile *window, int32_t pid, const char *line, const char *lock,
                         const char *holder);

/* Saves such a window. */
void store_add_window(struct writer *writer, const char *target, int32_t pid, int64_t start,
                      int64_t span, const char *folded);

/* Puts an incident's two files in place, at any time. */
void store_add_incident(const char *directory, const char *target, enum entry_kind kind,
                        int64_t time, const char *text, const char *json);
