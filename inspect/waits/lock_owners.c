#include "inspect/waits/lock_owners.h"

#include <errno.h>
#include <string.h>

#include "base/array.h"
#include "target/live/namespace.h"
#include "target/live/process.h"
#include "target/live/task.h"

enum { MOST_LISTINGS = 4 };

struct id_pair {
    pid_t inner, outer; /* `inner` first, for proc_compare_ids() */
};

/* A process that may contain the owner. */
struct candidate {
    pid_t pid;
    bool is_nested;      /* in a PID namespace below ours */
    struct id_pair *ids; /* array, by inner id; only if it is nested */
    pid_t *absent;       /* array: inner ids that a complete listing lacked */
    bool has_read_maps, hides_maps;
    struct shared_mapping *shared; /* array */
};

/* Many threads may wait for one lock, and a search of all processes is slow. */
struct cached_search {
    const struct shared_mapping *mapping;
    pid_t id;
    enum owner_search search;
    struct dump_holder holder;
};

struct lock_owners {
    struct cached_search *searches; /* array */
    struct candidate **candidates;  /* array */
    struct interner pids;           /* numbered as `candidates` */
    pid_t *all_pids;                /* array */
};

struct lock_owners *lock_owners_create(void)
{
    return NEW(struct lock_owners);
}

void lock_owners_destroy(struct lock_owners *owners)
{
    array_each(candidate, owners->candidates) {
        arrfree((*candidate)->ids);
        arrfree((*candidate)->absent);
        arrfree((*candidate)->shared);
        free(*candidate);
    }
    arrfree(owners->candidates);
    interner_clear(&owners->pids);
    arrfree(owners->all_pids);
    arrfree(owners->searches);
    free(owners);
}

/* A thread's id in its own PID namespace; 0 if it is in ours, or has gone. */
static pid_t inner_id(pid_t tid)
{
    SCOPED(array_free) pid_t *ids = namespace_ids(tid, NAMESPACE_THREAD_ID);
    return arrlenu(ids) > 1 ? arrlast(ids) : 0;
}

static struct candidate *candidate_of(struct lock_owners *owners, pid_t pid)
{
    uint32_t id = interner_add(&owners->pids, &pid, sizeof pid);
    if (id < arrlenu(owners->candidates))
        return owners->candidates[id];
    struct candidate *candidate = NEW(struct candidate);
    candidate->pid = pid;
    candidate->is_nested = inner_id(pid) != 0;
    arrput(owners->candidates, candidate);
    return candidate;
}

static pid_t outer_id(const struct candidate *candidate, pid_t inner)
{
    const struct id_pair *pair = array_find(candidate->ids, &inner, proc_compare_ids);
    return pair ? pair->outer : 0;
}

/* A listing can skip a live thread when another exits, so it is complete only if the next one
 * is the same. Returns whether it is complete. */
static bool list_threads(struct candidate *candidate)
{
    SCOPED(array_free) pid_t *tids = NULL;
    bool is_complete = false;
    for (int i = 0; i < MOST_LISTINGS && !is_complete; i++) {
        SCOPED(array_free) pid_t *before = tids;
        tids = proc_list_threads(candidate->pid);
        is_complete = before && tids && arrlenu(before) == arrlenu(tids) &&
                      memcmp(before, tids, arrlenu(tids) * sizeof *tids) == 0;
    }
    array_clear(candidate->ids);
    array_each(tid, tids)
        arrput(candidate->ids, ((struct id_pair){inner_id(*tid), *tid}));
    array_sort(candidate->ids, proc_compare_ids);
    return is_complete;
}

static enum owner_search translate(struct candidate *candidate, pid_t inner, pid_t *outer)
{
    array_each(absent, candidate->absent)
        if (*absent == inner)
            return OWNER_GONE;
    bool is_complete = !outer_id(candidate, inner) && list_threads(candidate);
    *outer = outer_id(candidate, inner);
    if (*outer)
        return OWNER_FOUND;
    if (!is_complete)
        return OWNER_UNKNOWN;
    arrput(candidate->absent, inner);
    return OWNER_GONE;
}

enum owner_search lock_owners_find(struct lock_owners *owners, pid_t pid, pid_t id,
                                   struct dump_holder *holder)
{
    struct candidate *candidate = candidate_of(owners, pid);
    pid_t tid = id;
    enum owner_search search = candidate->is_nested ? translate(candidate, id, &tid) : OWNER_FOUND;
    if (search != OWNER_FOUND)
        return search;
    struct proc_stat stat;
    if (!process_read_thread_stat(pid, tid, &stat))
        return errno == ENOENT || errno == ESRCH ? OWNER_GONE : OWNER_UNKNOWN;
    if (proc_state_is_dead(stat.state) || stat.is_kernel_thread)
        return OWNER_GONE;
    *holder = (struct dump_holder){.pid = pid, .tid = tid};
    return OWNER_FOUND;
}

static void read_maps(struct candidate *candidate, pid_t tid)
{
    if (candidate->has_read_maps)
        return;
    candidate->has_read_maps = true;
    candidate->hides_maps = !process_read_shared_mappings(tid, &candidate->shared);
}

static bool shares(const struct candidate *candidate, const struct shared_mapping *wanted)
{
    array_each(mapping, candidate->shared)
        if (mapping->inode == wanted->inode && mapping->major == wanted->major &&
            mapping->minor == wanted->minor)
            return true;
    return false;
}

/* From inside a container we cannot see who else has opened a file. */
static bool sees_all_who_may_share(const struct shared_mapping *mapping)
{
    return mapping->is_anonymous || namespace_is_initial_pid();
}

