#include "target/live/lookup.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

#include "base/array.h"
#include "base/scope.h"
#include "base/text.h"
#include "target/live/access.h"
#include "target/live/memory_files.h"
#include "target/live/process_table.h"
#include "target/live/task.h"

enum { MOST_LISTED = 12 };

bool lookup_is_pid(const char *target)
{
    return *target && !target[strspn(target, "0123456789")];
}

static bool has_long_name(int process, const char *name)
{
    /* The program is the first word; a script is the second. */
    size_t size = 0;
    SCOPED(pointer_free) char *words = memory_files_read_cmdline(process, &size);
    for (size_t at = 0, word = 0; at < size && word < 2; at += strlen(words + at) + 1, word++)
        if (strcmp(text_base_name(words + at), name) == 0)
            return true;
    SCOPED(pointer_free) char *program = proc_read_link(process, "exe");
    return program && strcmp(text_base_name(program), name) == 0;
}

bool lookup_is_called(pid_t pid, const char *name)
{
    struct proc_stat stat;
    if (!proc_peek_stat(pid, &stat) || strncmp(stat.name, name, PROC_NAME_SIZE - 1) != 0)
        return false;
    SCOPED(fd_close) int process = proc_open(pid);
    if (proc_state_is_dead(stat.state) && stat.threads <= 1)
        return false;
    return strlen(name) < PROC_NAME_SIZE || has_long_name(process, name);
}

pid_t *lookup_name(const char *name)
{
    SCOPED(array_free) pid_t *everyone = proc_list(AT_FDCWD, "/proc");
    pid_t *matches = NULL;
    array_each(pid, everyone)
        if (*pid != getpid() && lookup_is_called(*pid, name))
            arrput(matches, *pid);
    return matches;
}

/* Unlike /proc, getpgid() answers for every user's processes. */
static bool is_hidden(const char *number)
{
    long pid = strtol(number, NULL, 10);
    return pid > 0 && pid <= INT_MAX && getpgid((pid_t)pid) >= 0 && access_proc_hides_processes();
}

static pid_t *lookup_pid(const char *number, struct error *error)
{
    SCOPED(pointer_free) char *path = memory_format("/proc/%s/status", number);
    SCOPED(pointer_free) char *status = proc_read_all(AT_FDCWD, path, NULL);
    if (!status && is_hidden(number)) {
        error_format(error,
                     "no permission to sample process %s: /proc is mounted with hidepid, which "
                     "hides it from us; run 'sudo %s %s'",
                     number, program_invocation_name, number);
        return NULL;
    }
    if (!status) {
        error_format(error, "no such process: %s; 'ps -e' lists those that are running", number);
        return NULL;
    }
    pid_t *matches = NULL;
    arrput(matches, (pid_t)strtol(proc_field(status, "Tgid"), NULL, 10));
    return matches;
}

static void list_matches(const char *name, const pid_t *matches, struct error *error)
{
    error_format(error,
                 "%zu processes are called '%s'; give one's PID, or add --all:", arrlenu(matches),
                 name);
    for (size_t i = 0; i < arrlenu(matches) && i < MOST_LISTED; i++) {
        SCOPED(fd_close) int process = proc_open(matches[i]);
        SCOPED(pointer_free) char *command = memory_files_command(process);
        SCOPED(pointer_free) char *clean = text_clean_command(command);
        error_format(error, "%s\n  %7d  %.100s", error->message, matches[i], clean);
    }
    if (arrlenu(matches) > MOST_LISTED)
        error_format(error, "%s\n  and %zu more", error->message, arrlenu(matches) - MOST_LISTED);
}

pid_t *lookup_target(const char *target, bool all, struct error *error)
{
    if (lookup_is_pid(target))
        return lookup_pid(target, error);
    SCOPED(array_free) pid_t *matches = lookup_name(target);
    if (!matches) {
        error_format(error,
                     "no such process: none is called '%s'; give a PID, or a name exactly as "
                     "'ps -e' shows it",
                     target);
        access_mention_hidden(error);
    } else if (arrlenu(matches) > 1 && !all) {
        list_matches(target, matches, error);
    } else {
        return TAKE(matches);
    }
    return NULL;
}

pid_t *lookup_targets(const char **targets, bool all, struct error *error)
{
    SCOPED(array_free) pid_t *pids = NULL;
    array_each(target, targets) {
        SCOPED(array_free) pid_t *matches = lookup_target(*target, all, error);
        if (!matches)
            return NULL;
        array_each(pid, matches)
            arrput(pids, *pid);
    }
    return TAKE(pids);
}

pid_t *lookup_children(pid_t parent)
{
    if (!task_children_are_listed())
        return task_peek_children(parent);
    pid_t *all = NULL;
    SCOPED(array_free) pid_t *tids = proc_list_threads(parent);
    array_each(tid, tids) {
        SCOPED(array_free)
        pid_t *children = task_children(&(struct task){.tid = *tid, .directory = AT_FDCWD});
        array_extend(all, children);
    }
    return all;
}

pid_t *lookup_family(const pid_t *pids, bool with_descendants)
{
    pid_t *family = NULL;
    array_each(pid, pids)
        arrput(family, *pid);
    if (!with_descendants)
        return family;
    if (!task_children_are_listed()) {
        SCOPED(array_free) struct process_row *table = process_table_read();
        process_table_add_descendants(table, &family);
        return family;
    }
    for (size_t i = 0; i < arrlenu(family); i++) {
        SCOPED(array_free) pid_t *children = lookup_children(family[i]);
        array_extend(family, children);
    }
    return family;
}
