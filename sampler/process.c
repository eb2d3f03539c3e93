#include "sampler/process.h"

#include <errno.h>
#include <sys/param.h>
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

/* In a wide group, a process's CPU clock is read this often. It tells far sooner than random visits
 * that a sleeper has set to work, at the price of one system call for all threads. */
enum { PERIODS_BETWEEN_CHECKS = 16 };

/* In a process with more threads, that news is too vague to visit them all. */
enum { MOST_ROUSED = 32 };

/* In the search for a lock's owner in a container, which goes on at the next tick. */
enum { MOST_ID_READS = 64 };

/* Small and side by side, since every tick reads them all. */
struct member {
    int64_t next_visit;
    pid_t tid;
    enum stage stage;
    struct thread *thread;
};

struct process {
    struct thread_owner owner;
    /* Past the descriptor budget these are -1 and AT_FDCWD. The process is then reached by its PID,
     * and its start time tells it from a later one with that PID. */
    int directory, task_directory;
    uint64_t start_ticks;
    int pidfd;              /* for its exit status, or -1 */
    struct member *members; /* array, by tid */
    long queued;            /* of those, how many have had no visit */
    struct lock_blame locks;
    struct process_usage usage;
    int64_t next_visit;           /* the earliest of its members' */
    int64_t cpu_time, next_check; /* at the last check, and the period of the next */
    int64_t quiet_since;          /* the period of the last check that found it had run; or 0 */
    int64_t measured_cpu_time;
    bool has_run;        /* since that was read */
    bool has_our_ids;    /* it is in our PID namespace */
    bool is_one_of_many; /* that were added at once */
    bool has_gone, wants_listing, has_zombie_leader;
};

static bool read_leader(int directory, pid_t pid, struct proc_stat *leader)
{
    return directory >= 0 ? proc_read_stat(directory, proc_path("task/%d/stat", pid).text, leader)
                          : process_read_thread_stat(pid, pid, leader);
}

static void keep_directories(struct process *process, int *directory)
{
    struct descriptor_budget *budget = &process->owner.context->descriptors;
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
    struct descriptor_budget *budget = &process->owner.context->descriptors;
    if (process->directory < 0 || budget->spare <= budget->promised)
        return;
    SCOPED(fd_close) int pidfd = exit_status_open(process->owner.pid);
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
        member->next_visit > ((struct process *)process)->owner.clock->elapsed.ticks + 1) {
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
        .owner = {context, clock, pid, .space = address_space_create(context->modules, pid),
                  .locks = &process->locks},
        .directory = -1,
        .pidfd = -1,
        .task_directory = AT_FDCWD,
        .start_ticks = leader.start_ticks,
        .cpu_time = clock->is_wide ? process_cpu_time(pid) : 0,
        .next_check = clock->elapsed.periods + pid % PERIODS_BETWEEN_CHECKS,
        .has_our_ids = namespace_is_ours(pid, "pid"),
    };
    stpcpy(process->owner.name, leader.name);
    process->owner.runtime = runtime_create(process->owner.space);
    process->locks = (struct lock_blame){
        &clock->counts, process->owner.space, process->owner.runtime, find_holder, process, NULL};
    keep_directories(process, &directory);
    keep_pidfd(process);
    process->is_one_of_many = clock->is_wide && !context->is_ticking;
    return process;
}

void process_destroy(struct process *process)
{
    array_each(member, process->members)
        thread_destroy(member->thread);
    lock_blame_clear(&process->locks);
    process->owner.context->descriptors.promised -= process->queued;
    arrfree(process->members);
    runtime_destroy(process->owner.runtime);
    address_space_destroy(process->owner.space);
    if (process->directory >= 0) {
        close(process->task_directory);
        close(process->directory);
        process->owner.context->descriptors.spare += PROCESS_DESCRIPTORS;
    }
    process->owner.context->descriptors.spare += process->pidfd >= 0;
    fd_close(&process->pidfd);
    free(process);
}

pid_t process_pid(const struct process *process)
{
    return process->owner.pid;
}

bool process_is_32_bit(const struct process *process)
{
    return process->owner.is_32_bit;
}

struct group_clock *process_clock(const struct process *process)
{
    return process->owner.clock;
}

struct code_map process_code(const struct process *process)
{
    return address_space_code(process->owner.space);
}

void process_list_sleepers(const struct process *process, struct sleepers *sleepers)
{
    arrput(sleepers->pids, process->owner.pid);
    size_t total = 0;
    array_each(member, process->members) {
        total += !thread_is_kernel_worker(member->thread);
        thread_list_if_asleep(member->thread, sleepers);
    }
    arrput(sleepers->totals, total);
}

