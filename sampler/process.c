#include "sampler/process.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/sorted.h"
#include "target/live/access.h"
#include "target/live/exit_status.h"
#include "target/live/namespace.h"
#include "target/live/process.h"

enum { DIRECTORY_LINKS = 2, PROCESS_DESCRIPTORS = 2 };

/* More new threads than this at once would hold up a tick for so long that time is lost, so they
 * queue for their first visit. However late a tick is, it takes a few steps along that queue. */
enum { MOST_FIRST_VISITS = 2048, FEWEST_STEPS = 16 };

/* In the search for a lock's owner in a container, which goes on at the next tick. */
enum { MOST_ID_READS = 64 };

enum stage { STAGE_LISTED, STAGE_PEEKED, STAGE_VISITED };

/* Small and side by side, since every tick reads them all. */
struct member {
    int64_t next_visit;
    pid_t tid;
    enum stage stage;
    struct thread *thread;
};

struct process {
    struct process_context *context;
    struct group_clock *clock;
    pid_t pid;
    /* Past the descriptor budget these are -1 and AT_FDCWD. The process is then reached by its PID,
     * and its start time tells it from a later one with that PID. */
    int directory, task_directory;
    uint64_t start_ticks;
    int pidfd; /* for its exit status, or -1 */
    struct address_space *space;
    struct runtime *runtime;
    struct member *members; /* array, by tid */
    long queued;            /* of those, how many have had no visit */
    struct lock_blame locks;
    struct process_usage usage;
    bool has_run;     /* since that was read */
    bool has_our_ids; /* it is in our PID namespace */
    bool has_gone, wants_listing, has_zombie_leader;
};

static bool read_leader(int directory, pid_t pid, struct proc_stat *leader)
{
    return directory >= 0 ? proc_read_stat(directory, proc_path("task/%d/stat", pid).text, leader)
                          : process_read_thread_stat(pid, pid, leader);
}

static void keep_directories(struct process *process, int *directory)
{
    struct descriptor_budget *budget = &process->context->descriptors;
    if (budget->spare < PROCESS_DESCRIPTORS || !descriptor_budget_allows(*directory))
        return;
    SCOPED(fd_close) int tasks = process_open_threads(*directory);
    if (!descriptor_budget_allows(tasks))
        return;
    budget->spare -= PROCESS_DESCRIPTORS;
    descriptor_budget_prepare(budget, tasks);
    process->directory = fd_take(directory);
    process->task_directory = fd_take(&tasks);
}

static void keep_pidfd(struct process *process)
{
    struct descriptor_budget *budget = &process->context->descriptors;
    if (process->directory < 0 || budget->spare <= budget->promised)
        return;
    SCOPED(fd_close) int pidfd = exit_status_open(process->pid);
    /* If the process is still there, the PID was still its own. */
    if (!descriptor_budget_allows(pidfd) || faccessat(process->directory, "stat", F_OK, 0) != 0)
        return;
    budget->spare--;
    process->pidfd = fd_take(&pidfd);
}

DEFINE_ORDER(by_tid, struct member, tid)

static struct member *find_by_inner_id(struct process *process, pid_t id)
{
    if (process->has_our_ids)
        return array_find(process->members, &(struct member){.tid = id}, by_tid);
    int reads_left = MOST_ID_READS;
    array_each(member, process->members)
        if (thread_inner_id(member->thread, &reads_left) == id)
            return member;
    return NULL;
}

static struct holder find_holder(void *process, pid_t owner)
{
    struct member *member = find_by_inner_id(process, owner);
    if (!member || member->stage != STAGE_VISITED)
        return (struct holder){0};
    struct holder holder = thread_as_holder(member->thread);
    /* It has woken unseen, and its next visit may be far off. */
    if (!holder.status &&
        member->next_visit > ((struct process *)process)->clock->elapsed.ticks + 1) {
        thread_expect_visit(member->thread);
        member->next_visit = 0;
    }
    return holder;
}

