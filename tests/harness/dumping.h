/* Runs `stacktap dump --json` and finds things in what it printed. Values last until the test ends,
 * and what is missing fails the test. */
#pragma once

#include <jansson.h>

#include "tests/harness/recording.h"

json_t *dumping_parse(const char *text);
json_t *dump_of(pid_t pid, const char *options);

/* Dumps until the thread called `name` has a wait of this kind, since a target can only say that it
 * is about to block. */
json_t *dump_when_waiting(pid_t pid, const char *options, const char *name, const char *kind);

/* The first thread with this name, in any process. */
json_t *dumped_thread(json_t *dump, const char *name);

/* By a path such as "wait.holders.0.tid". dumped_at() gives NULL if there is nothing there. */
json_t *dumped_at(json_t *value, const char *path);
const char *dumped_text(json_t *value, const char *path);
long dumped_number(json_t *value, const char *path);
double dumped_real(json_t *value, const char *path); /* whole or not */
size_t dumped_count(json_t *value, const char *path);

/* As JSON, for messages. */
const char *dumped_show(json_t *value);

/* The thread that its language calls so. */
json_t *dumped_runtime_thread(json_t *dump, const char *name);

/* Its language's frames, innermost first, each as "name file:line\n". */
const char *dumped_language_frames(json_t *thread);
