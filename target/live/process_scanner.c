#include "target/live/process_scanner.h"

#include <string.h>

#include "base/array.h"
#include "base/id_index.h"
#include "base/scope.h"
#include "base/text.h"
#include "target/live/process.h"

enum { OLD_AGE = 32, OLD_ONES_READ = 16, SCANS_PER_LISTING = 10 };

/* Trying an id costs about as much as listing this many processes. */
enum { LISTED_PER_TRY = 4 };

enum { UNWANTED = -1, GONE = -2 };

struct known_process {
    pid_t pid;
    unsigned age;       /* in scans, up to OLD_AGE */
    ptrdiff_t selector; /* its position, or one of the two above */
};

/* By the real id, which running a set-user-ID program does not change. */
static bool is_of_wanted_user(const struct process_scanner *scanner, const char *status)
{
    array_each(user, scanner->users)
        if (strtoul(proc_field(status, "Uid"), NULL, 10) == *user)
            return true;
    return !scanner->users;
}

/* Tracing a worker of ours would make waitpid() miss its exit. A worker may have workers, and none
 * runs another program. Other children are ours if we are a container's first process. */
static bool is_our_worker(struct proc_stat stat)
{
    enum { DEEPEST = 4 };
    char ours[PROC_NAME_SIZE + 1];
    if (!stat.is_forked || !process_read_name(getpid(), ours) ||
        (strcmp(stat.name, ours) != 0 && !text_starts_with(stat.name, "stacktap")))
        return false;
    for (int depth = 0; depth < DEEPEST && stat.is_forked; depth++)
        if (stat.parent == getpid() || !proc_peek_stat(stat.parent, &stat))
            return true;
    return false;
}

/* An id may be a thread's. */
static bool is_eligible(const struct process_scanner *scanner, pid_t id)
{
    SCOPED(pointer_free) char *status = id == getpid() ? NULL : proc_peek_status(id);
    struct proc_stat stat;
    return status && strtol(proc_field(status, "Tgid"), NULL, 10) == id &&
           is_of_wanted_user(scanner, status) && process_read_thread_stat(id, id, &stat) &&
           !stat.is_kernel_thread && !(stat.is_exiting && stat.threads <= 1) &&
           !is_our_worker(stat);
}

static bool is_by_name(const struct process_scanner *scanner, struct known_process process)
{
    return process.selector >= 0 && scanner->selectors[process.selector].kind == SELECT_NAME;
}

static ptrdiff_t find_selector(struct process_scanner *scanner, struct known_process process,
                               bool rechecks_name)
{
    char name[PROC_NAME_SIZE + 1];
    if (!process_read_name(process.pid, name))
        return GONE;
    SCOPED(candidate_clear)
    struct candidate candidate = {.pid = process.pid, .is_young = process.age < OLD_AGE};
    for (enum selector_kind kind = SELECT_NAME; kind <= SELECT_SYSTEM; kind++) {
        array_each(selector, scanner->selectors) {
            ptrdiff_t position = selector - scanner->selectors;
            if (selector->kind != kind ||
                (kind == SELECT_NAME && strncmp(name, selector->text, PROC_NAME_SIZE - 1) != 0))
                continue;
            if (kind == SELECT_NAME && position == process.selector && !rechecks_name)
                return position;
            if (!selector_matches(selector, &candidate))
                continue;
            bool is_settled =
                kind != SELECT_NAME && position == process.selector && !scanner->users;
            return is_settled || is_eligible(scanner, process.pid) ? position : UNWANTED;
        }
    }
    return UNWANTED;
}

/* A sorted array that has every process, and may have ids that are none. */
static pid_t *list_candidates(struct process_scanner *scanner)
{
    pid_t *ids = NULL, before = scanner->newest;
    scanner->newest = proc_read_load().newest_id;
    if (!before || scanner->newest < before || scanner->turn % SCANS_PER_LISTING == 0 ||
        scanner->newest - before > arrlen(scanner->known) / LISTED_PER_TRY) {
        ids = process_list_all();
    } else {
        array_each(process, scanner->known)
            if (process->pid <= before || process->pid > scanner->newest)
                arrput(ids, process->pid);
        for (pid_t id = before + 1; id <= scanner->newest; id++)
            arrput(ids, id);
    }
    array_sort(ids, proc_compare_ids);
    return ids;
}

static bool is_young_and_due(unsigned age)
{
    return age < OLD_AGE && (age & (age - 1)) == 0;
}

static bool refresh_ports(struct process_scanner *scanner)
{
    bool has_news = false;
    array_each(selector, scanner->selectors)
        has_news |= listeners_refresh(&selector->listeners);
    return has_news;
}

void process_scanner_scan(struct process_scanner *scanner)
{
    pid_t newest_before = scanner->newest;
    SCOPED(array_free) pid_t *ids = list_candidates(scanner);
    SCOPED(array_free) struct known_process *before = TAKE(scanner->known);
    bool reads_all = refresh_ports(scanner);
    array_clear(scanner->matches);
    scanner->processes_read = 0;
    scanner->turn++;
    size_t rounds = arrlenu(ids) / OLD_ONES_READ + 1, at = 0;
    array_each(id, ids) {
        while (at < arrlenu(before) && before[at].pid < *id)
            at++;
        /* One that the kernel's count has passed may have a new owner. */
        bool is_known = at < arrlenu(before) && before[at].pid == *id &&
                        (*id <= newest_before || *id > scanner->newest);
        struct known_process process =
            is_known ? before[at] : (struct known_process){*id, before ? 0 : OLD_AGE, UNWANTED};
        /* By a hash, since positions shift and ids may come in strides. */
        bool has_turn = (hash_pair((uint64_t)*id, 0) + scanner->turn) % rounds == 0;
        if (!is_known || has_turn || reads_all || is_young_and_due(process.age) ||
            process.selector == GONE || is_by_name(scanner, process)) {
            process.selector = find_selector(scanner, process, has_turn);
            scanner->processes_read++;
        }
        if (process.selector >= 0)
            arrput(scanner->matches, ((struct process_match){*id, (size_t)process.selector}));
        process.age += process.age < OLD_AGE;
        /* An id is handed out a moment before its process shows. */
        if (process.selector != GONE || !is_known)
            arrput(scanner->known, process);
    }
}

bool process_scanner_rejects(const struct process_scanner *scanner, pid_t pid)
{
    const struct known_process *process = array_find(scanner->known, &pid, proc_compare_ids);
    return process && process->selector == UNWANTED;
}

/* Also those that count for another selector. */
static pid_t *list_matches(struct process_scanner *scanner, struct selector *selector)
{
    pid_t *pids = NULL;
    array_each(match, scanner->matches) {
        SCOPED(candidate_clear) struct candidate candidate = {.pid = match->pid};
        const struct selector *taker = &scanner->selectors[match->selector];
        if (taker == selector ||
            (taker->kind <= selector->kind && selector_matches(selector, &candidate)))
            arrput(pids, match->pid);
    }
    return pids;
}

bool process_scanner_check(struct process_scanner *scanner, bool needs_all, struct error *error)
{
    array_each(selector, scanner->selectors) {
        if (!selector_is_wide(selector))
            continue;
        SCOPED(array_free) pid_t *pids = list_matches(scanner, selector);
        if (!pids && needs_all)
            return selector_explain_absence(selector, error);
        if (!selector_check_unique(selector, pids, error))
            return false;
    }
    return true;
}

void process_scanner_clear(struct process_scanner *scanner)
{
    selectors_free(&scanner->selectors);
    arrfree(scanner->matches);
    arrfree(scanner->known);
}
