/* What tests see differently by architecture. */
#pragma once

#ifdef __x86_64__
#define POLL_CALL "poll"
#define EPOLL_CALL "epoll_wait"
#define ONE_MUTEX "0x28"
#define TWO_MUTEXES "0x50"
#define VDSO_FRAME "vdso"
#else
#define POLL_CALL "ppoll"
#define EPOLL_CALL "epoll_pwait"
#define ONE_MUTEX "0x30"
#define TWO_MUTEXES "0x60"
#define VDSO_FRAME "__kernel_clock_gettime"
#endif
