/* A dump: every thread of some processes at one moment, what each waits for, and the verdict.
 *
 * Strings belong to the dump and are already clean (see text_clean()). Those that may be NULL say
 * so. Ids are as stacktap's own PID namespace numbers them. */
#pragma once

#include <signal.h>
#include <sys/types.h>

#include "base/error.h"
#include "profile/dump_wait.h"
#include "profile/goroutines.h"
#include "profile/profile.h"

struct dump_argument {
    const char *name;
    const char *value; /* NULL if it is unavailable */
};

struct dump_frame {
    const char *function;
    const char *module; /* a path */
    const char *file;   /* or NULL */
    uint32_t line;
    uint64_t address; /* in the process: the pc, or else the return address; 0 in the kernel or a
                         language */
    enum code_kind kind;
    bool is_inlined, is_unnamed;
    struct dump_argument *arguments; /* array; only with --args */
};

enum dump_state {
    DUMP_RUNNING,
    DUMP_SLEEPING,
    DUMP_UNINTERRUPTIBLE,
    DUMP_STOPPED,
    DUMP_TRACED,
    DUMP_FROZEN
};

static inline bool dump_state_is_stopped(enum dump_state state)
{
    return state == DUMP_STOPPED || state == DUMP_TRACED || state == DUMP_FROZEN;
}

/* What --watch saw. */
struct dump_activity {
    bool was_watched, never_moved;
    double cpu_share, queued_share; /* of the time watched: on a CPU, and waiting for one */
    const char *busy_under;         /* the deepest frame that most running samples share, or NULL */
};

/* The threads that ended during --watch, taken together. */
struct dump_ended {
    size_t count;           /* at least, since the briefest are never seen */
    double cpu_share;       /* of one CPU, so it may pass 1 */
    const char *busy_under; /* or NULL */
};

struct dump_thread {
    pid_t tid;
    const char *name;
    enum dump_state state;
    enum walk_end walk_end;
    struct dump_frame *frames; /* array, leaf first; kernel frames come first */
    struct dump_wait wait;
    bool is_unchanged; /* a second read found that it had not run, and has the same holders */
    int64_t waited;    /* it has not run for at least this long; 0 if unknown */
    struct dump_activity activity;
    const struct dump_cause *cause; /* the one that it is part of or waits behind, or NULL */
    bool is_behind_cause;
    const char *runtime_name; /* what its language calls it, or NULL */
    bool blocks_event_loop;   /* it waits inside a task, so that no other task runs */
    bool is_runtime_idle;     /* it is one of a JVM's own, and has nothing to do */
    bool is_kernel_worker;    /* of io_uring or vhost, so it runs none of the program's code */
};

static inline const char *dump_thread_name(const struct dump_thread *thread)
{
    return thread->runtime_name ?: thread->name;
}

/* A global that --string asked for. */
struct dump_string {
    const char *symbol;
    const char *value;   /* or NULL, and then: */
    const char *problem; /* why not */
};

struct dump_process {
    pid_t pid;
    const char *command;
    bool is_target;                /* else it is here because a wait led to it */
    const char *problem;           /* why its threads could not be read, or NULL */
    struct dump_thread *threads;   /* array, by tid */
    struct dump_string *strings;   /* array */
    const char *frozen_by;         /* the folder of a cgroup, or NULL */
    struct goroutines *goroutines; /* NULL unless it is a Go program */
    bool has_exited;               /* that is its problem */
    bool has_unread_threads;       /* they started while the others were read */
    bool needs_signal;             /* every thread waits for good, unless a signal comes */
    bool is_collecting;            /* its runtime has paused it, to collect garbage */
};

enum verdict {
    VERDICT_WAITING,
    VERDICT_RUNNING,
    VERDICT_STOPPED,
    VERDICT_ABANDONED,
    VERDICT_DEADLOCK,
    VERDICT_CRASHED,
};

/* A root cause: where chains of waits end. */
enum cause_kind {
    CAUSE_DEADLOCK,  /* `threads` is the cycle, each waiting for the next */
    CAUSE_ABANDONED, /* `threads` wait for one lock, whose holder is gone */
    CAUSE_CYCLE,     /* as a deadlock, but a timeout or someone unseen may end it */
    CAUSE_HOLDER,    /* `threads` is one that others wait for, and that waits for no one known */
};

