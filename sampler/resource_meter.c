#include "sampler/resource_meter.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/id_index.h"
#include "base/scope.h"
#include "target/live/proc.h"

enum { MOST_CGROUPS = 64 };

struct metered_cgroup {
    struct cgroup cgroup;
    struct cgroup_cpu cpu;  /* at the last reading */
    int64_t throttled_time; /* since the last restart */
};

void resource_meter_clear(struct resource_meter *meter)
{
    array_each(metered, meter->cgroups)
        free(metered->cgroup.folder);
    arrfree(meter->cgroups);
    arrfree(meter->members);
}

static bool has_cgroup(const struct resource_meter *meter, const char *folder)
{
    array_each(metered, meter->cgroups)
        if (strcmp(metered->cgroup.folder, folder) == 0)
            return true;
    return false;
}

void resource_meter_add_cgroups(struct resource_meter *meter, pid_t pid)
{
    SCOPED(pointer_free) char *list = cgroups_read(pid);
    if (!list || hash_bytes(list, strlen(list)) == meter->last_cgroups)
        return;
    meter->last_cgroups = hash_bytes(list, strlen(list));
    SCOPED(cgroups_free) struct cgroup *cgroups = cgroups_find(list, "cpu");
    array_each(cgroup, cgroups) {
        struct cgroup_cpu cpu;
        if (arrlenu(meter->cgroups) < MOST_CGROUPS && !has_cgroup(meter, cgroup->folder) &&
            cgroup_read_cpu(cgroup, &cpu))
            arrput(meter->cgroups,
                   ((struct metered_cgroup){{TAKE(cgroup->folder), cgroup->is_v2}, cpu, 0}));
    }
}

static void convert(const struct proc_usage *from, double *to)
{
    double tick = (double)SECOND / (double)sysconf(_SC_CLK_TCK);
    to[RESOURCE_USER] = (double)from->user_ticks * tick;
    to[RESOURCE_SYSTEM] = (double)from->system_ticks * tick;
    to[RESOURCE_MINOR_FAULTS] = (double)from->minor_faults;
    to[RESOURCE_MAJOR_FAULTS] = (double)from->major_faults;
}

/* `statm` has pages: all, the resident ones, and those of them that are not anonymous. */
static bool read_memory(int directory, double *values)
{
    char text[PROC_STAT_SIZE], *rest = text;
    if (!proc_read(directory, "statm", text, sizeof text))
        return false;
    strtoull(rest, &rest, 10);
    double resident = (double)strtoull(rest, &rest, 10), shared = (double)strtoull(rest, &rest, 10);
    /* A process that is exiting has none. */
    if (resident) {
        values[RESOURCE_RSS] = resident * getpagesize();
        values[RESOURCE_ANONYMOUS] = fmax(0, resident - shared) * getpagesize();
    }
    return resident > 0;
}

struct process_usage resource_meter_add(struct resource_meter *meter, uint64_t start_ticks,
                                        bool is_child)
{
    if (!is_child)
        meter->added_ticks = proc_ticks_now();
    return (struct process_usage){.is_known = is_child && start_ticks > meter->added_ticks,
                                  .is_child = is_child};
}

static bool has_member(const struct resource_meter *meter, pid_t pid)
{
    array_each(member, meter->members)
        if ((*member)->pid == pid)
            return true;
    return false;
}

/* Its children may have been added before it. */
static void add_member(struct resource_meter *meter, struct process_usage *usage, pid_t pid)
{
    array_each(member, meter->members)
        (*member)->is_child |= (*member)->parent == pid;
    usage->pid = pid;
    arrput(meter->members, usage);
}

static void note_parent(const struct resource_meter *meter, struct process_usage *usage,
                        pid_t parent)
{
    if (parent == usage->parent)
        return;
    usage->is_child = (usage->is_child && !usage->parent) || has_member(meter, parent);
    usage->parent = parent;
}

