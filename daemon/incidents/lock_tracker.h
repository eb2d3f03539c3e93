/* What one process's threads wait behind, followed from look to look without any dump: glibc's
 * locks and joins, file locks, and D state. Times are the sampler's (see sleeper.h). */
#pragma once

#include "sampler/sleeper.h"

/* One process's part of a look. */
struct sighting {
    const struct sleeper *threads; /* by tid */
    size_t count;
    int64_t now, before;     /* of this look and of the last */
    const uint64_t *retaken; /* array: see obstacles_find_retaken() */
};

/* Where the chain of holders from an obstacle ends. */
enum chain_end {
    END_UNKNOWN,
    END_ON_THIS_PATH,
    END_FREE,  /* at a thread that can move, or whose wait has no holder */
    END_AWAY,  /* at a wait that only a dump can follow */
    END_STUCK, /* in a cycle, or at a holder that is gone */
};

/* One unbroken hold of an obstacle, and what dumps have said of it. */
struct tenure {
    int64_t began;        /* names it */
    bool is_reported;     /* as a stall or worse, by itself or with another */
    bool is_explained;    /* as a deadlock or an abandoned lock, or as waiting behind one */
    pid_t holder, root;   /* whom its stall was blamed on */
    uint64_t file_holder; /* of a file lock, hashed; 0 before the first dump */
    int vain_dumps;
    int64_t retry_at;
};

struct obstacle {
    uint64_t key;          /* a futex's address, or else made from the wait */
    enum wait_kind kind;   /* WAIT_FUTEX if it turned out to be no held lock */
    struct sleeper waiter; /* the one that has waited longest */
    uint64_t front;        /* all that have waited as long, hashed */
    uint32_t owner;        /* as the lock has it */
    pid_t holder;          /* that thread, if it is known to be of this process */
    bool is_shared, is_orphaned;
    int64_t read_at;

    enum chain_end end;
    bool is_cause; /* of END_STUCK */
    int64_t since; /* it has not been let go, nor has `waiter` run, nor has its holder been idle */
    struct tenure hold;

    /* A holder that a dump found waiting for work, and the call in which it did. */
    pid_t idler;
    struct system_call idle_call;
};

/* Replaces the array, which is sorted by key, with what is seen now. */
void obstacles_update(struct obstacle **obstacles, const struct sighting *sighting);

/* NULL if there is none. */
struct obstacle *obstacles_find(struct obstacle *obstacles, uint64_t key);

/* The locks between processes at which a waiter has woken since `before`, only to wait again. They
 * were let go, though other waiters may not have stirred. The caller frees the array. */
uint64_t *obstacles_find_retaken(const struct sleepers *sleepers, int64_t before);

/* Whether it has stood for `limit`, and is yet to be reported. Never if `limit` is 0. */
bool obstacle_is_stall(const struct obstacle *obstacle, int64_t now, int64_t limit);
