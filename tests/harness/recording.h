/* Runs `stacktap record` and reads what it wrote, without the product's own readers. */
#pragma once

#include "tests/harness/child.h"
#include "tests/harness/test.h"

/* Starts a program of tests/targets and waits until it is ready. */
struct child target_start(const char *command);

/* Sends it an empty line. */
void target_nudge(struct child *target);

/* Returns once the recorder has said that sampling has begun. */
void recording_await_start(const struct child *recorder);

/* Starts recording into out.folded and stats.json, and waits until sampling has begun. */
struct child recording_start(pid_t pid, const char *options);

/* Waits for a successful end, and gives the folded text. */
char *recording_finish(struct child *recorder);

/* A whole short recording at a high rate. `options` may override both. */
char *recording_of(pid_t pid, const char *options);

/* A number in stats.json, such as "stops" or "captures.blocked". */
double recording_stat(const char *path);

/* The samples whose stack matches an extended regex. Fails the test on a malformed line. */
long stacks_count(const char *folded, const char *pattern);

/* Fails unless the share of matching samples is `truth`, within the error of their number. */
void assert_share(const char *folded, const char *pattern, double truth);