struct dump_cause {
    enum cause_kind kind;
    pid_t *threads;        /* array of tids */
    pid_t *behind;         /* array: those that wait for them, directly or not; the nearest first */
    bool is_whole_process; /* a deadlock, since no thread is left to unlock; `threads` has no order
                            */
};

/* What made the daemon take the dump, if it was a stall. */
struct dump_stall {
    pid_t tid;      /* or 0 */
    int64_t waited; /* at least */
};

/* The signal that ended the process of a core file. */
struct dump_signal {
    int number; /* or 0 */
    pid_t tid;
    int code; /* si_code */
    bool has_address;
    uint64_t address;      /* of the fault */
    pid_t sender;          /* or 0 */
    bool is_crash;         /* else it only asked for a core, and the waits decide the verdict */
    bool is_own;           /* the process sent it to itself */
    bool is_overflow;      /* the fault is in the thread's innermost frame on its stack */
    bool is_jump;          /* the fault is at the instruction to be run */
    size_t handler_frames; /* how many of the thread's frames are above a signal's; or 0 */
};

static inline bool dump_signal_is_fault(int number)
{
    return number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE;
}

enum dump_file_state {
    DUMP_FILE_SAME,
    DUMP_FILE_MISSING,
    DUMP_FILE_CHANGED,   /* only other builds were found */
    DUMP_FILE_UNCHECKED, /* the core lacks its header, so it is not used */
    DUMP_FILE_TRUSTED,   /* used with no build id: its headers match, or the user chose it */
};

/* A program or a library that a core mentions. */
struct dump_file {
    const char *path, *build_id; /* the latter is NULL if unknown */
    enum dump_file_state state;
    bool is_program;
    bool is_needed; /* it is the program, or a stack leads into it */
};

/* The core file that a dump is of, and what it lacks. */
struct dump_core {
    const char *path;          /* NULL for live processes */
    uint64_t size, whole_size; /* unpacked; they differ if it is cut short */
    const char *damage;        /* what zstd found wrong with it, or NULL */
    bool is_partly_read;       /* a limit on time or memory was reached */
    struct dump_file *files;   /* array */
};

/* The processes that were chosen by a selector, but are not in the dump. */
struct dump_left_out {
    size_t idle, denied;
    const char *denial;             /* why one of them may not be read */
    struct named_processes blocked; /* in D state: denied ones, and kernel threads */
};

struct dump {
    bool is_whole_machine;
    struct dump_left_out left_out;
    int64_t time;      /* nanoseconds since 1970 */
    int64_t watched;   /* for how long, or 0 */
    bool lacks_queued; /* the kernel does not count that time, so the watch has no such shares */
    struct dump_ended ended;
    struct dump_stall stall;
    struct dump_signal signal;
    struct dump_core core;
    enum verdict verdict;
    struct dump_cause *causes;      /* array, the most serious first */
    struct dump_process *processes; /* array, targets first */
    struct interner texts;
};

struct dump *dump_create(void);
void dump_destroy(struct dump *dump);
DECLARE_OWNED(dump);

/* A cleaned copy that lasts as long as the dump. */
PRINTF_LIKE(2) const char *dump_text(struct dump *dump, const char *format, ...);

void dump_process_clear(struct dump_process *process);
void dump_clear_causes(struct dump *dump);

/* Both give NULL if it is not in the dump. `process`, unless NULL, is set to the thread's. */
struct dump_process *dump_find_process(const struct dump *dump, pid_t pid);
struct dump_thread *dump_find_thread(const struct dump *dump, pid_t tid,
                                     struct dump_process **process);

/* The best lower bound on how long it has waited, counting the daemon's stall; 0 if unknown. */
int64_t dump_thread_waited(const struct dump *dump, const struct dump_thread *thread);

/* A holder with an heir may live on as that thread, unless the heir is stuck too. */
bool dump_holder_is_surely_gone(const struct dump_thread *waiter, const struct dump_holder *holder);

static inline bool dump_is_stuck(const struct dump *dump)
{
    return dump->verdict == VERDICT_DEADLOCK || dump->verdict == VERDICT_ABANDONED;
}

/* The words used in JSON. */
const char *verdict_name(enum verdict verdict);
const char *dump_state_name(enum dump_state state);
