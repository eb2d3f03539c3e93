/* Decides which process to dump next. Two things limit dumps: a CPU budget for all of them, and a
 * back-off while a process's dumps keep finding nothing. Times are the sampler's. */
#pragma once

#include "daemon/incidents/backoff.h"
#include "daemon/incidents/lock_tracker.h"

/* The most urgent last. */
enum dump_reason {
    REASON_NONE,
    REASON_UNKNOWN_HOLDER, /* only a dump can find a wait's holder; idle workers wait so too */
    REASON_STALL,
    REASON_STUCK, /* the locks' own memory shows a cycle, or a holder that is gone */
    REASON_COUNT
};

/* How much a wait with an unknown holder suggests trouble. Idle processes read pipes, wait for
 * children and wait on futexes, and a machine has hundreds that have always done so. */
enum suspicion {
    SUSPICION_OLD_WAIT,
    SUSPICION_NEW_WAIT,
    SUSPICION_HELD_UP, /* it wants a lock or room to write */
};

/* A thread of another process that the last dump's waits led to. Its next wait may close a cycle.
 * Both waits are from wait_peek_fingerprint(). */
struct watched_thread {
    pid_t tid;
    uint64_t dumped_wait, last_wait;
};

/* What is known of one sampled process. Zeroed, but for `pid`, at first. */
struct monitored_process {
    pid_t pid;
    struct tracked_lock *locks;     /* array, by key */
    struct watched_thread *watched; /* array */
    uint64_t *reported;             /* array: hashes of its deadlocks and abandoned locks */
    bool has_unreported;            /* the last dump showed more of those */
    bool has_unknown_holder;        /* a wait of that sort is due for a dump */
    enum suspicion suspicion;       /* the most of those */
    uint64_t idle_key;              /* the last lock with an idle holder, even if not in `locks` */
    int64_t checked_at, dumped_at;
    int64_t first_checked_at; /* 0 if it was not there at the start */
    int64_t failure_pause;    /* 0 unless the last dump failed */
    struct backoff backoffs[REASON_COUNT];
};

void dump_trigger_clear(struct monitored_process *process);

/* Takes over `locks`, from lock_scan_process(). */
void dump_trigger_update(struct monitored_process *process, struct tracked_lock *locks,
                         const struct process_sleepers *sleepers);

struct dump_request {
    struct monitored_process *process; /* NULL if no dump is due */
    enum dump_reason reason;
    int64_t stall;
};

struct dump_budget {
    int64_t spent;     /* the CPU time of dumps not yet earned back; the caller sets it */
    bool is_exhausted; /* the overdraft was used up, and has not been paid back */
    bool was_stall;    /* the last dump for a reason other than REASON_STUCK was for a stall */
};

/* Picks a dump that the budget allows, and notes it as begun. `processes` is an array, and `stall`
 * the age of a stall or 0. */
struct dump_request dump_trigger_next(struct monitored_process *processes, int64_t stall,
                                      struct dump_budget *budget);

void dump_trigger_note_failure(struct monitored_process *process);
