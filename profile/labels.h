/* What is known about a sample besides its stack. Zero always means "not recorded". */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef uint32_t string_id;

enum thread_state {
    STATE_UNKNOWN,
    STATE_RUNNING, /* on a CPU; or also queued, where the source does not tell the two apart */
    STATE_WAITING,
    STATE_QUEUED, /* ready to run, but given no CPU */
    STATE_COUNT
};

/* Why the walk of a stack ended. */
enum walk_end {
    WALK_NOT_RECORDED,
    WALK_ROOT,             /* the thread's or coroutine's first frame: the stack is whole */
    WALK_NO_RULE,          /* code with no CFI and no usable frame pointer */
    WALK_UNKNOWN_REGISTER, /* a rule needs a register that was neither read nor recovered */
    WALK_UNREADABLE,       /* a rule needs memory that was not copied */
    WALK_BAD_FRAME,        /* a rule led outside any code, or made no progress */
    WALK_TOO_DEEP,
    WALK_NOT_CAPTURED, /* the thread could not be read at all */
    WALK_END_COUNT
};

enum wait_kind {
    WAIT_NONE,
    WAIT_MUTEX,
    WAIT_RWLOCK,
    WAIT_STDIO_LOCK,
    WAIT_JOIN,
    WAIT_CONDITION,
    WAIT_SEMAPHORE,
    WAIT_FUTEX, /* of no kind that we recognise */
    WAIT_FILE_LOCK,
    WAIT_PIPE,
    WAIT_SOCKET,
    WAIT_TERMINAL,
    WAIT_FILE,
    WAIT_POLL, /* epoll, poll or select */
    WAIT_CHILD,
    WAIT_SLEEP,
    WAIT_SIGNAL,
    WAIT_DISK, /* any uninterruptible wait in the kernel: D state */
    WAIT_STOPPED,
    WAIT_UNKNOWN,
    WAIT_GIL, /* Python's global interpreter lock */
    WAIT_GC,  /* a pause for the garbage collector */
    WAIT_KIND_COUNT
};

struct labels {
    int32_t pid, tid;
    string_id thread;
    uint32_t block; /* which of the run's consecutive slices of time, from 1 */
    enum thread_state state;
    enum walk_end walk_end;
    enum wait_kind wait; /* only with STATE_WAITING */
    uint32_t blame;      /* of a wait for a lock: a position among the profile's blames */
    string_id process;   /* its name, where the targets are a set that may hold many programs */
};

static inline bool wait_kind_is_lock(enum wait_kind kind)
{
    return kind == WAIT_MUTEX || kind == WAIT_RWLOCK || kind == WAIT_STDIO_LOCK ||
           kind == WAIT_FILE_LOCK || kind == WAIT_GIL;
}

static inline bool thread_state_is_runnable(enum thread_state state)
{
    return state == STATE_RUNNING || state == STATE_QUEUED;
}

static inline bool walk_end_is_cut(enum walk_end end)
{
    return end != WALK_NOT_RECORDED && end != WALK_ROOT;
}

/* The words used in files, such as "running" and "no_rule". */
const char *thread_state_name(enum thread_state state);
const char *walk_end_name(enum walk_end end);
const char *wait_kind_name(enum wait_kind kind);

/* Why a stack was cut, in words for people. NULL unless walk_end_is_cut(). */
const char *walk_end_cause(enum walk_end end);
