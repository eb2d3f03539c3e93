#include "daemon/incidents/dump_trigger.h"

#include <sys/param.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/scope.h"
#include "inspect/waits/wait_peek.h"

/* Threads are read one by one, so a younger cycle may never have existed. */
#define YOUNGEST_CAUSE (100 * MILLISECOND)

#define LEAST_PATIENCE (250 * MILLISECOND)
#define MOST_PATIENCE (32 * SECOND)
#define FORGIVING_TIME (300 * SECOND)
#define FIRST_RECHECK (15 * SECOND)
#define LONGEST_PAUSE (600 * SECOND)

enum { MOST_CAUSES = 4096 };

void conclusions_clear(struct conclusions *conclusions)
{
    arrfree(conclusions->rulings);
    arrfree(conclusions->witnesses);
    arrfree(conclusions->causes);
}

struct suspect suspect_open(pid_t pid)
{
    return (struct suspect){.pid = pid, .patience = LEAST_PATIENCE, .recheck = FIRST_RECHECK};
}

void suspect_close(struct suspect *suspect)
{
    arrfree(suspect->obstacles);
    arrfree(suspect->witnesses);
    arrfree(suspect->causes);
}

/* One has gone, or has been for two looks in a new wait that can have a holder. */
static bool has_witness_changed(struct suspect *suspect)
{
    bool has_changed = false;
    array_each(witness, suspect->witnesses) {
        struct sleeper sleeper;
        if (!wait_peek_at_thread(witness->tid, &sleeper))
            return true;
        uint64_t wait = wait_peek_at_held_wait(&sleeper);
        has_changed |= wait && wait != witness->wait && wait == witness->last_wait;
        witness->last_wait = wait;
    }
    return has_changed;
}

/* The second case is for all that shows no sign: a thread that signals keep waking, say. */
static bool raises_doubt(const struct suspect *suspect, int64_t since, int64_t parked_since,
                         int64_t now)
{
    return (since > suspect->dumped_at - YOUNGEST_CAUSE && now - since >= suspect->patience) ||
           now - MAX(parked_since, suspect->dumped_at) >= suspect->recheck;
}

void suspect_look(struct suspect *suspect, const struct sighting *sighting)
{
    int64_t now = sighting->now;
    obstacles_update(&suspect->obstacles, sighting);
    if (now / FORGIVING_TIME != sighting->before / FORGIVING_TIME) {
        suspect->patience = MAX(suspect->patience / 2, LEAST_PATIENCE);
        suspect->vain_stalls /= 2;
    }

    bool leads_away = false, has_doubt = false;
    for (size_t i = 0; i < sighting->count; i++) {
        const struct sleeper *sleeper = &sighting->threads[i];
        if (!wait_peek_leads_away(sleeper))
            continue;
        leads_away = true;
        has_doubt |= raises_doubt(suspect, sleeper->still_since, sleeper->parked_since, now);
    }
    array_each(obstacle, suspect->obstacles) {
        if (obstacle->end != END_AWAY)
            continue;
        leads_away = true;
        int64_t since = MAX(obstacle->hold.began - LEAST_PATIENCE, obstacle->waiter.parked_since);
        has_doubt |= raises_doubt(suspect, since, obstacle->waiter.parked_since, now);
    }
    if (!leads_away)
        arrfree(suspect->witnesses);
    suspect->has_doubt = now - suspect->dumped_at >= suspect->patience &&
                         (has_doubt || has_witness_changed(suspect));
}

static int64_t pause_after(int tries)
{
    enum { MOST_DOUBLINGS = 12 };
    return tries ? MIN((SECOND / 4) << MIN(tries, MOST_DOUBLINGS), LONGEST_PAUSE) : 0;
}

/* Waits in a queue for a file lock, or behind an idle leader, are ever new, and only a dump tells
 * them from a stall. */
static bool has_cried_wolf(const struct suspect *suspect, const struct obstacle *obstacle,
                           int64_t now)
{
    return (obstacle->kind == WAIT_FILE_LOCK || obstacle->key == suspect->idle_key) &&
           suspect->vain_stalls > 1 &&
           now - suspect->dumped_at < MIN(pause_after(suspect->vain_stalls), MOST_PATIENCE);
}

enum suspicion suspect_suspicion(const struct suspect *suspect, int64_t now, int64_t stall)
{
    if (now - suspect->dumped_at < pause_after(suspect->failures))
        return SUSPICION_NONE;
    if (suspect->has_more_causes)
        return SUSPICION_STUCK;
    enum suspicion suspicion = suspect->has_doubt ? SUSPICION_DOUBT : SUSPICION_NONE;
    array_each(obstacle, suspect->obstacles) {
        if (now < obstacle->hold.retry_at)
            continue;
        if (obstacle->is_cause && !obstacle->hold.is_explained &&
            now - obstacle->waiter.parked_since >= YOUNGEST_CAUSE)
            return SUSPICION_STUCK;
        if (obstacle_is_stall(obstacle, now, stall) && !has_cried_wolf(suspect, obstacle, now))
            suspicion = SUSPICION_STALL;
    }
    return suspicion;
}

void suspect_note_dump(struct suspect *suspect, enum suspicion reason, int64_t now)
{
    if (reason == SUSPICION_DOUBT) {
        bool is_recheck = now - suspect->dumped_at >= suspect->recheck;
        if (is_recheck)
            suspect->recheck = MIN(2 * suspect->recheck, LONGEST_PAUSE);
        suspect->patience = MIN(2 * suspect->patience, MOST_PATIENCE);
    }
    suspect->vain_stalls += reason == SUSPICION_STALL; /* until it shows otherwise */
    suspect->dumped_at = now;
    suspect->has_doubt = false;
    arrfree(suspect->witnesses);
}

bool suspect_knows_cause(const struct suspect *suspect, uint64_t cause)
{
    array_each(known, suspect->causes)
        if (*known == cause)
            return true;
    return false;
}

static void apply(struct suspect *suspect, const struct ruling *ruling)
{
    struct obstacle *obstacle = obstacles_find(suspect->obstacles, ruling->key);
    if (ruling->idler)
        suspect->idle_key = ruling->key;
    if (!obstacle)
        return;
    if (ruling->idler) {
        obstacle->idler = ruling->idler;
        obstacle->idle_call = ruling->idle_call;
    }
    if (obstacle->hold.began != ruling->hold.began)
        return;
    bool was_vain = ruling->hold.vain_dumps > obstacle->hold.vain_dumps;
    obstacle->hold = ruling->hold;
    if (was_vain)
        obstacle->hold.retry_at = suspect->dumped_at + pause_after(ruling->hold.vain_dumps);
    if (ruling->restarts)
        obstacle->since = MAX(obstacle->since, suspect->dumped_at);
}

void suspect_conclude(struct suspect *suspect, struct conclusions *conclusions)
{
    suspect->failures = conclusions ? 0 : suspect->failures + 1;
    if (!conclusions)
        return;
    if (conclusions->has_news)
        suspect->vain_stalls = 0;
    array_each(ruling, conclusions->rulings)
        apply(suspect, ruling);
    array_each(cause, conclusions->causes) {
        if (suspect_knows_cause(suspect, *cause))
            continue;
        if (arrlenu(suspect->causes) == MOST_CAUSES)
            arrdel(suspect->causes, 0);
        arrput(suspect->causes, *cause);
    }
    suspect->has_more_causes = conclusions->has_more && arrlenu(suspect->causes) < MOST_CAUSES;
    arrfree(suspect->witnesses);
    suspect->witnesses = TAKE(conclusions->witnesses);
}
