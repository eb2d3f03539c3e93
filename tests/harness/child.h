/* Real processes for tests: commands that run to their end, and children that run alongside. */
#pragma once

#include <stdio.h>
#include <sys/types.h>

#include "base/error.h"

/* Texts last until the test ends. */
struct result {
    int status; /* as a shell gives it: 128 + N for signal N */
    char *out, *err;
};

struct child {
    pid_t pid;
    FILE *in, *out; /* pipes to its standard input and from its standard output */
    const char *err_path;
};

/* Commands are lines for sh, in which `stacktap` and the programs of tests/targets are on PATH. */
PRINTF_LIKE(1) struct result run(const char *format, ...);

/* The same, failing the test unless the status is 0. */
PRINTF_LIKE(1) struct result run_ok(const char *format, ...);

/* Starts `exec COMMAND`, so that `pid` is the command's own. */
PRINTF_LIKE(1) struct child child_start(const char *format, ...);

/* The next line of its output, with no newline. Fails the test if there is none. */
char *child_read_line(struct child *child);

/* Closes its input, reads the rest of its output, and waits for it. */
struct result child_finish(struct child *child);
