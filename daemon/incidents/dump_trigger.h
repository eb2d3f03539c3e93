/* What the flight recorder knows of one sampled process, and whether that calls for a dump. */
#pragma once

#include "daemon/incidents/lock_tracker.h"

/* The gravest last. */
enum suspicion {
    SUSPICION_NONE,
    SUSPICION_DOUBT, /* a wait leads where only a dump can follow, as those of idle workers do */
    SUSPICION_STALL,
    SUSPICION_STUCK, /* the locks' own memory shows a cycle, or a holder that is gone */
    SUSPICION_COUNT
};

/* A thread of another process that the last dump's waits led to. */
struct witness {
    pid_t tid;
    uint64_t wait;      /* then: see wait_peek_at_held_wait() */
    uint64_t last_wait; /* at the last look */
};

/* What a dump said of one obstacle. */
struct ruling {
    uint64_t key;
    struct tenure hold;
    bool restarts; /* its age counts from the dump */
    pid_t idler;
    struct system_call idle_call;
};

/* What a dump said of a suspect. */
struct conclusions {
    struct ruling *rulings;    /* array */
    struct witness *witnesses; /* array */
    uint64_t *causes;          /* array: its deadlocks and abandoned locks that are now reported */
    bool has_more;             /* and there are others */
    bool has_news;             /* it showed an incident */
};

void conclusions_clear(struct conclusions *conclusions);

struct suspect {
    pid_t pid;
    struct obstacle *obstacles; /* array */
    struct witness *witnesses;  /* array */
    uint64_t *causes;           /* array: those that have been reported, the latest last */
    bool has_more_causes;

    bool has_doubt;
    int64_t dumped_at; /* or 0 */
    int64_t patience;  /* the age at which a wait raises a doubt, and the time between two */
    int64_t recheck;   /* the time between dumps while old waits lead away */
    int vain_stalls;   /* dumps in a row that were for a stall and showed none */
    uint64_t idle_key; /* the last obstacle whose holder was idle */
    int failures;      /* of dumps, in a row */
};

struct suspect suspect_open(pid_t pid);
void suspect_close(struct suspect *suspect);

void suspect_look(struct suspect *suspect, const struct sighting *sighting);
enum suspicion suspect_suspicion(const struct suspect *suspect, int64_t now, int64_t stall);

/* Call the first when a dump starts, and the second when it is over: with NULL if it failed. */
void suspect_note_dump(struct suspect *suspect, enum suspicion reason, int64_t now);
void suspect_conclude(struct suspect *suspect, struct conclusions *conclusions);

bool suspect_knows_cause(const struct suspect *suspect, uint64_t cause);
