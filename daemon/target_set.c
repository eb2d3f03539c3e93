#include "daemon/target_set.h"

#include <signal.h>
#include <string.h>

#include "base/array.h"
#include "daemon/log_rate_limit.h"
#include "daemon/process_scanner.h"
#include "report/fatal_signal_text.h"
#include "sampler/admission.h"
#include "target/live/lookup.h"

/* A process that was refused is tried again, silently, at one search in this many. */
enum { RETRY_SEARCHES = 10 };

/* A dump may be ready only after a watchdog has killed its process. */
enum { REMEMBERED_EXITS = 256 };

struct target {
    char *name;
    pid_t *given;               /* array: by PID, and sampled whatever they are called now */
    pid_t *sampled;             /* array, sorted, descendants too */
    struct admission admission; /* of one search's matches */
    bool has_run, has_restarted;
    struct log_rate_limit changes, warnings, crashes, kills;
};

struct target_set {
    struct target *targets;         /* array */
    struct process_scanner scanner; /* has the names of those that are followed */
    bool follows_names, with_children;
    struct process_match *matched; /* array, by PID: the matches that were last applied */
    pid_t *refused;                /* array, sorted */
    const struct warner *log, *warner;
    unsigned long rounds;
    struct process_match exited[REMEMBERED_EXITS]; /* a ring */
    size_t exit_count;
};

/* For sorted arrays of PIDs, or of structs that start with one. */
#define FIND(array, pid) array_find(array, &(pid_t){pid}, proc_compare_ids)

static size_t add_target(struct target_set *set, const char *name)
{
    for (size_t i = 0; i < arrlenu(set->targets); i++)
        if (strcmp(set->targets[i].name, name) == 0)
            return i;
    arrput(set->targets, (struct target){.name = memory_copy_text(name)});
    arrput(set->scanner.names, NULL);
    return arrlenu(set->targets) - 1;
}

static bool add_pid(struct target_set *set, const char *word, struct error *error)
{
    SCOPED(array_free) pid_t *pids = lookup_target(word, true, error);
    struct proc_stat stat;
    if (!pids)
        return false;
    if (!proc_peek_stat(*pids, &stat))
        return error_set(error, "process %d has exited", *pids);
    const char *name = *stat.name ? stat.name : word;
    array_each(followed, set->scanner.names)
        if (*followed && lookup_is_called(*pids, *followed))
            name = *followed;
    size_t target = add_target(set, name);
    arrput(set->targets[target].given, *pids);
    array_sort(set->targets[target].given, proc_compare_ids);
    return true;
}

struct target_set *target_set_create(const char **words, const uid_t *users, bool with_children,
                                     const struct warner *log, const struct warner *warner,
                                     struct error *error)
{
    OWNED(target_set) *set = NEW(struct target_set);
    *set = (struct target_set){
        .scanner.users = users, .with_children = with_children, .log = log, .warner = warner};
    array_each(word, words) {
        if (lookup_is_pid(*word))
            continue;
        size_t target = add_target(set, *word);
        set->scanner.names[target] = set->targets[target].name;
        set->follows_names = true;
    }
    array_each(word, words)
        if (lookup_is_pid(*word) && !add_pid(set, *word, error))
            return NULL;
    return TAKE(set);
}

void target_set_destroy(struct target_set *set)
{
    array_each(target, set->targets) {
        free(target->name);
        arrfree(target->given);
        arrfree(target->sampled);
    }
    arrfree(set->targets);
    arrfree(set->scanner.names);
    process_scanner_clear(&set->scanner);
    arrfree(set->matched);
    arrfree(set->refused);
    free(set);
}

size_t target_set_size(const struct target_set *set)
{
    return arrlenu(set->targets);
}

const char *target_set_name(const struct target_set *set, size_t target)
{
    return set->targets[target].name;
}

bool target_set_add_pids(struct target_set *set, struct sampler *sampler, struct error *error)
{
    for (size_t i = 0; i < arrlenu(set->targets); i++)
        array_each(pid, set->targets[i].given)
            if (!sampler_add_to_group(sampler, i, *pid, set->warner, error))
                return false;
    return true;
}

void target_set_search(struct target_set *set)
{
    if (set->follows_names)
        process_scanner_scan(&set->scanner);
}

