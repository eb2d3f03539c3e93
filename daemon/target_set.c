#include "daemon/target_set.h"

#include <string.h>

#include "base/array.h"
#include "daemon/process_scanner.h"
#include "daemon/rate_limit.h"
#include "target/live/lookup.h"

/* A process that was refused is tried again, silently, at one search in this many. */
enum { RETRY_SEARCHES = 10 };

/* A dump may be ready only after a watchdog has killed its process. */
enum { REMEMBERED_DEPARTURES = 256 };

struct target {
    char *name;
    pid_t *given;   /* array: by PID, and sampled whatever they are called now */
    pid_t *sampled; /* array, sorted, descendants too */
    struct ration changes, troubles;
};

struct roster {
    struct target *targets; /* array */
    struct census census;   /* has the names of those that are followed */
    bool follows_names, with_children;
    struct census_match *matched; /* array, by PID: the matches that were last applied */
    pid_t *refused;               /* array, sorted */
    const struct warner *log, *warner;
    unsigned long rounds;
    struct census_match departed[REMEMBERED_DEPARTURES]; /* a ring */
    size_t departures;
};

/* For sorted arrays of PIDs, or of structs that start with one. */
#define FIND(array, pid)                                                                          \
    ((__typeof__(array))((array) ? bsearch(&(pid_t){pid}, array, arrlenu(array), sizeof *(array), \
                                           proc_compare_ids)                                      \
                                 : NULL))

static size_t add_target(struct roster *roster, const char *name)
{
    for (size_t i = 0; i < arrlenu(roster->targets); i++)
        if (strcmp(roster->targets[i].name, name) == 0)
            return i;
    arrput(roster->targets, (struct target){.name = memory_copy_text(name)});
    arrput(roster->census.names, NULL);
    return arrlenu(roster->targets) - 1;
}

static bool add_pid(struct roster *roster, const char *word, struct error *error)
{
    SCOPED(array_free) pid_t *pids = lookup_target(word, true, error);
    struct proc_stat stat;
    if (!pids)
        return false;
    if (!proc_peek_stat(*pids, &stat))
        return error_set(error, "process %d has exited", *pids);
    const char *name = *stat.name ? stat.name : word;
    array_each(followed, roster->census.names)
        if (*followed && lookup_is_called(*pids, *followed))
            name = *followed;
    size_t target = add_target(roster, name);
    arrput(roster->targets[target].given, *pids);
    array_sort(roster->targets[target].given, proc_compare_ids);
    return true;
}

struct roster *roster_create(const char **words, const uid_t *users, bool with_children,
                             const struct warner *log, const struct warner *warner,
                             struct error *error)
{
    OWNED(roster) *roster = NEW(struct roster);
    *roster = (struct roster){
        .census.users = users, .with_children = with_children, .log = log, .warner = warner};
    array_each(word, words) {
        if (lookup_is_pid(*word))
            continue;
        size_t target = add_target(roster, *word);
        roster->census.names[target] = roster->targets[target].name;
        roster->follows_names = true;
    }
    array_each(word, words)
        if (lookup_is_pid(*word) && !add_pid(roster, *word, error))
            return NULL;
    return TAKE(roster);
}

void roster_destroy(struct roster *roster)
{
    array_each(target, roster->targets) {
        free(target->name);
        arrfree(target->given);
        arrfree(target->sampled);
    }
    arrfree(roster->targets);
    arrfree(roster->census.names);
    census_clear(&roster->census);
    arrfree(roster->matched);
    arrfree(roster->refused);
    free(roster);
}

size_t roster_size(const struct roster *roster)
{
    return arrlenu(roster->targets);
}

const char *roster_name(const struct roster *roster, size_t target)
{
    return roster->targets[target].name;
}

bool roster_add_pids(struct roster *roster, struct sampler *sampler, struct error *error)
{
    for (size_t i = 0; i < arrlenu(roster->targets); i++)
        array_each(pid, roster->targets[i].given)
            if (!sampler_add_to_group(sampler, i, *pid, roster->warner, error))
                return false;
    return true;
}

void roster_search(struct roster *roster)
{
    if (roster->follows_names)
        census_count(&roster->census);
}

/* Who is sampled for each target now: an array of sorted arrays. */
static pid_t **list_groups(const struct roster *roster, const struct sampler *sampler)
{
    pid_t **groups = NULL;
    for (size_t i = 0; i < arrlenu(roster->targets); i++)
        arrput(groups, sampler_group(sampler, i));
    return groups;
}

static void groups_free(pid_t ***groups)
{
    array_each(group, *groups)
        arrfree(*group);
    arrfree(*groups);
}

/* -1 if it is in none. */
static ptrdiff_t group_of(pid_t **groups, pid_t pid)
{
    array_each(group, groups)
        if (FIND(*group, pid))
            return group - groups;
    return -1;
}

/* A PID that has gone may come round again. */
static void forget_ended_pids(struct target *target, pid_t *sampled)
{
    for (size_t i = arrlenu(target->given); i-- > 0;)
        if (!FIND(sampled, target->given[i]))
            arrdel(target->given, i);
}

static bool is_given(const struct roster *roster, pid_t pid)
{
    array_each(target, roster->targets)
        if (FIND(target->given, pid))
            return true;
    return false;
}

