#include "daemon/incidents/incident_classifier.h"

#include <string.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/duration.h"
#include "daemon/incidents/idle_holder.h"
#include "inspect/waits/wait_peek.h"
#include "report/dump/wait_text.h"
#include "target/live/proc.h"

enum { MOST_WITNESSES = 16, UNSEEN_HOLDER = 1 };

/* A thread's part in a cause. */
struct part {
    pid_t tid;
    const struct dump_cause *cause;
};

struct court {
    const struct inquiry *inquiry;
    struct dump *dump;
    struct part *parts; /* array, by tid */
    struct judgement judgement;
};

static bool is_fatal(const struct dump_cause *cause)
{
    return cause && (cause->kind == CAUSE_DEADLOCK || cause->kind == CAUSE_ABANDONED);
}

static struct part *list_parts(const struct dump *dump)
{
    struct part *parts = NULL;
    array_each(cause, dump->causes) {
        array_each(tid, cause->threads)
            arrput(parts, ((struct part){*tid, cause}));
        array_each(tid, cause->behind)
            arrput(parts, ((struct part){*tid, cause}));
    }
    array_sort(parts, proc_compare_ids);
    return parts;
}

static const struct dump_cause *cause_of(const struct court *court, pid_t tid)
{
    const struct part *parts = court->parts;
    const struct part *part =
        parts ? bsearch(&tid, parts, arrlenu(parts), sizeof *parts, proc_compare_ids) : NULL;
    return part ? part->cause : NULL;
}

static bool includes_target(const struct dump *dump, const pid_t *tids)
{
    struct dump_process *process;
    array_each(tid, tids)
        if (dump_find_thread(dump, *tid, &process) && process->is_target)
            return true;
    return false;
}

/* A process that a wait led to may have troubles of its own. */
static bool concerns_target(const struct dump *dump, const struct dump_cause *cause)
{
    return includes_target(dump, cause->threads) || includes_target(dump, cause->behind);
}

static uint64_t hash_text(const char *text)
{
    return text ? hash_bytes(text, strlen(text)) : 0;
}

/* The same in every dump that shows it, from whichever process, whoever waits behind it. */
static uint64_t name_of(const struct dump *dump, const struct dump_cause *cause)
{
    struct dump_process *process;
    const struct dump_wait *wait = &dump_find_thread(dump, cause->threads[0], &process)->wait;
    if (wait->is_refused)
        return hash_pair(0, (uint64_t)process->pid); /* the kernel doesn't say for which mutex */
    if (cause->kind == CAUSE_ABANDONED && !wait->holders->tid)
        return hash_pair(wait_object_hash(&wait->on), (uint64_t)process->pid);
    if (cause->kind == CAUSE_ABANDONED) {
        /* The id of a thread that is gone cannot be translated from its namespace. */
        struct stat namespace = {0};
        stat(proc_path("/proc/%d/ns/pid", cause->threads[0]).text, &namespace);
        return hash_pair(namespace.st_ino, (uint64_t)wait->holders->tid);
    }
    uint64_t name = 0;
    array_each(tid, cause->threads)
        name += hash_pair(wait_object_hash(&dump_find_thread(dump, *tid, NULL)->wait.on),
                          (uint64_t)*tid);
    return name;
}

static bool is_reported(const struct court *court, uint64_t name)
{
    array_each(suspect, court->inquiry->suspects)
        if (suspect_knows_cause(suspect, name))
            return true;
    array_each(known, court->judgement.conclusions.causes)
        if (*known == name)
            return true;
    return false;
}

