#include "target/live/kinship.h"

#include <errno.h>
#include <linux/kcmp.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/array.h"
#include "base/scope.h"

enum { STREAMS = 3, MOST_DESCRIPTORS = 1024 };

struct kinship kinship_of(pid_t pid, const struct proc_stat *stat)
{
    return (struct kinship){pid, stat->group, stat->session, stat->stack_start, 0};
}

/* Adds the streams that this descriptor is a copy of. False if the process may not be compared. */
static bool add_streams(uint32_t *streams, pid_t pid, int fd, const pid_t *references)
{
    for (int bit = 0; bit < KINSHIP_REFERENCES * STREAMS; bit++) {
        pid_t reference = references[bit / STREAMS];
        long order =
            reference ? syscall(SYS_kcmp, reference, pid, KCMP_FILE, bit % STREAMS, fd) : 1;
        if (order < 0 && errno != EBADF && errno != ESRCH)
            return false;
        *streams |= (uint32_t)(order == 0) << bit;
    }
    return true;
}

uint32_t kinship_read_streams(pid_t pid, const pid_t references[static KINSHIP_REFERENCES])
{
    uint32_t streams = 0;
    for (int fd = 0; fd < STREAMS && add_streams(&streams, pid, fd, references); fd++)
        continue;
    return streams;
}

uint32_t kinship_read_held_streams(pid_t pid, const pid_t references[static KINSHIP_REFERENCES])
{
    SCOPED(array_free) int *fds = proc_list(AT_FDCWD, proc_path("/proc/%d/fd", pid).text);
    uint32_t streams = 0;
    if (!fds || arrlenu(fds) > MOST_DESCRIPTORS)
        return UINT32_MAX;
    array_each(fd, fds)
        if (!add_streams(&streams, pid, *fd, references))
            return UINT32_MAX;
    return streams;
}

bool kinship_shares_stream(const struct kinship *process, size_t reference)
{
    return process->streams >> (reference * STREAMS) & ((1U << STREAMS) - 1);
}

/* `other` may have made a group or a session of its own since it was read. */
static bool is_in(pid_t set, pid_t others_set, const struct kinship *other)
{
    return set == others_set || set == other->pid;
}

void kinship_add_ties(struct kinship *ties, const struct kinship *process,
                      const struct kinship *other)
{
    if (is_in(process->group, other->group, other))
        ties->group = process->group ?: -1;
    if (is_in(process->session, other->session, other))
        ties->session = process->session ?: -1;
    if (process->image == other->image)
        ties->image = process->image;
}

/* A group or a session that began outside our PID namespace shows as 0, and is -1 in a tie. */
static bool explains_set(pid_t tie, pid_t others_set, const struct kinship *other)
{
    return !tie || is_in(tie < 0 ? 0 : tie, others_set, other);
}

bool kinship_explains(const struct kinship *other, const struct kinship *ties)
{
    return explains_set(ties->group, other->group, other) &&
           explains_set(ties->session, other->session, other) &&
           (!ties->image || ties->image == other->image);
}

bool kinship_shares_folder(pid_t one, pid_t other)
{
    SCOPED(pointer_free)
    char *first = proc_read_link(AT_FDCWD, proc_path("/proc/%d/cwd", one).text);
    SCOPED(pointer_free)
    char *second = proc_read_link(AT_FDCWD, proc_path("/proc/%d/cwd", other).text);
    return first && second && strcmp(first, "/") != 0 && strcmp(first, second) == 0;
}
