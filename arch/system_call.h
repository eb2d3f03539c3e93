/* A system call as the registers hold it, and the calls' numbers. */
#pragma once

#include <stdint.h>
#include <sys/syscall.h>

/* Older C libraries lack these. They are the same on every architecture. */
#ifndef SYS_epoll_pwait2
#define SYS_epoll_pwait2 441
#endif
#ifndef SYS_futex_waitv
#define SYS_futex_waitv 449
#endif

enum { NO_SYSTEM_CALL = -1, SYSTEM_CALL_ARGUMENTS = 6 };

struct system_call {
    long number;
    uint64_t arguments[SYSTEM_CALL_ARGUMENTS];
};
