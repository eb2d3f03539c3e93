#include "sampler/follower.h"

#include <sys/param.h>

#include "base/array.h"

/* A process that was refused is tried again, silently, once in this many rounds. If they are
 * many, only about as many are tried in each. */
enum { RETRY_ROUNDS = 10 };

void follower_clear(struct follower *follower)
{
    process_scanner_clear(&follower->scanner);
    arrfree(follower->given);
    arrfree(follower->matched);
    arrfree(follower->refused);
}

static size_t group_for(const struct follower *follower, size_t selector)
{
    return follower->has_one_group ? 0 : selector;
}

void follower_prepare(const struct follower *follower, struct sampler *sampler)
{
    const struct selector *selectors = follower->scanner.selectors;
    for (size_t i = 0; i < arrlenu(selectors); i++)
        if (selector_is_wide(&selectors[i]))
            sampler_widen_group(sampler, group_for(follower, i),
                                selector_is_inherited(&selectors[i]));
}

/* -1 if it is in none. */
static ptrdiff_t group_of(pid_t **groups, pid_t pid)
{
    array_each(group, groups)
        if (proc_find_id(*group, pid))
            return group - groups;
    return -1;
}

/* A process that no longer matches stays only as a descendant of a sampled one. */
static void drop(const struct follower *follower, struct sampler *sampler, pid_t **groups,
                 size_t group, pid_t pid)
{
    struct proc_stat stat;
    ptrdiff_t parents_group =
        follower->with_children && proc_peek_stat(pid, &stat) ? group_of(groups, stat.parent) : -1;
    if (parents_group == (ptrdiff_t)group)
        return;
    sampler_remove(sampler, pid);
    struct error ignored;
    if (parents_group >= 0)
        sampler_add_to_group(sampler, (size_t)parents_group, pid, NULL, &ignored);
}

static void drop_unmatched(const struct follower *follower, struct sampler *sampler, pid_t **groups)
{
    for (size_t group = 0; group < arrlenu(groups); group++) {
        array_each(pid, groups[group]) {
            if (proc_find_id(follower->scanner.matches, *pid) ||
                proc_find_id(follower->given, *pid))
                continue;
            if (proc_find_id(follower->matched, *pid) ||
                (!follower->with_children && process_scanner_rejects(&follower->scanner, *pid)))
                drop(follower, sampler, groups, group, *pid);
        }
    }
}

static bool is_exiting(pid_t pid)
{
    struct proc_stat stat;
    return !proc_peek_stat(pid, &stat) || (stat.is_exiting && stat.threads <= 1);
}

static bool admit(const struct follower *follower, struct sampler *sampler, size_t group, pid_t pid,
                  struct admission *admission)
{
    bool was_refused = proc_find_id(follower->refused, pid);
    size_t rounds = MAX((size_t)RETRY_ROUNDS, arrlenu(follower->refused) / RETRY_ROUNDS);
    if (was_refused && (follower->rounds + (size_t)pid) % rounds)
        return false;
    struct error error;
    if (admission_add(admission, sampler, group, pid, &error))
        return true;
    if (!was_refused && !is_exiting(pid))
        admission_leave_out(admission, pid, &error);
    return false;
}

/* What a process itself matches counts for more than its ancestry. */
static void add_matches(struct follower *follower, struct sampler *sampler, pid_t **groups,
                        struct admission *admissions)
{
    pid_t *refused = NULL;
    array_clear(follower->matched);
    array_each(match, follower->scanner.matches) {
        arrput(follower->matched, *match);
        size_t group = group_for(follower, match->selector);
        if (proc_find_id(groups[group], match->pid) || proc_find_id(follower->given, match->pid))
            continue;
        if (group_of(groups, match->pid) >= 0)
            sampler_remove(sampler, match->pid);
        if (!admit(follower, sampler, group, match->pid, &admissions[group]))
            arrput(refused, match->pid);
    }
    arrfree(follower->refused);
    follower->refused = refused;
}

void follower_apply(struct follower *follower, struct sampler *sampler,
                    struct admission *admissions)
{
    SCOPED(array_free_arrays) pid_t **groups = NULL;
    size_t count = follower->has_one_group ? 1 : arrlenu(follower->scanner.selectors);
    for (size_t i = 0; i < count; i++)
        arrput(groups, sampler_group(sampler, i));
    if (!groups)
        return;
    /* The kernel may reuse the PID of a process that has exited. */
    for (size_t i = arrlenu(follower->given); i-- > 0;)
        if (group_of(groups, follower->given[i]) < 0)
            arrdel(follower->given, i);
    drop_unmatched(follower, sampler, groups);
    add_matches(follower, sampler, groups, admissions);
    follower->rounds++;
}

bool follower_is_refused(const struct follower *follower, size_t selector)
{
    array_each(match, follower->matched)
        if (match->selector == selector && proc_find_id(follower->refused, match->pid))
            return true;
    return false;
}