/* Processes of different namespaces may share the memory, and then an id may fit several. */
static enum owner_search find_among_sharers(struct lock_owners *owners,
                                            const struct shared_mapping *mapping, pid_t id,
                                            struct dump_holder *holder)
{
    if (!owners->all_pids)
        owners->all_pids = process_list_all();
    size_t found = 0;
    bool is_uncertain = !sees_all_who_may_share(mapping);
    struct dump_holder match = {0}, unused;
    array_each(pid, owners->all_pids) {
        struct candidate *candidate = candidate_of(owners, *pid);
        read_maps(candidate, *pid);
        if (shares(candidate, mapping)) {
            enum owner_search search = lock_owners_find(owners, *pid, id, &match);
            found += search == OWNER_FOUND;
            is_uncertain |= search == OWNER_UNKNOWN;
        } else if (candidate->hides_maps && !found && !is_uncertain) {
            is_uncertain = lock_owners_find(owners, *pid, id, &unused) != OWNER_GONE;
        }
    }
    if (found == 1) {
        *holder = match;
        return OWNER_FOUND;
    }
    /* The owner may have started after we listed the processes. */
    SCOPED(array_free) pid_t *now = found || is_uncertain ? NULL : process_list_all();
    array_each(pid, now)
        if (!candidate_of(owners, *pid)->has_read_maps)
            is_uncertain |= lock_owners_find(owners, *pid, id, &unused) != OWNER_GONE;
    return found || is_uncertain ? OWNER_UNKNOWN : OWNER_GONE;
}

static enum owner_search find_cached(struct lock_owners *owners,
                                     const struct shared_mapping *mapping, pid_t id,
                                     struct dump_holder *holder)
{
    array_each(cached, owners->searches)
        if (cached->mapping == mapping && cached->id == id) {
            *holder = cached->holder;
            return cached->search;
        }
    enum owner_search search = find_among_sharers(owners, mapping, id, holder);
    arrput(owners->searches, ((struct cached_search){mapping, id, search, *holder}));
    return search;
}

static enum owner_search find_sharing(struct lock_owners *owners, struct dump_holder waiter,
                                      uint64_t address, pid_t id, struct dump_holder *holder)
{
    struct candidate *own = candidate_of(owners, waiter.pid);
    read_maps(own, waiter.tid);
    array_each(mapping, own->shared)
        if (mapping->start <= address && address < mapping->end)
            return find_cached(owners, mapping, id, holder);
    return own->hides_maps ? OWNER_UNKNOWN : lock_owners_find(owners, waiter.pid, id, holder);
}

/* Whether `id` is a live thread of the parent, and not the one that forked `pid`. */
static bool has_stayed_in_parent(pid_t pid, pid_t parent, pid_t id)
{
    OWNED(lock_owners) *owners = lock_owners_create();
    struct dump_holder owner;
    if (lock_owners_find(owners, parent, id, &owner) != OWNER_FOUND || owner.tid == parent)
        return false; /* a first thread may also have forked one of our ancestors */
    SCOPED(array_free) pid_t *children = task_peek_children(owner.tid);
    array_each(child, children)
        if (*child == pid)
            return false;
    return true;
}

/* Whether the id was handed out after the process's. Ids go round, so it must lie between that and
 * the newest. One that is in use may be an ancestor's from an earlier round. */
static bool is_younger(pid_t pid, pid_t id)
{
    struct proc_stat other;
    pid_t inner = inner_id(pid);
    return (uint32_t)(id - (inner ?: pid)) <= (uint32_t)(proc_read_load().newest_id - pid) &&
           (inner || !proc_peek_stat(id, &other));
}

/* Then the parent is still the one that forked it, and so is not an owner that has gone. */
static bool is_in_parents_session(pid_t pid)
{
    struct proc_stat own, parent;
    return proc_peek_stat(pid, &own) && proc_peek_stat(own.parent, &parent) &&
           own.session == parent.session && parent.parent;
}

pid_t lock_owners_find_heir(pid_t pid, pid_t id)
{
    struct proc_stat leader;
    if (!id || !process_read_thread_stat(pid, pid, &leader) || !leader.is_forked ||
        leader.is_exiting)
        return 0;
    return is_younger(pid, id) || has_stayed_in_parent(pid, leader.parent, id) ? 0 : pid;
}

static bool is_in_shared_memory(struct lock_owners *owners, pid_t pid, uint64_t address)
{
    const struct shared_mapping *mappings = candidate_of(owners, pid)->shared;
    array_each(mapping, mappings)
        if (mapping->start <= address && address < mapping->end)
            return true;
    return false;
}

struct dump_holder lock_owners_find_holder(struct lock_owners *owners, struct dump_holder waiter,
                                           const struct glibc_object *lock)
{
    pid_t id = (pid_t)lock->owner;
    struct dump_holder holder = {0};
    enum owner_search search = lock->owner_has_exited ? OWNER_GONE : OWNER_UNKNOWN;
    if (id && lock->is_shared)
        search = find_sharing(owners, waiter, lock->address, id, &holder);
    else if (id)
        search = lock_owners_find(owners, waiter.pid, id, &holder);
    if (search != OWNER_GONE)
        return search == OWNER_FOUND ? holder : (struct dump_holder){0};
    bool was_anothers = lock->is_shared && is_in_parents_session(waiter.pid) &&
                        is_in_shared_memory(owners, waiter.pid, lock->address);
    return (struct dump_holder){waiter.pid, id, true,
                                was_anothers ? 0 : lock_owners_find_heir(waiter.pid, id)};
}
