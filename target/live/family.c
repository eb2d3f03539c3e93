#include "target/live/family.h"

#include "base/array.h"
#include "base/duration.h"
#include "base/scope.h"
#include "target/live/kinship.h"
#include "target/live/namespace.h"
#include "target/live/process.h"
#include "target/live/process_table.h"

/* A new id may show only at the look after the one that learnt of it. */
enum { RECENT_LOOKS = 2 };

/* Each costs a system call at each look that finds a new task. With more, all orphans are doubted.
 */
enum { MOST_OUTSIDERS = 512 };

#define SWEEP_INTERVAL (100 * MILLISECOND)

/* One that has gone is kept for the next looks, since its last act may have been a fork. */
struct member {
    struct kinship kinship;
    size_t label;
    uint64_t start_ticks;
    bool is_root;
    int64_t gone_at; /* a look, or 0 */
};

struct outsider {
    struct kinship kinship;
    bool is_adopter; /* the family's orphans may be given to it */
    int64_t cpu_time;
    uint64_t faults;                    /* with those of the children that it has reaped */
    int64_t ran_at, forked_at, gone_at; /* looks, or 0. It only may have forked. */
};

struct family {
    struct member *members;               /* array */
    struct outsider *outsiders;           /* array */
    struct family_member *joined;         /* array */
    pid_t references[KINSHIP_REFERENCES]; /* the first roots */
    pid_t self, newest;
    uint64_t own_image; /* which our workers have, and a command until its execve() */
    int64_t look, swept_at;
    bool has_new_roots, has_too_many_outsiders;
};

struct family *family_create(void)
{
    struct family *family = NEW(struct family);
    struct proc_stat own = {0};
    process_read_thread_stat(getpid(), getpid(), &own);
    *family = (struct family){.self = getpid(), .own_image = own.stack_start, .look = RECENT_LOOKS};
    return family;
}

void family_destroy(struct family *family)
{
    arrfree(family->members);
    arrfree(family->outsiders);
    arrfree(family->joined);
    free(family);
}

static struct member *find_member(const struct family *family, pid_t pid)
{
    array_each(member, family->members)
        if (member->kinship.pid == pid)
            return member;
    return NULL;
}

static struct outsider *find_outsider(const struct family *family, pid_t pid)
{
    array_each(outsider, family->outsiders)
        if (outsider->kinship.pid == pid)
            return outsider;
    return NULL;
}

static bool is_recent(const struct family *family, int64_t look)
{
    return look > family->look - RECENT_LOOKS;
}

/* One that is exiting has lost its image and its streams, so keeps those that were known. */
static bool read_kinship(struct kinship *kinship, struct proc_stat *stat)
{
    if (!process_read_thread_stat(kinship->pid, kinship->pid, stat))
        return false;
    struct kinship before = *kinship;
    *kinship = kinship_of(before.pid, stat);
    kinship->image = kinship->image ?: before.image;
    kinship->streams = before.streams;
    return true;
}

void family_remove(struct family *family, pid_t pid)
{
    struct member *member = find_member(family, pid);
    if (member)
        arrdel(family->members, (size_t)(member - family->members));
    struct outsider *outsider = find_outsider(family, pid);
    if (outsider)
        arrdelswap(family->outsiders, (size_t)(outsider - family->outsiders));
    for (size_t i = 0; i < KINSHIP_REFERENCES; i++)
        if (family->references[i] == pid)
            family->references[i] = 0;
}

void family_add(struct family *family, pid_t pid, size_t label, bool is_root)
{
    const struct member *known = find_member(family, pid);
    if (known && !known->gone_at)
        return;
    family_remove(family, pid);
    struct member member = {.kinship.pid = pid, .label = label, .is_root = is_root};
    struct proc_stat stat = {0};
    /* Of one that has gone already, nothing but its id must count as a tie. */
    if (!read_kinship(&member.kinship, &stat))
        member.kinship.group = member.kinship.session = pid;
    member.start_ticks = stat.start_ticks;
    arrput(family->members, member);
    family->has_new_roots |= is_root;
}

static void join(struct family *family, pid_t pid, size_t label)
{
    family_add(family, pid, label, false);
    arrput(family->joined, ((struct family_member){pid, label, false}));
}

/* Gives the member that shares the most with the process, if any shares anything. */
static const struct member *find_ties(const struct family *family, const struct kinship *process,
                                      struct kinship *ties)
{
    const struct member *closest = NULL;
    *ties = (struct kinship){.streams = process->streams};
    for (size_t i = 0; i < KINSHIP_REFERENCES && !closest; i++)
        if (kinship_shares_stream(process, i))
            closest = find_member(family, family->references[i]);
    array_each(member, family->members) {
        struct kinship before = *ties;
        kinship_add_ties(ties, process, &member->kinship);
        if (ties->image == family->own_image)
            ties->image = before.image;
        if (ties->image != before.image || (ties->group != before.group && !ties->image) ||
            (ties->session != before.session && !closest))
            closest = member;
    }
    return closest;
}