/* Such as `thread 12 "audit" waits for mutex ledger_lock, held by 11`. */
static const char *describe(struct dump *dump, const struct dump_thread *thread, const char *verb)
{
    const struct dump_wait *wait = &thread->wait;
    SCOPED(pointer_free) char *phrase = wait_text_phrase(wait);
    const char *text =
        dump_text(dump, "thread %d \"%s\" %s %s", thread->tid, thread->name, verb, phrase);
    const struct dump_holder *holder = wait->holders;
    if (!holder)
        return text;
    if (holder->is_gone)
        return dump_text(dump, "%s, whose holder is gone", text);
    bool is_lock = wait->kind == WAIT_FILE_LOCK || (holder->tid && wait->kind != WAIT_JOIN);
    return dump_text(dump, "%s%s %s%d%s", text, is_lock ? ", held by" : ":",
                     holder->tid ? "" : "process ", holder->tid ?: holder->pid,
                     arrlenu(wait->holders) > 1 ? " and others" : "");
}

static void judge_cause(struct court *court, const struct dump_cause *cause)
{
    struct judgement *judgement = &court->judgement;
    uint64_t name = name_of(court->dump, cause);
    if (!is_reported(court, name)) {
        if (judgement->summary) {
            judgement->conclusions.has_more = true;
            return;
        }
        judgement->kind = cause->kind == CAUSE_DEADLOCK ? ENTRY_DEADLOCK : ENTRY_ABANDONED;
        judgement->summary =
            describe(court->dump, dump_find_thread(court->dump, cause->threads[0], NULL), "waits");
        if (cause->kind == CAUSE_DEADLOCK && arrlenu(cause->threads) > 1)
            judgement->summary = dump_text(court->dump, "%s, in a cycle of %zu threads",
                                           judgement->summary, arrlenu(cause->threads));
    }
    arrput(judgement->conclusions.causes, name);
}

static bool share_blame(const struct tenure *first, const struct tenure *second)
{
    return first->holder && (first->holder == second->holder || first->root == second->root);
}

static bool is_blamed_already(const struct court *court, const struct tenure *hold)
{
    array_each(suspect, court->inquiry->suspects)
        array_each(obstacle, suspect->obstacles)
            if (share_blame(&obstacle->hold, hold))
                return true;
    array_each(ruling, court->judgement.conclusions.rulings)
        if (share_blame(&ruling->hold, hold))
            return true;
    return false;
}

/* Where no thread is to blame, a negative number stands for what is: the kernel for all of a
 * process's threads in D state, or a lock's unknown holders. */
static void lay_blame(const struct court *court, const struct dump_thread *thread,
                      struct tenure *hold)
{
    const struct dump_holder *holder = thread->wait.holders;
    const struct dump_cause *cause = cause_of(court, thread->tid);
    if (thread->wait.kind == WAIT_DISK)
        hold->holder = -court->inquiry->suspect->pid;
    else if (holder)
        hold->holder = holder->tid ?: holder->pid;
    else
        hold->holder = (pid_t)(hash_pair(wait_object_hash(&thread->wait.on),
                                         (uint64_t)court->inquiry->suspect->pid) |
                               INT32_MIN);
    hold->root = cause ? cause->threads[0] : hold->holder;
}

/* A file lock's holder shows only in a dump, so it takes two to see that it has stayed. */
static void note_file_holders(const struct dump_wait *wait, struct ruling *ruling)
{
    /* One is enough: a script's commands inherit its lock, and come and go. */
    bool has_stayed = !wait->held_locks && ruling->hold.file_holder == UNSEEN_HOLDER;
    array_each(lock, wait->held_locks)
        has_stayed |= held_file_lock_hash(lock) == ruling->hold.file_holder;
    if (has_stayed)
        return;
    ruling->restarts = true;
    ruling->hold = (struct tenure){
        .began = ruling->hold.began,
        .file_holder = wait->held_locks ? held_file_lock_hash(wait->held_locks) : UNSEEN_HOLDER};
}

/* It may have got work since the dump, and the call in which it hangs must not pass for idle. */
static bool is_still_idle(const struct dump_thread *idler, struct sleeper *now)
{
    if (!wait_peek_at_thread(idler->tid, now) ||
        (now->kind != idler->wait.kind && now->kind != WAIT_FUTEX))
        return false;
    struct system_call call = system_call_original(idler->tid, &now->call);
    return hash_text(system_call_traits(call.number)->name) == hash_text(idler->wait.call);
}

