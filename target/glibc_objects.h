/* Recognises the object of glibc's threads library that a futex wait is on. No single check is
 * enough: the function, the futex operation, the value waited on and the object's fields must
 * agree. */
#pragma once

#include "profile/labels.h"
#include "target/live/system_call.h"

/* A futex wait that glibc's own code made. */
struct glibc_wait {
    struct remote remote;
    const struct system_call *call;
    enum wait_kind named; /* what its functions' names suggest; WAIT_NONE if nothing */
    bool has_names;       /* glibc's exported functions would have been named */
    bool is_on_own_frame; /* the futex is a local variable of glibc's */
};

struct glibc_object {
    enum wait_kind kind;   /* WAIT_FUTEX if it was not recognised */
    uint64_t address;      /* 0 if unknown */
    bool is_shared;        /* other processes may use it */
    uint32_t owner;        /* an id in the owner's own PID namespace, or 0 */
    bool owner_has_exited; /* in which case `owner` is 0 */
    bool is_refused;       /* the kernel has said that it can never be acquired */
    bool is_guess;         /* it fits only if the names say the same */
    uint32_t readers;      /* that hold a rwlock */
};

struct glibc_object glibc_object_read(const struct glibc_wait *wait);

/* With no names to go by: the object if it is held, else one of kind WAIT_FUTEX. `is_loose` accepts
 * a mutex that fits only if the names agree. */
struct glibc_object glibc_object_guess(struct glibc_wait wait, bool is_loose);

/* Whether a futex wait has the arguments of one for a mutex, a stdio lock or an rwlock. */
bool glibc_call_is_contended(const struct system_call *call);

/* The id of the thread whose thread pointer this is, in its own PID namespace; 0 if unknown. */
pid_t glibc_thread_id(struct remote remote, uint64_t thread);
pid_t glibc_thread_id_by_pointer(struct remote remote, uint64_t thread_pointer);

/* The descriptor of the FILE at `stream` if its lock is at `lock`, else -1. */
int glibc_stream_descriptor(struct remote remote, uint64_t stream, uint64_t lock);

/* Where fopen() and fdopen() put the FILE that belongs to a lock. */
uint64_t glibc_stream_beside(uint64_t lock);
