#include "daemon/incidents/incident_classifier.h"

#include <string.h>

#include "base/array.h"
#include "daemon/incidents/idle_holder.h"
#include "inspect/wait_graph.h"
#include "inspect/waits/wait_peek.h"
#include "target/live/namespace.h"

enum { MOST_WATCHED = 16, MOST_REPORTED = 4096, UNSEEN_FILE_HOLDER = 1 };

struct classifier {
    const struct dump_request *request;
    const struct monitored_process *processes;
    struct dump *dump;
    struct classification result;
};

static bool includes_target(const struct dump *dump, const pid_t *tids)
{
    struct dump_process *process;
    array_each(tid, tids)
        if (dump_find_thread(dump, *tid, &process) && process->is_target)
            return true;
    return false;
}

/* The same in every dump that shows the cause, from whichever process, whoever waits behind it. */
static uint64_t hash_cause(const struct dump *dump, const struct dump_cause *cause)
{
    struct dump_process *process;
    const struct dump_wait *wait = &dump_find_thread(dump, cause->threads[0], &process)->wait;
    if (wait->is_refused)
        return hash_pair(0, (uint64_t)process->pid); /* the kernel doesn't say for which mutex */
    if (cause->kind == CAUSE_ABANDONED && !wait->holders->tid)
        return hash_pair(wait_object_hash(&wait->on), (uint64_t)process->pid);
    /* The id of a thread that is gone cannot be translated from its namespace. */
    if (cause->kind == CAUSE_ABANDONED)
        return hash_pair(namespace_inode(cause->threads[0], "pid"), (uint64_t)wait->holders->tid);
    uint64_t hash = 0;
    array_each(tid, cause->threads) {
        wait = &dump_find_thread(dump, *tid, NULL)->wait;
        hash += hash_pair(wait_object_hash(&wait->on), (uint64_t)*tid);
    }
    return hash;
}

static bool has_reported(const struct monitored_process *process, uint64_t hash)
{
    array_each(reported, process->reported)
        if (*reported == hash)
            return true;
    return false;
}

static void classify_cause(struct classifier *classifier, const struct dump_cause *cause)
{
    struct classification *result = &classifier->result;
    uint64_t hash = hash_cause(classifier->dump, cause);
    if (has_reported(&result->process, hash))
        return;
    bool is_new = true;
    array_each(process, classifier->processes)
        is_new &= !has_reported(process, hash);
    bool is_full = arrlenu(result->process.reported) == MOST_REPORTED;
    if (is_new && result->has_incident) {
        result->process.has_unreported = !is_full;
        return;
    }
    if (is_new) {
        result->has_incident = true;
        result->cause = cause;
    }
    if (is_full)
        arrdel(result->process.reported, 0);
    arrput(result->process.reported, hash);
}

static bool has_same_stall(const struct tracked_lock *locks, const struct lock_hold *hold)
{
    array_each(lock, locks)
        if (lock->hold.holder &&
            (lock->hold.holder == hold->holder || lock->hold.root == hold->root))
            return true;
    return false;
}

/* Where no thread holds the lock, a negative number stands in: one for all of a process's threads
 * in D state, or one for a lock's unknown holders. */
static pid_t holder_of(const struct dump_wait *wait, pid_t pid)
{
    if (wait->kind == WAIT_DISK)
        return -pid;
    if (wait->holders)
        return wait->holders->tid ?: wait->holders->pid;
    return (pid_t)(hash_pair(wait_object_hash(&wait->on), (uint64_t)pid) | INT32_MIN);
}

/* It may have got work since the dump, and the call in which it then hangs is not an idle one. */
static void note_idle_holder(struct tracked_lock *lock, const struct dump_thread *holder)
{
    struct sleeper now;
    if (!wait_peek_at_thread(holder->tid, &now) ||
        (now.kind != holder->wait.kind && now.kind != WAIT_FUTEX))
        return;
    const char *call =
        system_call_traits(system_call_original(holder->tid, &now.call).number)->name;
    if (strcmp(call ?: "", holder->wait.call ?: "") == 0) {
        lock->idle_holder = holder->tid;
        lock->idle_call = now.call;
    }
}

