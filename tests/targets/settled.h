/* Lets a program say that it is ready only once its other threads have blocked. They must meet by
 * spinning, so that sleeping means that they have arrived. */
#pragma once

#include <glob.h>
#include <sched.h>

#include "target.h"

static inline int count_awake_threads(void)
{
    glob_t files;
    int awake = 0;
    if (glob("/proc/self/task/*/stat", 0, NULL, &files) != 0)
        abort();
    for (size_t i = 0; i < files.gl_pathc; i++) {
        char state = 'R';
        FILE *file = fopen(files.gl_pathv[i], "r");
        if (!file || fscanf(file, "%*d %*s %c", &state) != 1 || state != 'S')
            awake++;
        if (file)
            fclose(file);
    }
    globfree(&files);
    return awake;
}

/* Not through stdout, whose lock may be held. */
static inline void say_ready_when_settled(void)
{
    while (count_awake_threads() > 1)
        sched_yield();
    allow_tracing();
    dprintf(STDOUT_FILENO, "ready\n");
}