static void judge_stall(struct court *court, const struct obstacle *obstacle,
                        const struct dump_thread *thread, struct ruling *ruling)
{
    const struct dump_thread *idler = idle_holder_find(court->dump, thread);
    struct sleeper idle;
    if (idler && is_still_idle(idler, &idle)) {
        ruling->idler = idler->tid;
        ruling->idle_call = idle.call;
    }
    const struct dump_holder *holder = thread->wait.holders;
    bool has_changed_hands = obstacle->holder && (!holder || holder->tid != obstacle->holder);
    if (idler || has_changed_hands || thread->wait.kind != obstacle->kind ||
        !wait_peek_is_unmoved(&obstacle->waiter)) {
        ruling->restarts = true;
        ruling->hold.vain_dumps++;
        return;
    }
    struct tenure hold = ruling->hold;
    hold.is_reported = true;
    lay_blame(court, thread, &hold);
    struct judgement *judgement = &court->judgement;
    if (!is_blamed_already(court, &hold)) {
        if (judgement->summary)
            return;
        judgement->kind = ENTRY_STALL;
        int64_t waited = court->inquiry->now - obstacle->waiter.still_since;
        court->dump->stall = (struct dump_stall){thread->tid, waited};
        judgement->summary =
            describe(court->dump, thread,
                     dump_text(court->dump, "has waited at least %s", duration_show(waited).text));
    }
    ruling->hold = hold;
}

static void judge_obstacle(struct court *court, const struct obstacle *obstacle)
{
    struct ruling ruling = {.key = obstacle->key, .hold = obstacle->hold};
    const struct dump_thread *thread = dump_find_thread(court->dump, obstacle->waiter.tid, NULL);
    if (thread && obstacle->kind == WAIT_FILE_LOCK)
        note_file_holders(&thread->wait, &ruling);
    if (is_fatal(cause_of(court, obstacle->waiter.tid)))
        ruling.hold.is_explained = ruling.hold.is_reported = true;
    else if (!thread || (obstacle->is_cause && !ruling.hold.is_explained))
        ruling.hold.vain_dumps++;
    else if (!ruling.restarts &&
             obstacle_is_stall(obstacle, court->inquiry->now, court->inquiry->stall))
        judge_stall(court, obstacle, thread, &ruling);
    arrput(court->judgement.conclusions.rulings, ruling);
}

static void call_witnesses(struct court *court, const pid_t *tids)
{
    struct witness **witnesses = &court->judgement.conclusions.witnesses;
    array_each(tid, tids) {
        struct dump_process *process;
        const struct dump_thread *thread = dump_find_thread(court->dump, *tid, &process);
        if (process->is_target || arrlenu(*witnesses) == MOST_WITNESSES)
            continue;
        /* One that was free in the dump may have blocked since, which must count as a change. */
        struct sleeper sleeper;
        bool was_held = thread->wait.holders || thread->wait.has_other_ways_out;
        uint64_t wait =
            was_held && wait_peek_at_thread(*tid, &sleeper) ? wait_peek_at_held_wait(&sleeper) : 0;
        arrput(*witnesses, ((struct witness){.tid = *tid, .wait = wait}));
    }
}

struct judgement judgement_make(const struct inquiry *inquiry, struct dump *dump)
{
    SCOPED(array_free) struct part *parts = list_parts(dump);
    struct court court = {.inquiry = inquiry, .dump = dump, .parts = parts};
    array_each(cause, dump->causes) {
        if (!concerns_target(dump, cause))
            continue;
        if (is_fatal(cause))
            judge_cause(&court, cause);
        call_witnesses(&court, cause->threads);
        call_witnesses(&court, cause->behind);
    }
    array_each(obstacle, inquiry->suspect->obstacles)
        judge_obstacle(&court, obstacle);
    court.judgement.conclusions.has_news = court.judgement.summary;
    return court.judgement;
}

void judgement_clear(struct judgement *judgement)
{
    conclusions_clear(&judgement->conclusions);
}