struct process *process_create(struct process_context *context, struct group_clock *clock,
                               pid_t pid, struct error *error)
{
    SCOPED(fd_close) int directory = proc_open(pid);
    if (directory < 0 && errno == EMFILE) {
        access_lacks_descriptors(error);
        return NULL;
    }
    struct proc_stat leader = {0};
    read_leader(directory, pid, &leader);
    if (!access_check(directory, pid, error))
        return NULL;
    struct process *process = NEW(struct process);
    *process = (struct process){
        .context = context,
        .clock = clock,
        .pid = pid,
        .directory = -1,
        .pidfd = -1,
        .task_directory = AT_FDCWD,
        .start_ticks = leader.start_ticks,
        .space = address_space_create(context->modules, pid),
        .has_our_ids = namespace_is_ours(pid, "pid"),
    };
    process->runtime = runtime_create(process->space);
    process->locks = (struct lock_blame){&clock->counts, process->space, process->runtime,
                                         find_holder,    process,        NULL};
    keep_directories(process, &directory);
    keep_pidfd(process);
    return process;
}

void process_destroy(struct process *process)
{
    array_each(member, process->members)
        thread_destroy(member->thread);
    lock_blame_clear(&process->locks);
    process->context->descriptors.promised -= process->queued;
    arrfree(process->members);
    runtime_destroy(process->runtime);
    address_space_destroy(process->space);
    if (process->directory >= 0) {
        close(process->task_directory);
        close(process->directory);
        process->context->descriptors.spare += PROCESS_DESCRIPTORS;
    }
    process->context->descriptors.spare += process->pidfd >= 0;
    fd_close(&process->pidfd);
    free(process);
}

pid_t process_pid(const struct process *process)
{
    return process->pid;
}

struct group_clock *process_clock(const struct process *process)
{
    return process->clock;
}

struct code_map process_code(const struct process *process)
{
    return address_space_code(process->space);
}

void process_list_sleepers(const struct process *process, struct sleepers *sleepers)
{
    arrput(sleepers->pids, process->pid);
    arrput(sleepers->totals, arrlenu(process->members));
    array_each(member, process->members)
        thread_list_if_asleep(member->thread, sleepers);
}

/* One that has gone is left without a thread, for drop_gone(). */
static void visit(struct process *process, struct member *member)
{
    if (member->stage != STAGE_VISITED) {
        member->stage = STAGE_VISITED;
        process->queued--;
        process->context->descriptors.promised--;
    }
    member->next_visit = thread_visit(member->thread, arrlenu(process->members));
    if (member->next_visit == THREAD_GONE) {
        thread_destroy(TAKE(member->thread));
        process->has_gone = true;
    }
}

static void drop_gone(struct process *process)
{
    if (!process->has_gone)
        return;
    size_t kept = 0;
    array_each(member, process->members)
        if (member->thread)
            process->members[kept++] = *member;
    arrsetlen(process->members, kept);
    process->has_gone = false;
    process->wants_listing = true;
}

static void visit_those_due(struct process *process)
{
    int64_t tick = process->clock->elapsed.ticks;
    for (size_t i = 0, count = arrlenu(process->members); i < count; i++)
        if (process->members[i].next_visit <= tick)
            visit(process, &process->members[i]);
    drop_gone(process);
}

/* A peek at a thread's state is far cheaper than a first visit. So all are peeked at first, and the
 * running ones get their visits before the sleepers. */
void process_drain_queue(struct process *process, int64_t deadline)
{
    int done = 0;
    for (enum stage stage = STAGE_LISTED; process->queued && stage < STAGE_VISITED; stage++) {
        array_each(member, process->members) {
            if (member->stage != stage)
                continue;
            if (++done > FEWEST_STEPS && clock_now() > deadline)
                break;
            if (stage == STAGE_LISTED && thread_peek_finds_asleep(member->thread))
                member->stage = STAGE_PEEKED;
            else
                visit(process, member);
        }
    }
    drop_gone(process);
}

bool process_has_queue(const struct process *process)
{
    return process->queued;
}

/* Unless it is queued it is visited at once, since many threads are short-lived. */
static void add_thread(struct process *process, pid_t tid, bool is_queued)
{
    struct process_context *context = process->context;
    struct task task = task_open(process->task_directory, tid, &context->descriptors);
    task.pid = process->pid;
    struct member member = {
        .next_visit = INT64_MAX,
        .tid = tid,
        .stage = is_queued ? STAGE_LISTED : STAGE_VISITED,
        .thread = thread_create(context, process->clock, process->pid, task, process->space,
                                process->runtime, &process->locks),
    };
    process->queued += is_queued;
    context->descriptors.promised += is_queued;
    if (!is_queued)
        member.next_visit = thread_visit(member.thread, arrlenu(process->members));
    if (member.next_visit == THREAD_GONE)
        thread_destroy(member.thread);
    else
        arrput(process->members, member);
}

