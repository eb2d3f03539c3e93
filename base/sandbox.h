/* What a worker gives up before it parses untrusted bytes, so that a file which takes the parser
 * over gains nothing but the descriptors that are open and a copy of our memory. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/resource.h>

/* For a process with one thread, and for good. Drops every capability, and allows `memory_limit`
 * more bytes of address space. A seccomp filter then fails with EPERM every call but those that use
 * open descriptors, memory, futexes and clocks.
 *
 * Where the kernel or a container refuses filters, the rest still holds and the result is true:
 * else nothing could be sampled there. If it is false, parse nothing. */
bool sandbox_enter(size_t memory_limit);

/* Before sandbox_enter(): openat() is to raise SIGSYS instead of failing. */
void sandbox_trap_openat(void);

/* Whether sandbox_enter() has loaded its filter in this process. */
bool sandbox_has_filter(void);

/* Sets the soft limit on address space to `more` bytes on top of what is mapped, which under a
 * sanitizer is terabytes, but to no more than `ceiling`. */
bool sandbox_limit_memory(size_t more, rlim_t ceiling);
