/* Samples tests/targets/life_events.c in each of the ways in which a running thread can be read. */
#pragma once

#include "tests/harness/recording.h"

/* An ordinary user is usually denied perf events, and so stops every running thread. */
enum way { WAY_USER, WAY_ALL, WAY_DEFAULT, WAY_NEVER, WAY_COUNT };

/* A command that runs a copy of a built program, such as "stacktap", as that way's user. */
const char *life_events_program(enum way way, const char *built);

/* The same for `stacktap record` into out.folded and stats.json. Skips the test if the way is
 * forbidden here. */
const char *life_events_recorder(enum way way);

/* Like target_start() and recording_start(). */
struct child life_events_start(enum way way, const char *arguments);
struct child life_events_record(enum way way, pid_t pid, const char *options);

/* Records 300 ms at 500 Hz, and gives the folded text. */
char *life_events_recording_of(enum way way, pid_t pid, const char *options);

/* Waits until the main thread is in a state such as 'T'. */
void life_events_await_state(pid_t pid, char state);

/* Fails unless `life_events steady` answers, and none of its threads is traced or stopped. */
void life_events_assert_free(struct child *target);

/* Fails unless the matching samples amount to between `least` and `most` threads at every tick. */
void life_events_assert_threads(const char *folded, const char *pattern, double least, double most);