static void compare_with_listing(struct process *process)
{
    SCOPED(array_free)
    pid_t *tids = process->directory >= 0 ? proc_list(process->task_directory, ".")
                                          : proc_list_threads(process->pid);
    array_sort(tids, proc_compare_ids);
    size_t known = arrlenu(process->members), listed = 0;
    bool is_queued = arrlenu(tids) > known + MOST_FIRST_VISITS && !process->context->visits_all;
    for (size_t i = 0; i < known; i++) {
        while (listed < arrlenu(tids) && tids[listed] < process->members[i].tid)
            add_thread(process, tids[listed++], is_queued);
        struct member *member = &process->members[i];
        if (listed < arrlenu(tids) && tids[listed] == member->tid) {
            listed++;
        } else {
            /* Probably gone, but a listing can skip threads while others exit. */
            thread_expect_visit(member->thread);
            member->next_visit = 0;
        }
    }
    while (listed < arrlenu(tids))
        add_thread(process, tids[listed++], is_queued);
    if (arrlenu(process->members) > known)
        array_sort(process->members, by_tid);

    struct proc_stat leader;
    process->has_zombie_leader = arrlenu(tids) > arrlenu(process->members) &&
                                 read_leader(process->directory, process->pid, &leader) &&
                                 leader.state == 'Z';
}

/* Whether it has ended, or its PID has passed to another. Fills `leader` if it can be read. */
static bool has_ended(const struct process *process, struct proc_stat *leader)
{
    if (process->directory >= 0)
        return proc_has_ended(process->directory);
    if (!read_leader(-1, process->pid, leader))
        return errno != EMFILE;
    return leader->start_ticks != process->start_ticks ||
           (leader->state == 'Z' && leader->threads == 1);
}

static size_t count_threads(int task_directory)
{
    struct stat listing = {0}; /* it has a link for each thread */
    fstat(task_directory, &listing);
    return listing.st_nlink - DIRECTORY_LINKS;
}

bool process_tick(struct process *process)
{
    struct proc_stat leader = {0};
    bool is_by_pid = process->directory < 0;
    if (is_by_pid && has_ended(process, &leader))
        return false;
    process->context->has_run = false;
    lock_blame_begin_tick(&process->locks);
    visit_those_due(process);
    lock_blame_end_tick(&process->locks);
    process->has_run |= process->context->has_run;
    size_t threads = is_by_pid ? (size_t)leader.threads : count_threads(process->task_directory);
    /* A thread that is exiting is no member, and a new one may take its place at any time, so the
     * count is compared with ours and not with the last. */
    size_t expected = arrlenu(process->members) + process->has_zombie_leader;
    if (process->wants_listing || threads != expected || !arrlenu(process->members))
        compare_with_listing(process);
    process->wants_listing = false;
    return arrlenu(process->members) || !has_ended(process, &leader);
}

struct fatal_signal process_fatal_signal(const struct process *process)
{
    int status;
    bool is_known = exit_status_read(process->pid, process->start_ticks, process->pidfd, &status);
    return fatal_signal_of(process->pid, is_known ? status : 0);
}

void process_flush(struct process *process, bool ends_streams)
{
    array_each(member, process->members)
        thread_flush(member->thread, ends_streams);
    lock_blame_flush(&process->locks);
}

void process_start_measuring(struct process *process, struct resource_meter *meter, bool is_child)
{
    process->usage = resource_meter_add(meter, process->start_ticks, is_child);
    process_measure(process, meter, true);
}

void process_measure(struct process *process, struct resource_meter *meter, bool even_if_idle)
{
    if (process->has_run || even_if_idle)
        resource_meter_update(meter, &process->usage, process->directory, process->pid);
    process->has_run = false;
}

void process_end_measuring(struct process *process, struct resource_meter *meter)
{
    /* With no directory, its PID may be another's by now. */
    if (process->directory >= 0)
        process_measure(process, meter, true);
    resource_meter_forget(meter, &process->usage);
}

void process_carry_over(struct process *process, struct stack_counts *next)
{
    array_each(member, process->members)
        thread_carry_over(member->thread, next);
}
