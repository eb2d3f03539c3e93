/* The end of a process by a signal. report/fatal_signal_text.h puts it into words. */
#pragma once

#include <stdbool.h>
#include <sys/wait.h>

struct fatal_signal {
    pid_t pid;
    int number;    /* 0 if no signal is known to have ended it */
    bool has_core; /* is known to have dumped one */
};

static inline struct fatal_signal fatal_signal_of(pid_t pid, int wait_status)
{
    if (!WIFSIGNALED(wait_status))
        return (struct fatal_signal){.pid = pid};
    return (struct fatal_signal){pid, WTERMSIG(wait_status), WCOREDUMP(wait_status)};
}
