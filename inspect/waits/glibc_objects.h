/* Recognises the object of glibc's threads library that a futex wait is on. No one sign is enough:
 * the function, the futex operation, the value waited on and the object's fields must agree. */
#pragma once

#include "profile/labels.h"
#include "target/live/system_call.h"

/* A futex wait that glibc's own code made. */
struct glibc_wait {
    struct remote remote;
    const struct system_call *call;
    enum wait_kind named; /* what its frames suggest; WAIT_NONE if they have no telling name */
    bool has_names;       /* glibc's exported functions would have been named */
    bool is_on_own_frame; /* the futex is a local variable of glibc's */
};

struct glibc_object {
    enum wait_kind kind;   /* WAIT_FUTEX if it was not recognised */
    uint64_t address;      /* 0 if unknown */
    bool is_shared;        /* other processes may use it */
    uint32_t owner;        /* an id in the owner's own PID namespace, or 0 */
    bool owner_has_exited; /* and has left no id */
    bool is_refused;       /* by the kernel, for good */
    uint32_t readers;      /* that hold a rwlock */
};

struct glibc_object glibc_object_read(const struct glibc_wait *wait);

/* What a function of glibc waits for: WAIT_FUTEX if it is none of the objects above, WAIT_NONE if
 * it serves several, and WAIT_UNKNOWN if it is no waiting function of glibc's. */
enum wait_kind glibc_function_waits_for(const char *function);

/* The descriptor of the FILE at `stream` if its lock is at `lock`, else -1. */
int glibc_stream_descriptor(struct remote remote, uint64_t stream, uint64_t lock);

/* Where fopen() and fdopen() put the FILE that belongs to a lock. */
uint64_t glibc_stream_beside(uint64_t lock);