/* One that has gone is left without a thread, for drop_gone(). */
static void visit(struct process *process, struct member *member)
{
    if (member->stage != STAGE_VISITED) {
        member->stage = STAGE_VISITED;
        process->queued--;
        process->owner.context->descriptors.promised--;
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
    int64_t tick = process->owner.clock->elapsed.ticks;
    for (size_t i = 0, count = arrlenu(process->members); i < count; i++)
        if (process->members[i].next_visit <= tick)
            visit(process, &process->members[i]);
    drop_gone(process);
}

void process_drain_queue(struct process *process, struct queue_pass *pass)
{
    for (size_t i = 0; process->queued && i < arrlenu(process->members); i++) {
        struct member *member = &process->members[i];
        if (member->stage != pass->stage)
            continue;
        if (++pass->steps > FEWEST_STEPS && clock_now() > pass->deadline)
            break;
        if (pass->stage == STAGE_LISTED && thread_peek_finds_asleep(member->thread))
            member->stage = STAGE_PEEKED;
        else
            visit(process, member);
        process->next_visit = 0;
    }
    drop_gone(process);
}

/* Unless it is queued it is visited at once, since many threads are short-lived. */
static void add_thread(struct process *process, pid_t tid, bool is_queued)
{
    struct process_context *context = process->owner.context;
    struct task task = task_open(process->task_directory, tid, &context->descriptors);
    task.pid = process->owner.pid;
    struct member member = {
        .next_visit = INT64_MAX,
        .tid = tid,
        .stage = is_queued ? STAGE_LISTED : STAGE_VISITED,
        .thread = thread_create(&process->owner, task),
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
                                          : proc_list_threads(process->owner.pid);
    array_sort(tids, proc_compare_ids);
    size_t known = arrlenu(process->members), listed = 0;
    const struct process_context *context = process->owner.context;
    bool is_queued = !context->visits_all && (arrlenu(tids) > known + MOST_FIRST_VISITS ||
                                              (!known && process->is_one_of_many));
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
                                 read_leader(process->directory, process->owner.pid, &leader) &&
                                 leader.state == 'Z';
}

/* Whether it has ended, or its PID has passed to another. Fills `leader` if it can be read. */
static bool has_ended(const struct process *process, struct proc_stat *leader)
{
    if (process->directory >= 0)
        return proc_has_ended(process->directory);
    if (!read_leader(-1, process->owner.pid, leader))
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

static void rouse(struct process *process)
{
    int64_t tick = process->owner.clock->elapsed.ticks;
    for (size_t i = 0, count = arrlenu(process->members); count <= MOST_ROUSED && i < count; i++) {
        struct member *member = &process->members[i];
        if (member->stage == STAGE_VISITED && member->next_visit > tick + 1) {
            thread_expect_visit(member->thread);
            member->next_visit = 0;
        }
    }
}

/* What it has used since the last check, if one is due; else 0. Much if it has gone. */
static int64_t check_cpu_time(struct process *process)
{
    const struct group_clock *clock = process->owner.clock;
    if (!clock->is_wide || clock->elapsed.periods < process->next_check)
        return 0;
    process->next_check = clock->elapsed.periods + PERIODS_BETWEEN_CHECKS;
    int64_t before = process->cpu_time;
    process->cpu_time = process_cpu_time(process->owner.pid);
    return process->cpu_time < before ? INT64_MAX : process->cpu_time - before;
}

/* One that has not run has no new threads either. */
static bool is_dormant(const struct process *process)
{
    return process->owner.clock->is_wide && !process->wants_listing &&
           process->owner.clock->elapsed.ticks < process->next_visit &&
           !arrlenu(process->locks.locks);
}

static bool visit_and_list(struct process *process, bool may_have_grown)
{
    struct proc_stat leader = {0};
    bool is_by_pid = process->directory < 0;
    if (is_by_pid && has_ended(process, &leader))
        return false;
    process->owner.context->has_run = false;
    lock_blame_begin_tick(&process->locks);
    visit_those_due(process);
    lock_blame_end_tick(&process->locks);
    process->has_run |= process->owner.context->has_run;
    if (!may_have_grown && !process->wants_listing && arrlenu(process->members))
        return true;
    size_t threads = is_by_pid ? (size_t)leader.threads : count_threads(process->task_directory);
    /* A thread that is exiting is no member, and a new one may take its place at any time, so the
     * count is compared with ours and not with the last. */
    size_t expected = arrlenu(process->members) + process->has_zombie_leader;
    if (process->wants_listing || threads != expected || !arrlenu(process->members))
        compare_with_listing(process);
    process->wants_listing = false;
    return arrlenu(process->members) || !has_ended(process, &leader);
}

/* True once, when it has run a little and then not at all. It may have got stuck. */
static bool has_fallen_quiet(struct process *process, int64_t used)
{
    int64_t now = process->owner.clock->elapsed.periods;
    bool has_fallen =
        process->quiet_since && now - process->quiet_since > 2 * PERIODS_BETWEEN_CHECKS;
    if (used || has_fallen)
        process->quiet_since = used ? now : 0;
    return has_fallen;
}

bool process_tick(struct process *process)
{
    int64_t used = check_cpu_time(process);
    bool is_roused = has_fallen_quiet(process, used) || used >= THREAD_NOTABLE_RUN_TIME;
    if (!used && !is_roused && is_dormant(process))
        return true;
    bool is_wide = process->owner.clock->is_wide;
    process->owner.is_still = is_wide && !process->quiet_since;
    if (!visit_and_list(process, !is_wide || used || !process->next_visit))
        return false;
    if (!is_wide)
        return true;
    if (is_roused)
        rouse(process);
    process->next_visit = arrlenu(process->members) ? INT64_MAX : 0;
    array_each(member, process->members)
        process->next_visit = MIN(process->next_visit, member->next_visit);
    return true;
}

void process_expect_thread(struct process *process)
{
    process->next_visit = 0;
}

struct fatal_signal process_fatal_signal(const struct process *process)
{
    int status;
    bool is_known =
        exit_status_read(process->owner.pid, process->start_ticks, process->pidfd, &status);
    return fatal_signal_of(process->owner.pid, is_known ? status : 0);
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
    if (even_if_idle && process->owner.clock->is_wide) {
        int64_t before = process->measured_cpu_time;
        process->measured_cpu_time = process_cpu_time(process->owner.pid);
        even_if_idle = !before || process->measured_cpu_time != before;
    }
    if (process->has_run || even_if_idle)
        resource_meter_update(meter, &process->usage, process->directory, process->owner.pid);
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
