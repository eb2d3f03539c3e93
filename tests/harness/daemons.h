/* Runs `stacktap daemon` on the directory "store". Values last until the test ends. */
#pragma once

#include "store/windows.h"
#include "tests/harness/recording.h"

/* Links a program into the test's directory under a name that no other test has, and gives that. */
const char *daemon_alias(const char *program, const char *stem);

/* At 200 Hz with windows of 100 ms, unless `arguments` say otherwise. Returns once it has begun. */
struct child daemon_start(const char *arguments);

/* The same with tests/sources/daemon_shim.c preloaded. */
struct child daemon_start_shimmed(const char *arguments);

/* Ends it with a signal, which must give status 0, and gives its log. */
char *daemon_end(struct child *daemon, int signal_number);

void daemon_await_log(const struct child *daemon, const char *text);

/* Waits until it holds the process open, or no longer does. */
void daemon_await_sampling(const struct child *daemon, pid_t pid, bool is_sampled);

/* An array, in order of time. */
struct store_entry *daemon_windows(const char *target);
size_t daemon_count_windows(const char *target);

/* Waits for `count` more windows than there are now. */
void daemon_await_windows(const char *target, size_t count);

/* Merges them, and fails if one is damaged. `pid` may be 0. */
struct profile *daemon_profile(const char *target, pid_t pid);