static uint64_t faults_of(const struct proc_stat *stat)
{
    return stat->own.minor_faults + stat->reaped.minor_faults;
}

/* A process's own `stat` has the counters of all its threads. */
static void read_outsider(const struct family *family, struct outsider *outsider, bool even_if_idle)
{
    if (outsider->gone_at)
        return;
    int64_t cpu_time = process_cpu_time(outsider->kinship.pid);
    if (cpu_time == outsider->cpu_time && !even_if_idle)
        return;
    struct proc_stat stat;
    if (cpu_time < 0 || !proc_peek_stat(outsider->kinship.pid, &stat)) {
        outsider->gone_at = outsider->forked_at = outsider->ran_at = family->look;
        return;
    }
    if (faults_of(&stat) != outsider->faults)
        outsider->forked_at = outsider->ran_at = family->look;
    if (cpu_time != outsider->cpu_time || stat.state == 'R')
        outsider->ran_at = family->look;
    outsider->cpu_time = cpu_time;
    outsider->faults = faults_of(&stat);
    outsider->kinship.group = stat.group;
    outsider->kinship.session = stat.session;
    outsider->kinship.image = stat.stack_start ?: outsider->kinship.image;
}

/* Gives NULL if it has no ties and so is of no concern. */
static struct outsider *watch(struct family *family, struct kinship kinship, bool is_adopter)
{
    struct kinship ties;
    if (!is_adopter && !find_ties(family, &kinship, &ties))
        return NULL;
    if (!is_adopter && arrlenu(family->outsiders) >= MOST_OUTSIDERS) {
        family->has_too_many_outsiders = true;
        return NULL;
    }
    arrput(family->outsiders, ((struct outsider){kinship, .is_adopter = is_adopter}));
    read_outsider(family, &arrlast(family->outsiders), true);
    return &arrlast(family->outsiders);
}

static void add_descendants(struct family *family, const struct process_row *table)
{
    for (size_t i = 0; i < arrlenu(family->members); i++) {
        struct member parent = family->members[i];
        SCOPED(array_free) pid_t *children = NULL;
        if (!parent.gone_at)
            process_table_add_children(table, parent.kinship.pid, &children);
        array_each(child, children)
            if (*child != family->self && !find_member(family, *child))
                join(family, *child, parent.label);
    }
}

/* Any ancestor may be a subreaper. Failing those, orphans go to their PID namespace's init. */
static void add_adopters(pid_t **adopters, const struct process_row *table, pid_t root)
{
    arrput(*adopters, 1);
    const struct process_row *row =
        array_find((struct process_row *)table, &root, proc_compare_ids);
    for (size_t steps = 0; row && steps < arrlenu(table); steps++) {
        arrput(*adopters, row->stat.parent);
        row = array_find((struct process_row *)table, &row->stat.parent, proc_compare_ids);
    }
    uint64_t inner = namespace_is_ours(root, "pid") ? 0 : namespace_inode(root, "pid");
    array_each(other, table)
        if (inner && namespace_inode(other->pid, "pid") == inner &&
            namespace_inner_tid(other->pid) == 1)
            arrput(*adopters, other->pid);
}

void family_prepare(struct family *family)
{
    if (!family->has_new_roots)
        return;
    family->has_new_roots = family->has_too_many_outsiders = false;
    SCOPED(array_free) struct process_row *table = process_table_read();
    add_descendants(family, table);
    SCOPED(array_free) pid_t *adopters = NULL;
    size_t count = 0;
    memset(family->references, 0, sizeof family->references);
    array_each(member, family->members) {
        if (member->is_root && count < KINSHIP_REFERENCES)
            family->references[count++] = member->kinship.pid;
        if (member->is_root)
            add_adopters(&adopters, table, member->kinship.pid);
    }
    array_sort(adopters, proc_compare_ids);
    array_clear(family->outsiders);
    array_each(row, table) {
        if (row->stat.is_kernel_thread || row->pid == family->self ||
            row->stat.parent == family->self || find_member(family, row->pid))
            continue;
        struct kinship kinship = kinship_of(row->pid, &row->stat);
        kinship.streams = kinship_read_streams(row->pid, family->references);
        struct outsider *outsider =
            watch(family, kinship, array_find(adopters, &row->pid, proc_compare_ids));
        if (outsider)
            outsider->ran_at = outsider->forked_at = 0;
    }
}

/* Whether it has something from an outsider that no member could have given it. */
static bool is_tied_outside(const struct family *family, const struct kinship *process,
                            const struct kinship *ties)
{
    struct kinship others = {0};
    array_each(outsider, family->outsiders)
        kinship_add_ties(&others, process, &outsider->kinship);
    bool is_in_other_session =
        others.session || (process->session != process->pid &&
                           (!process->session || !process_has_exited(process->session)));
    return (others.group && !ties->group) || (others.image && !ties->image) ||
           (is_in_other_session && !ties->session);
}

/* An adopter, such as a shell or a supervisor, may hand down a stream that it keeps under another
 * number. */