/* Which processes are sampled for each target now: an array of sorted arrays. */
static pid_t **list_groups(const struct target_set *set, const struct sampler *sampler)
{
    pid_t **groups = NULL;
    for (size_t i = 0; i < arrlenu(set->targets); i++)
        arrput(groups, sampler_group(sampler, i));
    return groups;
}

/* -1 if it is in none. */
static ptrdiff_t group_of(pid_t **groups, pid_t pid)
{
    array_each(group, groups)
        if (FIND(*group, pid))
            return group - groups;
    return -1;
}

/* The kernel may reuse the PID of a process that has exited. */
static void forget_ended_pids(struct target *target, pid_t *sampled)
{
    for (size_t i = arrlenu(target->given); i-- > 0;)
        if (!FIND(sampled, target->given[i]))
            arrdel(target->given, i);
}

static bool is_given(const struct target_set *set, pid_t pid)
{
    array_each(target, set->targets)
        if (FIND(target->given, pid))
            return true;
    return false;
}

/* A process that has changed its name stays only as a descendant of a sampled one. */
static void drop_renamed(struct target_set *set, struct sampler *sampler, pid_t **groups)
{
    array_each(old, set->matched) {
        if (FIND(set->scanner.matches, old->pid) || is_given(set, old->pid) ||
            !FIND(groups[old->name], old->pid))
            continue;
        struct proc_stat stat;
        bool is_alive = proc_peek_stat(old->pid, &stat);
        ptrdiff_t parent_target =
            is_alive && set->with_children ? group_of(groups, stat.parent) : -1;
        if (parent_target == (ptrdiff_t)old->name)
            continue;
        sampler_remove(sampler, old->pid);
        struct error ignored;
        if (parent_target >= 0)
            sampler_add_to_group(sampler, (size_t)parent_target, old->pid, NULL, &ignored);
    }
}

struct target_warner {
    struct target *target;
    const struct warner *warner;
};

static void warn_about_target(void *context, const char *message)
{
    const struct target_warner *target_warner = context;
    log_rate_limit_say(&target_warner->target->warnings, target_warner->warner, "%s: %s",
                       target_warner->target->name, message);
}

static bool is_exiting(pid_t pid)
{
    struct proc_stat stat;
    return !proc_peek_stat(pid, &stat) || (stat.is_exiting && stat.threads <= 1);
}

/* False if it is there but cannot be sampled. */
static bool start_sampling(struct target_set *set, struct sampler *sampler,
                           struct process_match match)
{
    bool was_refused = FIND(set->refused, match.pid);
    if (was_refused && set->rounds % RETRY_SEARCHES)
        return false;
    struct admission *admission = &set->targets[match.name].admission;
    struct error error;
    if (admission_add(admission, sampler, match.name, match.pid, &error) || is_exiting(match.pid))
        return true;
    if (!was_refused)
        admission_leave_out(admission, match.pid, &error);
    return false;
}

/* A process's own name counts for more than its ancestry. */
static void add_matches(struct target_set *set, struct sampler *sampler, pid_t **groups)
{
    pid_t *refused = NULL;
    array_clear(set->matched);
    array_each(match, set->scanner.matches) {
        arrput(set->matched, *match);
        if (FIND(groups[match->name], match->pid) || is_given(set, match->pid))
            continue;
        sampler_remove(sampler, match->pid);
        if (!start_sampling(set, sampler, *match))
            arrput(refused, match->pid);
    }
    arrfree(set->refused);
    set->refused = refused;
    array_each(target, set->targets) {
        struct target_warner target_warner = {target, set->warner};
        admission_finish(&target->admission, &(struct warner){warn_about_target, &target_warner});
    }
}

static bool is_refused(const struct target_set *set, size_t target)
{
    array_each(match, set->matched)
        if (match->name == target && FIND(set->refused, match->pid))
            return true;
    return false;
}

static bool has_survivor(const struct target *target, pid_t *now)
{
    array_each(pid, now)
        if (FIND(target->sampled, *pid))
            return true;
    return false;
}

