#include "daemon/target_set.h"

#include <signal.h>
#include <string.h>

#include "base/array.h"
#include "daemon/log_rate_limit.h"
#include "report/fatal_signal_text.h"
#include "sampler/follower.h"
#include "target/live/lookup.h"

/* A dump may be ready only after a watchdog has killed its process. */
enum { REMEMBERED_EXITS = 256 };

struct target {
    char *name;
    pid_t *given;   /* array: by PID, and sampled whatever they are called now */
    pid_t *sampled; /* array, sorted, descendants too */
    bool has_run, has_restarted;
    struct log_rate_limit changes, warnings, crashes, kills;
};

struct target_set {
    struct target *targets;   /* array */
    struct follower follower; /* has a selector for each */
    bool follows_any;
    const struct warner *log, *warner;
    struct process_match exited[REMEMBERED_EXITS]; /* a ring */
    size_t exit_count;
};

static size_t add_target(struct target_set *set, const char *name)
{
    for (size_t i = 0; i < arrlenu(set->targets); i++)
        if (strcmp(set->targets[i].name, name) == 0)
            return i;
    arrput(set->targets, (struct target){.name = memory_copy_text(name)});
    arrput(set->follower.scanner.selectors, (struct selector){0});
    return arrlenu(set->targets) - 1;
}

static const struct selector *selector_of(const struct target_set *set, size_t target)
{
    return &set->follower.scanner.selectors[target];
}

static bool add_selector(struct target_set *set, const struct selector *selector,
                         struct error *error)
{
    SCOPED(pointer_free) char *name = selector_name(selector);
    size_t target = add_target(set, name);
    struct selector *own = &set->follower.scanner.selectors[target];
    if (own->kind && (own->kind != selector->kind || strcmp(own->text, selector->text) != 0))
        return error_set(error, "two targets would be saved as %s; give each its own daemon", name);
    if (!own->kind)
        *own = selector_copy(selector);
    set->follows_any = true;
    return true;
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
    array_each(followed, set->follower.scanner.selectors)
        if (followed->kind == SELECT_NAME && lookup_is_called(*pids, followed->text))
            name = followed->text;
    size_t target = add_target(set, name);
    arrput(set->targets[target].given, *pids);
    array_sort(set->targets[target].given, proc_compare_ids);
    arrput(set->follower.given, *pids);
    array_sort(set->follower.given, proc_compare_ids);
    return true;
}

struct target_set *target_set_create(const struct target_set_options *options, struct error *error)
{
    OWNED(target_set) *set = NEW(struct target_set);
    *set = (struct target_set){
        .follower = {.scanner.users = options->users, .with_children = options->with_children},
        .log = options->log,
        .warner = options->warner};
    array_each(word, options->words) {
        struct selector name = {.kind = SELECT_NAME, .text = (char *)*word};
        if (!lookup_is_pid(*word) && !add_selector(set, &name, error))
            return NULL;
    }
    array_each(selector, options->selectors)
        if (!add_selector(set, selector, error))
            return NULL;
    array_each(word, options->words)
        if (lookup_is_pid(*word) && !add_pid(set, *word, error))
            return NULL;
    if (options->selectors)
        target_set_search(set);
    return process_scanner_check(&set->follower.scanner, false, error) ? TAKE(set) : NULL;
}

void target_set_destroy(struct target_set *set)
{
    array_each(target, set->targets) {
        free(target->name);
        arrfree(target->given);
        arrfree(target->sampled);
    }
    arrfree(set->targets);
    follower_clear(&set->follower);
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
    follower_prepare(&set->follower, sampler);
    for (size_t i = 0; i < arrlenu(set->targets); i++)
        array_each(pid, set->targets[i].given)
            if (!sampler_add_to_group(sampler, i, *pid, set->warner, error))
                return false;
    return true;
}

void target_set_search(struct target_set *set)
{
    if (set->follows_any)
        process_scanner_scan(&set->follower.scanner);
}

/* The kernel may reuse the PID of a process that has exited. */
static void forget_ended_pids(struct target *target, pid_t *sampled)
{
    for (size_t i = arrlenu(target->given); i-- > 0;)
        if (!proc_find_id(sampled, target->given[i]))
            arrdel(target->given, i);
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

static void follow(struct target_set *set, struct sampler *sampler)
{
    SCOPED(pointer_free)
    struct admission *admissions = memory_allocate(arrlenu(set->targets), sizeof *admissions);
    follower_apply(&set->follower, sampler, admissions);
    array_each(target, set->targets) {
        struct target_warner target_warner = {target, set->warner};
        admission_finish(&admissions[target - set->targets],
                         &(struct warner){warn_about_target, &target_warner});
    }
}

static bool has_survivor(const struct target *target, pid_t *now)
{
    array_each(pid, now)
        if (proc_find_id(target->sampled, *pid))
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
    const struct selector *selector = selector_of(set, index);
    if (count == 1)
        log_rate_limit_say(&target->changes, set->log, "%s: sampling process %d", target->name,
                           *now);
    else if (count > 1)
        log_rate_limit_say(&target->changes, set->log, "%s: sampling process %d and %zu more",
                           target->name, *now, count - 1);
    else if (target->sampled)
        log_rate_limit_say(&target->changes, set->log, "%s: ended%s", target->name,
                           selector->kind ? "; waiting for it to start again" : "");
    else if (set->follower.rounds == 1 && !follower_is_refused(&set->follower, index))
        warner_say(set->log, "%s: no process%s %s; waiting for one", target->name,
                   set->follower.scanner.users ? " of the given users" : "",
                   selector_is_wide(selector) ? "matches" : "has this name");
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
        if (!proc_find_id(now, *pid))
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
        bool is_target = proc_find_id(target->given, pid) ||
                         (proc_find_id(target->sampled, pid) && !has_survivor(target, now));
        if (!is_target && !is_crash(killed->signal))
            continue;
        SCOPED(pointer_free) char *text = fatal_signal_text(killed->signal);
        log_rate_limit_say(is_crash(killed->signal) ? &target->crashes : &target->kills, set->log,
                           "%s: %s", target->name, text);
    }
}

void target_set_apply(struct target_set *set, struct sampler *sampler)
{
    log_killed(set, sampler);
    follow(set, sampler);
    for (size_t i = 0; i < arrlenu(set->targets); i++) {
        pid_t *now = sampler_group(sampler, i);
        forget_ended_pids(&set->targets[i], now);
        log_change(set, i, now);
        note_restart(&set->targets[i], now);
        note_exits(set, i, now);
        arrfree(set->targets[i].sampled);
        set->targets[i].sampled = now;
    }
}

const char *target_set_name_of(const struct target_set *set, pid_t pid)
{
    array_each(target, set->targets)
        if (proc_find_id(target->sampled, pid))
            return target->name;
    for (size_t back = 1; back <= REMEMBERED_EXITS && back <= set->exit_count; back++) {
        struct process_match last = set->exited[(set->exit_count - back) % REMEMBERED_EXITS];
        if (last.pid == pid)
            return set->targets[last.selector].name;
    }
    return NULL;
}

bool target_set_is_over(const struct target_set *set)
{
    array_each(target, set->targets)
        if (target->sampled)
            return false;
    return !set->follows_any;
}