static bool could_hand_down(const struct family *family, const struct outsider *outsider,
                            struct kinship ties)
{
    uint32_t lacking = ties.streams & ~outsider->kinship.streams;
    if (!kinship_explains(&outsider->kinship, &ties))
        return false;
    if (lacking && outsider->is_adopter)
        lacking &= ~kinship_read_held_streams(outsider->kinship.pid, family->references);
    return !lacking;
}

enum origin { ORIGIN_OUTSIDE, ORIGIN_UNKNOWN, ORIGIN_FAMILY };

static enum origin eliminate(struct family *family, struct kinship ties, pid_t parent)
{
    enum origin origin = family->has_too_many_outsiders ? ORIGIN_UNKNOWN : ORIGIN_FAMILY;
    array_each(outsider, family->outsiders) {
        /* The CPU clock lags behind a thread that is running. */
        read_outsider(family, outsider, true);
        /* The parent's own vfork() need cause no fault. */
        bool is_parent = outsider->kinship.pid == parent;
        if (!is_recent(family, is_parent ? outsider->ran_at : outsider->forked_at) ||
            !could_hand_down(family, outsider, ties))
            continue;
        if (is_parent)
            return ORIGIN_OUTSIDE;
        origin = ORIGIN_UNKNOWN;
    }
    return origin;
}

static const struct member *find_root_in_folder(const struct family *family, pid_t pid)
{
    for (size_t i = 0; i < KINSHIP_REFERENCES; i++)
        if (family->references[i] && kinship_shares_folder(family->references[i], pid))
            return find_member(family, family->references[i]);
    return NULL;
}

/* For the new child of an adopter. Gives whether it has joined. */
static bool judge(struct family *family, const struct kinship *process,
                  const struct proc_stat *stat)
{
    struct proc_stat ignored;
    array_each(member, family->members)
        if (!member->gone_at)
            read_kinship(&member->kinship, &ignored);
    struct kinship ties;
    const struct member *closest = find_ties(family, process, &ties);
    if (is_tied_outside(family, process, &ties))
        return false;
    enum origin origin = closest ? eliminate(family, ties, stat->parent) : ORIGIN_UNKNOWN;
    if (origin == ORIGIN_OUTSIDE)
        return false;
    if (origin == ORIGIN_FAMILY) {
        join(family, process->pid, closest->label);
        return true;
    }
    /* A session alone, or nothing, is too little even for a doubt. */
    if (!ties.group && !ties.image && !ties.streams)
        closest = kinship_shares_folder(stat->parent, process->pid)
                      ? NULL
                      : find_root_in_folder(family, process->pid);
    if (closest && !stat->is_exiting)
        arrput(family->joined, ((struct family_member){process->pid, closest->label, true}));
    return false;
}

static uint64_t start_ticks_of(pid_t pid)
{
    struct proc_stat stat;
    return process_read_thread_stat(pid, pid, &stat) ? stat.start_ticks : 0;
}

static void take_new_process(struct family *family, const struct new_task *task)
{
    /* Its id may have been another's, or it was found in another way just now. */
    const struct member *known = find_member(family, task->pid);
    if (known && !known->gone_at && known->start_ticks == start_ticks_of(task->pid))
        return;
    family_remove(family, task->pid);
    const struct member *parent = find_member(family, task->parent);
    if (parent) {
        join(family, task->pid, parent->label);
        return;
    }
    const struct outsider *outsider = find_outsider(family, task->parent);
    struct kinship kinship = {.pid = task->pid};
    struct proc_stat stat;
    if (!outsider || !read_kinship(&kinship, &stat) || kinship.image == family->own_image)
        return;
    kinship.streams = stat.is_exiting && !outsider->is_adopter
                          ? outsider->kinship.streams
                          : kinship_read_streams(task->pid, family->references);
    if (!outsider->is_adopter || !judge(family, &kinship, &stat))
        watch(family, kinship, false);
}

static void sweep(struct family *family)
{
    family->swept_at = clock_now();
    for (size_t i = arrlenu(family->members); i-- > 0;) {
        struct member *member = &family->members[i];
        if (!member->gone_at && process_cpu_time(member->kinship.pid) < 0)
            member->gone_at = family->look;
        if (member->gone_at && !is_recent(family, member->gone_at))
            family_remove(family, member->kinship.pid);
    }
    for (size_t i = arrlenu(family->outsiders); i-- > 0;)
        if (family->outsiders[i].gone_at && !is_recent(family, family->outsiders[i].gone_at))
            arrdelswap(family->outsiders, i);
}

struct family_member *family_look(struct family *family, const struct new_tasks *tasks)
{
    family->look++;
    bool is_due = clock_now() - family->swept_at > SWEEP_INTERVAL;
    if (is_due || tasks->newest != family->newest)
        array_each(outsider, family->outsiders)
            read_outsider(family, outsider, false);
    family->newest = tasks->newest;
    array_each(task, tasks->found)
        if (task->tid == task->pid)
            take_new_process(family, task);
    if (is_due)
        sweep(family);
    return TAKE(family->joined);
}