/* Only a target's start, restart and end are logged, not each worker that comes or goes. */
static void log_change(struct target_set *set, size_t index, pid_t *now)
{
    struct target *target = &set->targets[index];
    if (has_survivor(target, now))
        return;
    size_t count = arrlenu(now);
    bool is_followed = set->scanner.names[index];
    if (count == 1)
        log_rate_limit_say(&target->changes, set->log, "%s: sampling process %d", target->name,
                           *now);
    else if (count > 1)
        log_rate_limit_say(&target->changes, set->log, "%s: sampling process %d and %zu more",
                           target->name, *now, count - 1);
    else if (target->sampled)
        log_rate_limit_say(&target->changes, set->log, "%s: ended%s", target->name,
                           is_followed ? "; waiting for it to start again" : "");
    else if (!set->rounds && !is_refused(set, index))
        warner_say(set->log, "%s: no process%s has this name; waiting for one", target->name,
                   set->scanner.users ? " of the given users" : "");
}

static void note_restart(struct target *target, pid_t *now)
{
    target->has_restarted |= target->has_run && arrlenu(now) && !has_survivor(target, now);
    target->has_run |= arrlenu(now) > 0;
}

bool target_set_take_restart(struct target_set *set, size_t target)
{
    bool has_restarted = set->targets[target].has_restarted;
    set->targets[target].has_restarted = false;
    return has_restarted;
}

static void note_exits(struct target_set *set, size_t target, pid_t *now)
{
    array_each(pid, set->targets[target].sampled)
        if (!FIND(now, *pid))
            set->exited[set->exit_count++ % REMEMBERED_EXITS] =
                (struct process_match){*pid, target};
}

/* Signals that nobody sends in the ordinary course of things. SIGKILL may be for lack of memory. */
static bool is_crash(struct fatal_signal signal)
{
    static const int numbers[] = {SIGSEGV, SIGBUS,  SIGILL, SIGFPE,
                                  SIGABRT, SIGTRAP, SIGSYS, SIGKILL};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (signal.number == numbers[i])
            return true;
    return signal.has_core;
}

/* Workers are often ended by SIGTERM or SIGPIPE, so that is logged only of a process that was given
 * by PID or was its target's last, and never at the cost of a crash. */
static void log_killed(struct target_set *set, struct sampler *sampler)
{
    SCOPED(array_free) struct killed_process *all = sampler_take_killed(sampler);
    array_each(killed, all) {
        struct target *target = &set->targets[killed->group];
        pid_t pid = killed->signal.pid;
        SCOPED(array_free) pid_t *now = sampler_group(sampler, killed->group);
        bool is_target =
            FIND(target->given, pid) || (FIND(target->sampled, pid) && !has_survivor(target, now));
        if (!is_target && !is_crash(killed->signal))
            continue;
        SCOPED(pointer_free) char *text = fatal_signal_text(killed->signal);
        log_rate_limit_say(is_crash(killed->signal) ? &target->crashes : &target->kills, set->log,
                           "%s: %s", target->name, text);
    }
}

void target_set_apply(struct target_set *set, struct sampler *sampler)
{
    SCOPED(array_free_arrays) pid_t **groups = list_groups(set, sampler);
    drop_renamed(set, sampler, groups);
    log_killed(set, sampler);
    for (size_t i = 0; i < arrlenu(groups); i++)
        forget_ended_pids(&set->targets[i], groups[i]);
    add_matches(set, sampler, groups);
    for (size_t i = 0; i < arrlenu(set->targets); i++) {
        pid_t *now = sampler_group(sampler, i);
        log_change(set, i, now);
        note_restart(&set->targets[i], now);
        note_exits(set, i, now);
        arrfree(set->targets[i].sampled);
        set->targets[i].sampled = now;
    }
    set->rounds++;
}

const char *target_set_name_of(const struct target_set *set, pid_t pid)
{
    array_each(target, set->targets)
        if (FIND(target->sampled, pid))
            return target->name;
    for (size_t back = 1; back <= REMEMBERED_EXITS && back <= set->exit_count; back++) {
        struct process_match last = set->exited[(set->exit_count - back) % REMEMBERED_EXITS];
        if (last.pid == pid)
            return set->targets[last.name].name;
    }
    return NULL;
}

bool target_set_is_over(const struct target_set *set)
{
    array_each(target, set->targets)
        if (target->sampled)
            return false;
    return !set->follows_names;
}
