#include "daemon/process_scanner.h"

#include <string.h>

#include "base/array.h"
#include "base/id_index.h"
#include "base/scope.h"
#include "target/live/lookup.h"
#include "target/live/process.h"

enum { OLD_AGE = 32, OLD_ONES_READ = 16, SCANS_PER_LISTING = 10 };

/* Trying an id costs about as much as listing this many processes. */
enum { LISTED_PER_TRY = 4 };

enum { UNWANTED = -1, GONE = -2 };

struct known_process {
    pid_t pid;
    unsigned age;   /* in scans, up to OLD_AGE */
    ptrdiff_t name; /* its position in `names`, or one of the two above */
};

/* By the real id, which running a set-user-ID program does not change. */
static bool is_of_wanted_user(const struct process_scanner *scanner, const char *status)
{
    array_each(user, scanner->users)
        if (strtoul(proc_field(status, "Uid"), NULL, 10) == *user)
            return true;
    return !scanner->users;
}

/* An id may be a thread's. And our own workers have our name: tracing them would make
 * waitpid() miss their exits. */
static bool is_eligible(const struct process_scanner *scanner, pid_t id)
{
    SCOPED(pointer_free) char *status = proc_peek_status(id);
    return status && id != getpid() && strtol(proc_field(status, "Tgid"), NULL, 10) == id &&
           strtol(proc_field(status, "PPid"), NULL, 10) != getpid() &&
           is_of_wanted_user(scanner, status);
}

static ptrdiff_t find_name(const struct process_scanner *scanner, struct known_process process,
                           bool rechecks_match)
{
    char own_name[PROC_NAME_SIZE + 1];
    if (!process_read_name(process.pid, own_name))
        return GONE;
    for (ptrdiff_t i = 0; i < arrlen(scanner->names); i++) {
        const char *name = scanner->names[i];
        if (name && strncmp(own_name, name, PROC_NAME_SIZE - 1) == 0 &&
            ((i == process.name && !rechecks_match) ||
             (lookup_is_called(process.pid, name) && is_eligible(scanner, process.pid))))
            return i;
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

void process_scanner_scan(struct process_scanner *scanner)
{
    SCOPED(array_free) pid_t *ids = list_candidates(scanner);
    SCOPED(array_free) struct known_process *before = TAKE(scanner->known);
    array_clear(scanner->matches);
    scanner->names_read = 0;
    scanner->turn++;
    size_t rounds = arrlenu(ids) / OLD_ONES_READ + 1, at = 0;
    array_each(id, ids) {
        while (at < arrlenu(before) && before[at].pid < *id)
            at++;
        bool is_known = at < arrlenu(before) && before[at].pid == *id;
        struct known_process process =
            is_known ? before[at] : (struct known_process){*id, before ? 0 : OLD_AGE, UNWANTED};
        /* By a hash, since positions shift and ids may come in strides. */
        bool has_turn = (hash_pair((uint64_t)*id, 0) + scanner->turn) % rounds == 0;
        if (!is_known || has_turn || process.name != UNWANTED || is_young_and_due(process.age)) {
            process.name = find_name(scanner, process, has_turn);
            scanner->names_read++;
        }
        if (process.name >= 0)
            arrput(scanner->matches, ((struct process_match){*id, (size_t)process.name}));
        process.age += process.age < OLD_AGE;
        /* An id is handed out a moment before its process shows. */
        if (process.name != GONE || !is_known)
            arrput(scanner->known, process);
    }
}

void process_scanner_clear(struct process_scanner *scanner)
{
    arrfree(scanner->matches);
    arrfree(scanner->known);
}
