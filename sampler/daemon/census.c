#include "sampler/daemon/census.h"

#include <string.h>

#include "base/array.h"
#include "base/id_index.h"
#include "base/scope.h"
#include "sampler/target/lookup.h"
#include "sampler/target/proc.h"

enum { OLD_AGE = 64, OLD_ONES_READ = 200 };

struct resident {
    pid_t pid;
    unsigned age; /* in counts, up to OLD_AGE */
    bool matched;
};

/* Our naming workers have our name, and tracing them would take their exits from us. */
static bool is_ours(pid_t pid)
{
    struct proc_stat stat;
    return pid == getpid() ||
           (proc_read_stat(AT_FDCWD, proc_path("/proc/%d/stat", pid).text, &stat) &&
            stat.parent == getpid());
}

/* `comm` comes first, since `stat` adds up every thread of the process. */
static bool note_if_wanted(struct census *census, pid_t pid)
{
    char own_name[PROC_NAME_SIZE + 1];
    census->names_read++;
    if (!proc_read(AT_FDCWD, proc_path("/proc/%d/comm", pid).text, own_name, sizeof own_name) ||
        !*own_name)
        return false;
    own_name[strlen(own_name) - 1] = '\0';
    for (size_t i = 0; i < arrlenu(census->names); i++) {
        const char *name = census->names[i];
        if (name && strncmp(own_name, name, PROC_NAME_SIZE - 1) == 0 &&
            lookup_is_called(pid, name) && !is_ours(pid)) {
            arrput(census->matches, ((struct sighting){pid, i}));
            return true;
        }
    }
    return false;
}

static bool is_due_for_its_youth(unsigned age)
{
    return age < OLD_AGE && (age & (age - 1)) == 0;
}

void census_count(struct census *census)
{
    SCOPED(array_free) pid_t *pids = proc_list(AT_FDCWD, "/proc");
    array_sort(pids, proc_compare_ids);
    SCOPED(array_free) struct resident *before = TAKE(census->residents);
    array_clear(census->matches);
    census->names_read = 0;
    size_t rounds = arrlenu(pids) / OLD_ONES_READ + 1, known = 0;
    census->turn++;
    array_each(pid, pids) {
        while (known < arrlenu(before) && before[known].pid < *pid)
            known++;
        struct resident resident = {*pid, before ? 0 : OLD_AGE, false};
        if (known < arrlenu(before) && before[known].pid == *pid)
            resident = before[known];
        /* By a hash, since positions shift and PIDs may come in strides. */
        bool has_turn = (hash_pair((uint64_t)*pid, 0) + census->turn) % rounds == 0;
        if (!before || has_turn || resident.matched || is_due_for_its_youth(resident.age))
            resident.matched = note_if_wanted(census, *pid);
        resident.age += resident.age < OLD_AGE;
        arrput(census->residents, resident);
    }
}

void census_clear(struct census *census)
{
    arrfree(census->matches);
    arrfree(census->residents);
}
