#include "sampler/sample_weights.h"

#include <math.h>
#include <sys/param.h>

#include "base/duration.h"
#include "base/random.h"

/* A thread that has woken once may well wake again: it is watched closely for this long. */
#define WATCHED_TIME (3 * SECOND)

static struct credit sum(struct credit first, struct credit second)
{
    return (struct credit){first.ticks + second.ticks, first.periods + second.periods};
}

static struct credit times(struct credit credit, int64_t factor)
{
    return (struct credit){credit.ticks * factor, credit.periods * factor};
}

struct account account_open(const struct books *books, pid_t pid, pid_t tid)
{
    return (struct account){
        .pid = pid,
        .tid = tid,
        .walk_end = WALK_NOT_RECORDED,
        .covered = sum(books->clock, times(books->tick, -1)),
        .idle_since = books->clock.ticks,
    };
}

void account_glanced(struct account *account, const struct books *books)
{
    account->glanced = sum(books->clock, times(books->tick, -1));
}

static void count(const struct account *account, struct books *books, enum thread_state state,
                  struct credit credit)
{
    struct labels labels = {
        .pid = account->pid,
        .tid = account->tid,
        .thread = profile_add_string(books->tally->counts, account->name),
        .state = state,
        .walk_end = account->walk_end ? account->walk_end : WALK_NOT_CAPTURED,
    };
    if (state == STATE_WAITING)
        labels.wait = account->wait ? account->wait : WAIT_UNKNOWN;
    tally_count(books->tally, account->stack, labels, MAX(credit.ticks, 0), credit.periods);
}

void account_pay(struct account *account, struct books *books, enum thread_state state)
{
    struct credit *owed = state == STATE_RUNNING ? &account->owed_running : &account->owed_waiting;
    if (owed->periods > 0)
        count(account, books, state, *owed);
    *owed = (struct credit){0};
}

void account_catch_up(struct account *account, struct books *books, struct credit clock)
{
    struct credit due = sum(clock, times(account->covered, -1));
    if (due.periods <= 0)
        return;
    count(account, books, STATE_WAITING, due);
    account->covered = clock;
}

void account_visited(struct account *account, const struct account *before, struct books *books,
                     struct look look)
{
    if (look.result == LOOK_UNCHANGED && look.state == STATE_WAITING) {
        account_catch_up(account, books, books->clock);
        return;
    }
    struct credit share = times(books->tick, account->stride);
    struct account asleep = *before;
    if (account_is_new(account)) {
        if (look.state == STATE_RUNNING)
            account_catch_up(&asleep, books, account->glanced);
        account->covered = asleep.covered;
        share = sum(books->clock, times(account->covered, -1));
    } else if (account->stride > 1) {
        account_catch_up(&asleep, books, sum(books->clock, times(share, -1)));
        account->covered = asleep.covered;
    }
    if (look.result == LOOK_GONE)
        return;
    account->covered = sum(account->covered, share);
    struct credit *owed =
        look.state == STATE_RUNNING ? &account->owed_running : &account->owed_waiting;
    *owed = sum(*owed, share);
    account->has_woken = before->walk_end != WALK_NOT_RECORDED || look.state == STATE_RUNNING;
    account->idle_since = books->clock.ticks;
}

int64_t account_plan_visit(struct account *account, struct books *books, int64_t longest_stride)
{
    int64_t idle = books->clock.ticks - account->idle_since;
    if (account->has_woken)
        idle = MAX(idle - WATCHED_TIME / (books->tally->counts->period * books->tick.periods),
                   MIN(idle, books->watched_stride));
    account->stride = MAX(1, MIN(idle, longest_stride));
    if (account->stride == 1)
        return books->clock.ticks + 1;
    /* Geometric, so that every tick has the same chance whatever came before. */
    double gap = log1p(-random_fraction(&books->random)) / log1p(-1.0 / (double)account->stride);
    return books->clock.ticks + 1 + (int64_t)gap;
}

void account_expect_visit(struct account *account, struct books *books)
{
    if (account_is_new(account))
        return;
    account_catch_up(account, books, books->clock);
    account->stride = 1;
}
