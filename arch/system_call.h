/* A system call as the registers hold it, and the calls' numbers. */
#pragma once

#include <stdint.h>
#include <sys/syscall.h>

#if defined(__aarch64__)
#include "arch/aarch64/system_calls.h"
#endif

/* Older C libraries lack these. They are the same on every architecture. */
#ifndef SYS_epoll_pwait2
#define SYS_epoll_pwait2 441
#endif
#ifndef SYS_futex_waitv
#define SYS_futex_waitv 449
#endif

enum { NO_SYSTEM_CALL = -1, SYSTEM_CALL_ARGUMENTS = 6 };

/* In place of an argument that the call's result has overwritten. */
#define LOST_ARGUMENT UINT64_MAX

struct system_call {
    long number;
    uint64_t arguments[SYSTEM_CALL_ARGUMENTS];
};
