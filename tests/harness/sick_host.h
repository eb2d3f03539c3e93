/* Runs a command on a sick target and a healthy one together. Whenever it waits, it fails the test
 * if a thread of either stays stopped, or if the command is more than 3 s late. */
#pragma once

#include "tests/harness/recording.h"

enum sick_command { SICK_RECORD, SICK_DUMP, SICK_WATCH, SICK_TOP, SICK_DAEMON };
enum sick_rights { RIGHTS_OURS, RIGHTS_NO_PERF, RIGHTS_USER };

struct sick_way {
    enum sick_command command;
    enum sick_rights rights;
    const char *options; /* may be NULL */
};

struct sick_run {
    struct sick_way way;
    struct child healthy, sick, stacktap;
    char *said; /* so far, on one pipe that is both its standard output and its standard error */
    int64_t started_at;
};

/* Like target_start(), but skips the test if the target says what it cannot do here. */
struct child sick_target_start(const char *command);

/* Starts both targets, as the user who is to sample them. `sick` is a path and its arguments. */
struct sick_run sick_run_prepare(struct sick_way way, const char *sick);

/* Starts the command, which samples for a second unless it is a plain dump or the daemon. */
void sick_run_start(struct sick_run *run);

/* Returns once sampling has begun. Not for dumps. */
void sick_run_await_sampling(struct sick_run *run);

void sick_run_await_text(struct sick_run *run, const char *text);

/* Waits until the daemon has saved this many more windows of the healthy target, four a second. */
void sick_run_await_windows(struct sick_run *run, size_t count);

/* Lets the command end, or ends the daemon once it has saved a second more. It must succeed, and
 * have the healthy target's stacks. Gives folded text, or what dump or top printed. */
char *sick_run_finish(struct sick_run *run);

/* Sends a signal, unless it is 0, and waits for the end of the pipe and of the process. Gives the
 * status as a shell does. */
int sick_run_end(struct sick_run *run, int signal_number);

/* Waits until the daemon saves a window in which all of the sick target's stacks are whole and
 * named, and some match. */
void sick_run_await_whole_stacks(struct sick_run *run, const char *pattern);

/* Fails if stacktap's helper processes do not all end. Gives the most memory, in bytes, that any
 * of stacktap's processes had. */
long sick_run_await_helpers(void);

/* Fails if the text warns of a mount, a page or a memory-map lock. */
void assert_no_blockage(const char *said);