static void classify_stall(struct classifier *classifier, struct tracked_lock *lock,
                           const struct dump_thread *waiter)
{
    const struct dump_request *request = classifier->request;
    const struct dump_thread *idle = idle_holder_find(classifier->dump, waiter);
    if (idle) {
        classifier->result.process.idle_key = lock->key;
        note_idle_holder(lock, idle);
    }
    const struct dump_holder *holder = waiter->wait.holders;
    bool has_changed_hands =
        lock->holder && (!holder || (holder->heir ?: holder->tid) != lock->holder);
    if (idle || has_changed_hands || waiter->wait.kind != lock->kind ||
        !wait_peek_is_unmoved(&lock->waiter)) {
        lock->stalled_since = request->process->checked_at;
        lock->hold.was_false_alarm = true;
        return;
    }
    struct lock_hold hold = lock->hold;
    hold.is_reported = true;
    hold.holder = holder_of(&waiter->wait, request->process->pid);
    hold.root = waiter->cause ? waiter->cause->threads[0] : hold.holder;
    bool is_new = !has_same_stall(classifier->result.process.locks, &hold);
    array_each(process, classifier->processes)
        is_new &= !has_same_stall(process->locks, &hold);
    if (is_new && classifier->result.has_incident)
        return;
    if (is_new) {
        classifier->result.has_incident = true;
        classifier->dump->stall = (struct dump_stall){waiter->tid, request->process->checked_at -
                                                                       lock->waiter.still_since};
    }
    lock->hold = hold;
}

/* A file lock's holder shows only in a dump, so it takes two to see that it has stayed. One that
 * stays is enough: a script's commands inherit its lock, and come and go. */
static void note_file_holder(struct tracked_lock *lock, const struct dump_wait *wait, int64_t now)
{
    uint64_t first = wait->held_locks ? held_file_lock_hash(wait->held_locks) : UNSEEN_FILE_HOLDER;
    bool has_stayed = first == lock->hold.file_holder;
    array_each(held, wait->held_locks)
        has_stayed |= held_file_lock_hash(held) == lock->hold.file_holder;
    if (!has_stayed) {
        lock->hold = (struct lock_hold){.began = lock->hold.began, .file_holder = first};
        lock->stalled_since = now;
    }
}

static void classify_lock(struct classifier *classifier, struct tracked_lock *lock)
{
    const struct dump_request *request = classifier->request;
    const struct dump_thread *waiter = dump_find_thread(classifier->dump, lock->waiter.tid, NULL);
    if (waiter && lock->kind == WAIT_FILE_LOCK)
        note_file_holder(lock, &waiter->wait, request->process->checked_at);
    if (waiter && waiter->cause && wait_graph_is_permanent(waiter->cause))
        lock->hold.is_reported_stuck = lock->hold.is_reported = true;
    else if (!waiter || (lock->is_cause && !lock->hold.is_reported_stuck))
        lock->hold.was_false_alarm = true;
    else if (lock_tracker_is_stall(lock, request->process->checked_at, request->stall))
        classify_stall(classifier, lock, waiter);
}

static void watch_threads(struct classifier *classifier, const pid_t *tids)
{
    array_each(tid, tids) {
        struct dump_process *process;
        const struct dump_thread *thread = dump_find_thread(classifier->dump, *tid, &process);
        if (process->is_target || arrlenu(classifier->result.process.watched) == MOST_WATCHED)
            continue;
        /* One that was free in the dump may have blocked since, which must count as a change. */
        struct sleeper now;
        bool was_held = thread->wait.holders || thread->wait.has_other_ways_out;
        uint64_t wait =
            was_held && wait_peek_at_thread(*tid, &now) ? wait_peek_fingerprint(&now) : 0;
        arrput(classifier->result.process.watched, ((struct watched_thread){*tid, wait, 0}));
    }
}

struct classification incident_classifier_run(const struct dump_request *request,
                                              const struct monitored_process *processes,
                                              struct dump *dump)
{
    struct classifier classifier = {request, processes, dump, {.process = *request->process}};
    struct monitored_process *process = &classifier.result.process;
    process->has_unreported = false;
    process->failure_pause = 0;
    process->locks = NULL;
    process->watched = NULL;
    process->reported = NULL;
    array_extend(process->reported, request->process->reported);
    array_each(cause, dump->causes) {
        /* A process that a wait led to may be stuck for reasons of its own. */
        if (!includes_target(dump, cause->threads) && !includes_target(dump, cause->behind))
            continue;
        if (wait_graph_is_permanent(cause))
            classify_cause(&classifier, cause);
        watch_threads(&classifier, cause->threads);
        watch_threads(&classifier, cause->behind);
    }
    array_each(lock, request->process->locks) {
        arrput(process->locks, *lock);
        classify_lock(&classifier, &arrlast(process->locks));
    }
    if (classifier.result.has_incident)
        process->backoffs[request->reason] = (struct backoff){0};
    return classifier.result;
}