void resource_meter_update(struct resource_meter *meter, struct process_usage *usage, int directory,
                           pid_t pid)
{
    SCOPED(fd_close) int opened = directory < 0 ? proc_open(pid) : -1;
    directory = directory < 0 ? opened : directory;
    struct proc_stat stat;
    if (!proc_read_stat(directory, "stat", &stat)) {
        /* At once, since its parent's counters may have it already. */
        if (errno == ESRCH || errno == ENOENT)
            resource_meter_forget(meter, usage);
        return;
    }
    struct process_usage before = *usage;
    usage->is_known = true;
    if (!usage->pid)
        add_member(meter, usage, pid);
    note_parent(meter, usage, stat.parent);
    convert(&stat.own, usage->own);
    convert(&stat.reaped, usage->reaped);
    if (read_memory(directory, usage->own)) {
        if (!stat.is_forked)
            usage->inherited = 0;
        else if (before.is_known && !before.parent)
            usage->inherited = usage->own[RESOURCE_ANONYMOUS];
        usage->own[RESOURCE_ANONYMOUS] = fmax(0, usage->own[RESOURCE_ANONYMOUS] - usage->inherited);
    }
    for (size_t i = before.is_known ? 0 : RESOURCE_FIRST_LEVEL; i < RESOURCE_COUNT; i++)
        meter->values[i] += usage->own[i] - before.own[i];
    for (size_t i = 0; before.is_known && i < RESOURCE_FIRST_LEVEL; i++)
        meter->reaped[i] += usage->reaped[i] - before.reaped[i];
}

void resource_meter_forget(struct resource_meter *meter, struct process_usage *usage)
{
    for (size_t i = 0; usage->is_child && i < RESOURCE_FIRST_LEVEL; i++)
        meter->ended[i] += usage->own[i] + usage->reaped[i];
    for (size_t i = RESOURCE_FIRST_LEVEL; i < RESOURCE_COUNT; i++)
        meter->values[i] -= usage->own[i];
    for (size_t i = arrlenu(meter->members); i-- > 0;)
        if (meter->members[i] == usage)
            arrdelswap(meter->members, i);
    *usage = (struct process_usage){0};
}

/* Only the one that was throttled most counts, since nested ones are throttled at the same time. */
static void read_cgroups(struct resource_meter *meter)
{
    for (size_t i = arrlenu(meter->cgroups); i-- > 0;) {
        struct metered_cgroup *metered = &meter->cgroups[i];
        struct cgroup_cpu before = metered->cpu;
        if (!cgroup_read_cpu(&metered->cgroup, &metered->cpu)) {
            free(metered->cgroup.folder);
            arrdelswap(meter->cgroups, i);
            meter->last_cgroups = 0;
            continue;
        }
        int64_t more = metered->cpu.throttled_time - before.throttled_time;
        if (before.limit)
            metered->throttled_time += MAX(0, more);
        if ((double)metered->throttled_time > meter->values[RESOURCE_THROTTLED]) {
            meter->values[RESOURCE_THROTTLED] = (double)metered->throttled_time;
            meter->values[RESOURCE_CPU_LIMIT] = round(1000 * metered->cpu.limit);
        }
    }
}

struct resource_reading resource_meter_read(struct resource_meter *meter)
{
    read_cgroups(meter);
    double *values = meter->latest.values;
    for (size_t i = 0; i < RESOURCE_FIRST_LEVEL; i++) {
        if (meter->counts_children)
            meter->unseen[i] = fmax(meter->unseen[i], meter->reaped[i] - meter->ended[i]);
        values[i] = meter->values[i] + meter->unseen[i];
    }
    for (size_t i = RESOURCE_FIRST_LEVEL; i < RESOURCE_COUNT; i++)
        if (meter->values[RESOURCE_RSS] > 0 || i == RESOURCE_CPU_LIMIT)
            values[i] = meter->values[i];
    return meter->latest;
}

void resource_meter_restart(struct resource_meter *meter)
{
    for (size_t i = 0; i < RESOURCE_FIRST_LEVEL; i++) {
        /* A child that has ended may be waited for later. */
        meter->ended[i] = fmax(0, meter->ended[i] + meter->unseen[i] - meter->reaped[i]);
        meter->values[i] = meter->reaped[i] = meter->unseen[i] = 0;
    }
    meter->values[RESOURCE_CPU_LIMIT] = 0;
    meter->latest = (struct resource_reading){0};
    array_each(metered, meter->cgroups)
        metered->throttled_time = 0;
}