/* One that has taken another name stays only as somebody's descendant. */
static void drop_renamed(struct roster *roster, struct sampler *sampler, pid_t **groups)
{
    array_each(old, roster->matched) {
        if (FIND(roster->census.matches, old->pid) || is_given(roster, old->pid) ||
            !FIND(groups[old->name], old->pid))
            continue;
        struct proc_stat stat;
        bool is_alive = proc_peek_stat(old->pid, &stat);
        ptrdiff_t heir = is_alive && roster->with_children ? group_of(groups, stat.parent) : -1;
        if (heir == (ptrdiff_t)old->name)
            continue;
        sampler_remove(sampler, old->pid);
        struct error ignored;
        if (heir >= 0)
            sampler_add_to_group(sampler, (size_t)heir, old->pid, NULL, &ignored);
    }
}

struct complaint {
    struct target *target;
    const struct warner *warner;
};

static void complain(void *context, const char *message)
{
    const struct complaint *complaint = context;
    ration_say(&complaint->target->troubles, complaint->warner, "%s: %s", complaint->target->name,
               message);
}

static bool is_leaving(pid_t pid)
{
    struct proc_stat stat;
    return !proc_peek_stat(pid, &stat) || (stat.is_exiting && stat.threads <= 1);
}

/* False if it is there but cannot be sampled. */
static bool admit(struct roster *roster, struct sampler *sampler, struct census_match match)
{
    bool was_refused = FIND(roster->refused, match.pid);
    if (was_refused && roster->rounds % RETRY_SEARCHES)
        return false;
    struct complaint complaint = {&roster->targets[match.name], roster->warner};
    struct error error;
    if (sampler_add_to_group(sampler, match.name, match.pid, &(struct warner){complain, &complaint},
                             &error) ||
        is_leaving(match.pid))
        return true;
    if (!was_refused)
        complain(&complaint, error.message);
    return false;
}

/* A process's own name counts for more than its ancestry. */
static void add_matches(struct roster *roster, struct sampler *sampler, pid_t **groups)
{
    pid_t *refused = NULL;
    array_clear(roster->matched);
    array_each(match, roster->census.matches) {
        arrput(roster->matched, *match);
        if (FIND(groups[match->name], match->pid) || is_given(roster, match->pid))
            continue;
        sampler_remove(sampler, match->pid);
        if (!admit(roster, sampler, *match))
            arrput(refused, match->pid);
    }
    arrfree(roster->refused);
    roster->refused = refused;
}

static bool is_refused(const struct roster *roster, size_t target)
{
    array_each(match, roster->matched)
        if (match->name == target && FIND(roster->refused, match->pid))
            return true;
    return false;
}

/* Workers come and go unremarked: only a target's start, restart and end are news. */
static void log_change(struct roster *roster, size_t index, pid_t *now)
{
    struct target *target = &roster->targets[index];
    array_each(pid, now)
        if (FIND(target->sampled, *pid))
            return;
    size_t count = arrlenu(now);
    bool is_followed = roster->census.names[index];
    if (count == 1)
        ration_say(&target->changes, roster->log, "%s: sampling process %d", target->name, *now);
    else if (count > 1)
        ration_say(&target->changes, roster->log, "%s: sampling process %d and %zu more",
                   target->name, *now, count - 1);
    else if (target->sampled)
        ration_say(&target->changes, roster->log, "%s: ended%s", target->name,
                   is_followed ? "; waiting for it to start again" : "");
    else if (!roster->rounds && !is_refused(roster, index))
        warner_say(roster->log, "%s: no process%s has this name; waiting for one", target->name,
                   roster->census.users ? " of the given users" : "");
}

static void note_departures(struct roster *roster, size_t target, pid_t *now)
{
    array_each(pid, roster->targets[target].sampled)
        if (!FIND(now, *pid))
            roster->departed[roster->departures++ % REMEMBERED_DEPARTURES] =
                (struct census_match){*pid, target};
}

void roster_apply(struct roster *roster, struct sampler *sampler)
{
    SCOPED(groups_free) pid_t **groups = list_groups(roster, sampler);
    for (size_t i = 0; i < arrlenu(groups); i++)
        forget_ended_pids(&roster->targets[i], groups[i]);
    drop_renamed(roster, sampler, groups);
    add_matches(roster, sampler, groups);
    for (size_t i = 0; i < arrlenu(roster->targets); i++) {
        pid_t *now = sampler_group(sampler, i);
        log_change(roster, i, now);
        note_departures(roster, i, now);
        arrfree(roster->targets[i].sampled);
        roster->targets[i].sampled = now;
    }
    roster->rounds++;
}

const char *roster_name_of(const struct roster *roster, pid_t pid)
{
    array_each(target, roster->targets)
        if (FIND(target->sampled, pid))
            return target->name;
    for (size_t back = 1; back <= REMEMBERED_DEPARTURES && back <= roster->departures; back++) {
        struct census_match last =
            roster->departed[(roster->departures - back) % REMEMBERED_DEPARTURES];
        if (last.pid == pid)
            return roster->targets[last.name].name;
    }
    return NULL;
}

bool roster_is_over(const struct roster *roster)
{
    array_each(target, roster->targets)
        if (target->sampled)
            return false;
    return !roster->follows_names;
}
