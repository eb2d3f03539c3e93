#include "sampler/sampler.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/proxy.h"
#include "sampler/process.h"
#include "sampler/ticker.h"
#include "target/live/access.h"
#include "target/live/family.h"

/* How long a stop waits for threads that were asked for but have yet to get a CPU. */
#define DRAINING_TIME SECOND
#define PAUSING_TIME (10 * MILLISECOND)

/* How much of a period a tick may spend on threads that queue for their first visit. */
#define QUEUE_SHARE 0.75

/* Enough for a small program's files, a few perf events and the outputs. */
enum { FEWEST_DESCRIPTORS = 24 };

static const struct pace {
    int64_t idle_visits, awake_stride, name_age;
} frequent_visits = {16, 1, 100 * MILLISECOND}, rare_visits = {2, 4, 5 * SECOND};

/* A tick stands for one more period for each so many in which nothing has happened. */
enum { QUIET_PERIODS_A_STEP = 4 };

/* Each proxy's CPU time takes a system call to read, and the budget needs only a mean. */
enum { TICKS_BETWEEN_PROXY_CLOCKS = 8 };

#define MEASURING_INTERVAL (250 * MILLISECOND)

/* For a child that could not be sampled, but may since have run another program. */
#define RETRYING_INTERVAL (100 * MILLISECOND)

enum { MOST_KILLED = 1024 };

struct sampler {
    struct sampler_options options;
    int finished_fd, stop_fd;
    pthread_t thread;
    bool is_running;
    _Atomic bool is_pausing;
    _Atomic int64_t ticks, threads_seen;

    /* The tick thread's, while it runs. */
    struct process_context context;
    struct group_clock *groups;    /* array, which never grows */
    struct resource_meter *meters; /* array, beside it */
    struct process **processes;    /* array */
    pid_t *pids;                   /* array, beside it: quick to search */
    struct new_tasks new_tasks;
    struct family *family; /* with `children`: of the groups that do not take them by themselves */
    struct left_out left_out;
    struct killed_process *killed; /* array */
    struct ticker ticker;
    int64_t window_start, stopped_at, measured_at, retried_at;
    int64_t processes_seen;
    int64_t quiet_since; /* the period since which ticks have found nothing new */
    bool has_wide_group;
    bool is_under_way; /* the threads that were there at the start have all been visited */
};

static int64_t period_of(const struct sampler_options *options)
{
    return llround((double)SECOND / options->rate);
}

static struct stack_counts *start_counts(const struct sampler_options *options)
{
    struct stack_counts *counts = stack_counts_create(period_of(options));
    if (options->has_one_block)
        stack_counts_keep_one_block(counts);
    if (options->keeps_order && options->event == EVENT_TIME)
        stack_counts_keep_order(counts);
    return counts;
}

struct sampler *sampler_create(const struct sampler_options *options, struct error *error)
{
    OWNED(sampler) *sampler = NEW(struct sampler);
    sampler->options = *options;
    sampler->finished_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    sampler->stop_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    sampler->family = family_create();
    const struct pace *pace = options->visits_rarely ? &rare_visits : &frequent_visits;
    sampler->context = (struct process_context){
        .modules = module_set_create(),
        .descriptors = descriptor_budget_create(),
        .follows_children = options->children,
        .samples_faults = options->event == EVENT_FAULTS,
        .visits_all = options->stop == STOP_ALL,
        .idle_visits = pace->idle_visits,
        .name_age = pace->name_age,
    };
    do {
        struct group_clock clock = {.counts = start_counts(options),
                                    .random = (uint64_t)clock_now(),
                                    .awake_stride = pace->awake_stride};
        arrput(sampler->groups, clock);
        arrput(sampler->meters, (struct resource_meter){.counts_children = options->children});
    } while (arrlenu(sampler->groups) < options->groups);
    if (sampler->finished_fd < 0 || sampler->stop_fd < 0 ||
        sysconf(_SC_OPEN_MAX) < FEWEST_DESCRIPTORS) {
        access_lacks_descriptors(error);
        return NULL;
    }
    struct reader_options reading = {.stop = options->stop,
                                     .own_child = options->own_child,
                                     .deliver = thread_deliver,
                                     .kernel = options->kernel,
                                     .never_stops_sleepers = options->never_stops_sleepers,
                                     .prefers_perf = options->prefers_perf,
                                     .spares_init = options->spares_init,
                                     .period = period_of(options),
                                     .search = options->search,
                                     .samples_faults = options->event == EVENT_FAULTS};
    sampler->context.reader = reader_create(&reading, error);
    return sampler->context.reader ? TAKE(sampler) : NULL;
}

static size_t group_of(const struct sampler *sampler, const struct process *process)
{
    return (size_t)(process_clock(process) - sampler->groups);
}

static void end_process(struct sampler *sampler, struct process *process)
{
    process_end_measuring(process, &sampler->meters[group_of(sampler, process)]);
    process_destroy(process);
}

void sampler_remove_all(struct sampler *sampler)
{
    array_each(process, sampler->processes)
        end_process(sampler, *process);
    arrfree(sampler->processes);
    arrfree(sampler->pids);
}

void sampler_destroy(struct sampler *sampler)
{
    sampler_stop(sampler);
    sampler_remove_all(sampler);
    arrfree(sampler->killed);
    new_tasks_clear(&sampler->new_tasks);
    family_destroy(sampler->family);
    left_out_clear(&sampler->left_out);
    arrfree(sampler->context.children);
    if (sampler->context.reader)
        reader_destroy(sampler->context.reader);
    array_each(clock, sampler->groups)
        stack_counts_destroy(clock->counts);
    arrfree(sampler->groups);
    array_each(meter, sampler->meters)
        resource_meter_clear(meter);
    arrfree(sampler->meters);
    module_set_destroy(sampler->context.modules);
    fd_close(&sampler->finished_fd);
    fd_close(&sampler->stop_fd);
    free(sampler);
}

void sampler_widen_group(struct sampler *sampler, size_t group, bool takes_children)
{
    sampler->has_wide_group = sampler->groups[group].is_wide = true;
    sampler->groups[group].takes_children |= takes_children;
    sampler->meters[group].counts_children |= takes_children;
    array_each(clock, sampler->groups)
        clock->names_processes = true;
}

/* -1 if it is not being sampled. */
static ptrdiff_t find_process(const struct sampler *sampler, pid_t pid)
{
    for (ptrdiff_t i = 0, count = arrlen(sampler->pids); i < count; i++)
        if (sampler->pids[i] == pid)
            return i;
    return -1;
}

static bool has_process(const struct sampler *sampler, pid_t pid)
{
    return find_process(sampler, pid) >= 0;
}

/* The group that takes the children of `parent`, or -1. */
static ptrdiff_t group_for_child(const struct sampler *sampler, pid_t parent)
{
    ptrdiff_t index = find_process(sampler, parent);
    const struct group_clock *clock = index < 0 ? NULL : process_clock(sampler->processes[index]);
    return clock && clock->takes_children ? clock - sampler->groups : -1;
}

static bool add_process(struct sampler *sampler, size_t group, pid_t pid, bool is_child,
                        const struct warner *warner, struct error *error)
{
    if (pid == getpid())
        return error_set(error, "process %d is stacktap itself; sample it from a second one", pid);
    OWNED(process) *process =
        process_create(&sampler->context, &sampler->groups[group], pid, error);
    if (!process)
        return false;
    if (!access_check_untraced(pid, error)) {
        if (sampler->options.stop == STOP_ALL)
            return false;
        if (sampler->options.stop == STOP_RUNNING)
            warner_say(warner, "%s. Until then %s", error->message,
                       reader_perf_refusal(sampler->context.reader)
                           ? "only its blocked threads get stacks"
                           : "its running threads are read by perf events");
    }
    process_start_measuring(process, &sampler->meters[group], is_child);
    arrput(sampler->processes, TAKE(process));
    arrput(sampler->pids, pid);
    sampler->processes_seen++;
    return true;
}

static bool has_family(const struct sampler *sampler, size_t group)
{
    return sampler->options.children && !sampler->groups[group].takes_children;
}

/* The first look finds nothing, and later ones find all that has started since. */
static void prepare_family(struct sampler *sampler)
{
    if (sampler->new_tasks.wants_every_process && !sampler->new_tasks.newest)
        new_tasks_look(&sampler->new_tasks);
    family_prepare(sampler->family);
}

static void add_child(struct sampler *sampler, size_t group, pid_t pid)
{
    if (has_process(sampler, pid) || left_out_has(&sampler->left_out, pid) || pid == getpid())
        return;
    struct error error;
    bool is_added = add_process(sampler, group, pid, true, NULL, &error);
    if (!has_family(sampler, group))
        return;
    family_add(sampler->family, pid, group, false);
    if (!is_added)
        left_out_add(&sampler->left_out, pid, group, &error);
}

bool sampler_add_to_group(struct sampler *sampler, size_t group, pid_t pid,
                          const struct warner *warner, struct error *error)
{
    if (has_process(sampler, pid))
        return true;
    struct proc_stat stat;
    bool is_child = sampler->groups[group].takes_children && proc_peek_stat(pid, &stat) &&
                    group_for_child(sampler, stat.parent) == (ptrdiff_t)group;
    if (!add_process(sampler, group, pid, is_child, warner, error))
        return false;
    resource_meter_add_cgroups(&sampler->meters[group], pid);
    if (has_family(sampler, group)) {
        family_add(sampler->family, pid, group, true);
        sampler->new_tasks.wants_every_process = true;
    }
    /* A command is let go before the sampler starts. */
    if (pid == sampler->options.own_child)
        prepare_family(sampler);
    return true;
}

bool sampler_add(struct sampler *sampler, pid_t pid, const struct warner *warner,
                 struct error *error)
{
    return sampler_add_to_group(sampler, 0, pid, warner, error);
}

pid_t *sampler_group(const struct sampler *sampler, size_t group)
{
    pid_t *pids = NULL;
    array_each(process, sampler->processes)
        if (process_clock(*process) == &sampler->groups[group])
            arrput(pids, process_pid(*process));
    array_sort(pids, proc_compare_ids);
    return pids;
}

static void drop_process(struct sampler *sampler, size_t index)
{
    struct process *process = sampler->processes[index];
    struct killed_process killed = {process_fatal_signal(process), group_of(sampler, process)};
    if (killed.signal.number) {
        if (arrlenu(sampler->killed) == MOST_KILLED)
            arrdel(sampler->killed, 0);
        arrput(sampler->killed, killed);
    }
    end_process(sampler, process);
    arrdel(sampler->processes, index);
    arrdel(sampler->pids, index);
}

struct killed_process *sampler_take_killed(struct sampler *sampler)
{
    return TAKE(sampler->killed);
}

void sampler_remove(struct sampler *sampler, pid_t pid)
{
    ptrdiff_t index = find_process(sampler, pid);
    if (index < 0)
        return;
    family_remove(sampler->family, pid);
    process_flush(sampler->processes[index], true);
    drop_process(sampler, (size_t)index);
}

static void close_unused_modules(struct sampler *sampler)
{
    struct process_context *context = &sampler->context;
    SCOPED(array_free) struct module **used = NULL;
    array_each(clock, sampler->groups)
        array_each(source, clock->counts->sources)
            arrput(used, source->module);
    array_each(process, sampler->processes) {
        struct code_map code = process_code(*process);
        for (size_t i = 0; i < code.count; i++)
            arrput(used, code.regions[i].module);
    }
    if (module_set_keep_only(context->modules, used))
        reader_forget_modules(context->reader);
}

/* Gives whether any thread is still queued. */
static bool drain_queues(struct sampler *sampler, int64_t deadline)
{
    struct queue_pass pass = {.deadline = deadline};
    bool has_queue = sampler->context.descriptors.promised;
    for (; has_queue && pass.stage < STAGE_VISITED; pass.stage++)
        array_each(process, sampler->processes)
            process_drain_queue(*process, &pass);
    return sampler->context.descriptors.promised;
}

/* An idle parent is seldom visited, and a short-lived child would be gone by then. */
static void take_new_tasks(struct sampler *sampler)
{
    struct error ignored;
    array_each(task, sampler->new_tasks.found) {
        ptrdiff_t index = find_process(sampler, task->pid);
        ptrdiff_t group = task->tid == task->pid ? group_for_child(sampler, task->parent) : -1;
        if (index >= 0)
            process_expect_thread(sampler->processes[index]);
        else if (group >= 0)
            add_process(sampler, (size_t)group, task->pid, true, NULL, &ignored);
    }
}

static void take_descendants(struct sampler *sampler)
{
    SCOPED(array_free)
    struct family_member *joined = family_look(sampler->family, &sampler->new_tasks);
    array_each(member, joined) {
        if (!member->is_doubted)
            add_child(sampler, member->label, member->pid);
        else if (!has_process(sampler, member->pid))
            left_out_add_doubted(&sampler->left_out, member->pid);
    }
}

static void retry_left_out(struct sampler *sampler)
{
    if (!arrlenu(sampler->left_out.living) || clock_now() - sampler->retried_at < RETRYING_INTERVAL)
        return;
    sampler->retried_at = clock_now();
    left_out_sweep(&sampler->left_out);
    struct error ignored;
    array_each(process, sampler->left_out.living)
        if (has_family(sampler, process->group) && !has_process(sampler, process->pid))
            add_process(sampler, process->group, process->pid, true, NULL, &ignored);
}

static void take_new_processes(struct sampler *sampler)
{
    bool follows_family = sampler->new_tasks.wants_every_process;
    if (sampler->has_wide_group || follows_family)
        new_tasks_look(&sampler->new_tasks);
    if (sampler->has_wide_group)
        take_new_tasks(sampler);
    if (follows_family)
        take_descendants(sampler);
    retry_left_out(sampler);
}

static void measure_processes(struct sampler *sampler, bool even_if_idle)
{
    array_each(process, sampler->processes)
        process_measure(*process, &sampler->meters[group_of(sampler, *process)], even_if_idle);
    sampler->measured_at = clock_now();
}

static void add_reading(struct sampler *sampler, size_t group, int64_t moment)
{
    struct stack_counts *counts = sampler->groups[group].counts;
    struct resource_reading reading = resource_meter_read(&sampler->meters[group]);
    reading.time = moment - sampler->window_start;
    reading.values[RESOURCE_QUEUED] = (double)counts->queued_time;
    resources_add(&counts->profile->resources, reading);
}

/* The first reading of a profile has its levels, and no totals. */
static void set_first_reading(struct sampler *sampler, size_t group)
{
    struct resource_reading **readings = &sampler->groups[group].counts->profile->resources;
    struct resource_reading first = {0};
    for (size_t i = RESOURCE_FIRST_LEVEL; i < RESOURCE_CPU_LIMIT; i++)
        first.values[i] = sampler->meters[group].values[i];
    array_clear(*readings);
    resources_add(readings, first);
}

static void start_readings(struct sampler *sampler, size_t group)
{
    resource_meter_restart(&sampler->meters[group]);
    set_first_reading(sampler, group);
}

static void tick(struct sampler *sampler, int64_t periods)
{
    struct process_context *context = &sampler->context;
    int64_t queue_deadline = clock_now() + (int64_t)(QUEUE_SHARE * (double)sampler->ticker.period);
    array_each(clock, sampler->groups) {
        clock->tick = (struct weight){1, periods};
        clock->elapsed.ticks++;
        clock->elapsed.periods += periods;
        clock->lost = sampler->ticker.next_period - clock->elapsed.periods;
        stack_counts_advance(clock->counts, periods, clock->lost);
    }

    context->longest_tick = INT64_MAX;
    context->is_ticking = true;
    reader_begin_round(context->reader);
    take_new_processes(sampler);
    for (size_t i = 0; i < arrlenu(sampler->processes);) {
        struct process *process = sampler->processes[i];
        size_t group = group_of(sampler, process);
        bool is_alive = process_tick(process);
        if (process_is_32_bit(process))
            left_out_add(&sampler->left_out, process_pid(process), group, NULL);
        if (is_alive)
            i++;
        else
            drop_process(sampler, i);
        /* New ones join this same tick. */
        array_each(child, context->children)
            add_child(sampler, group, *child);
        array_clear(context->children);
    }
    /* The children that were there at the start have only now been found, and are no growth. */
    for (size_t group = 0; !sampler->is_under_way && group < arrlenu(sampler->groups); group++)
        set_first_reading(sampler, group);
    if (!drain_queues(sampler, queue_deadline))
        sampler->is_under_way = true;
    reader_end_round(context->reader);
    context->is_ticking = false;
    if (sampler->options.keeps_order && clock_now() - sampler->measured_at > MEASURING_INTERVAL) {
        measure_processes(sampler, false);
        add_reading(sampler, 0, MIN(sampler->measured_at, sampler->ticker.due));
    }
    if (module_set_has_grown(context->modules))
        close_unused_modules(sampler);
    sampler->ticks = sampler->ticker.ticks;
    sampler->threads_seen = context->threads_seen;
}

static bool have_targets_ended(const struct sampler *sampler)
{
    return !arrlenu(sampler->processes) && !sampler->has_wide_group;
}

static bool is_finished(const struct sampler *sampler)
{
    return ticker_is_over(&sampler->ticker) || have_targets_ended(sampler);
}

/* While every running thread has a stream and nothing else stirs, ticks learn little and become
 * rare. Their length is chosen before each, so weights stay unbiased. */
static void choose_pace(struct sampler *sampler)
{
    struct ticker *ticker = &sampler->ticker;
    int64_t longest = sampler->context.longest_tick;
    if (longest == 1 || longest == INT64_MAX)
        sampler->quiet_since = ticker->next_period;
    int64_t earned = (ticker->next_period - sampler->quiet_since) / QUIET_PERIODS_A_STEP;
    ticker->least_stride =
        MIN(MIN(longest, earned), sampler->options.longest_tick / ticker->period);
}

static void *run(void *argument)
{
    struct sampler *sampler = argument;
    struct reader *reader = sampler->context.reader;
    struct ticker *ticker = &sampler->ticker;
    pthread_setname_np(pthread_self(), READER_TICK_THREAD_NAME);
    ticker_raise_priority();
    proxy_set_urgency(URGENCY_TICK);
    reader_enter(reader);
    int64_t proxy_time = proxy_cpu_time(), cpu_time = proxy_time;
    int64_t longest_run = sampler->options.longest_run;
    int64_t pause_at = longest_run ? clock_now() + longest_run : INT64_MAX;
    while (!is_finished(sampler) && clock_now() < pause_at &&
           !reader_wait(reader, sampler->stop_fd, ticker->due)) {
        /* The ticks that open every file and read every stack are no guide to the others. */
        bool is_typical = sampler->is_under_way;
        tick(sampler, ticker_tick(ticker, clock_now()));
        int64_t cpu_time_before = cpu_time;
        if (!is_typical || ticker->stride > 1 || ticker->ticks % TICKS_BETWEEN_PROXY_CLOCKS == 0)
            proxy_time = proxy_cpu_time();
        cpu_time = clock_read(CLOCK_THREAD_CPUTIME_ID) + proxy_time;
        choose_pace(sampler);
        ticker_plan(ticker, is_typical ? cpu_time - cpu_time_before : 0);
        if (ticker->is_over_budget)
            reader_prefer_streams(reader);
    }
    bool is_pause = sampler->is_pausing && !is_finished(sampler);
    if (!is_pause)
        drain_queues(sampler, INT64_MAX);
    sampler->threads_seen = sampler->context.threads_seen;
    /* The last tick stands for its whole period, wherever in it it fell. */
    sampler->stopped_at = ticker->start + ticker->next_period * ticker->period;
    reader_drain(reader, clock_now() + (is_pause ? PAUSING_TIME : DRAINING_TIME));
    reader_leave(reader);
    if (is_finished(sampler))
        eventfd_write(sampler->finished_fd, 1);
    return NULL;
}

bool sampler_start(struct sampler *sampler, struct error *error)
{
    prepare_family(sampler);
    if (!sampler->ticker.period) {
        const struct sampler_options *options = &sampler->options;
        sampler->context.start_ticks = proc_ticks_now();
        measure_processes(sampler, true);
        for (size_t group = 0; group < arrlenu(sampler->groups); group++)
            start_readings(sampler, group);
        sampler->window_start = sampler->stopped_at = clock_now();
        sampler->ticker = ticker_start(period_of(options), options->duration, options->budget,
                                       sampler->window_start, (uint64_t)clock_read(CLOCK_REALTIME));
    }
    eventfd_t ignored;
    eventfd_read(sampler->finished_fd, &ignored);
    eventfd_read(sampler->stop_fd, &ignored);
    sampler->is_running = reader_start_thread(&sampler->thread, run, sampler, error);
    return sampler->is_running;
}

void sampler_stop(struct sampler *sampler)
{
    if (!sampler->is_running)
        return;
    eventfd_write(sampler->stop_fd, 1);
    pthread_join(sampler->thread, NULL);
    sampler->is_running = false;
}

void sampler_pause(struct sampler *sampler)
{
    sampler->is_pausing = true;
    sampler_stop(sampler);
    sampler->is_pausing = false;
}

void sampler_end_streams(struct sampler *sampler)
{
    array_each(process, sampler->processes)
        process_flush(*process, true);
}

void sampler_skip_gap(struct sampler *sampler)
{
    if (!sampler->ticker.period)
        return;
    if (!have_targets_ended(sampler))
        ticker_count_gap_as_lost(&sampler->ticker, clock_now());
    else
        ticker_skip(&sampler->ticker, clock_now());
}

int sampler_finished_fd(const struct sampler *sampler)
{
    return sampler->finished_fd;
}

int64_t sampler_threads_seen(const struct sampler *sampler)
{
    return sampler->threads_seen;
}

int64_t sampler_ticks(const struct sampler *sampler)
{
    return sampler->ticks;
}

struct sampler_stats sampler_stats(const struct sampler *sampler)
{
    const struct ticker *ticker = &sampler->ticker;
    return (struct sampler_stats){
        .elapsed = sampler->stopped_at - ticker->start,
        .ticks = ticker->ticks,
        .missed_ticks = ticker->missed_ticks,
        .lost_time = ticker->lost_time,
        .skipped_periods = ticker->skipped_periods,
        .spared_periods = ticker->spared_periods,
        .processes = sampler->processes_seen,
        .threads = sampler->context.threads_seen,
        .unopened_files = module_set_unopened(sampler->context.modules),
        .targets_ended = have_targets_ended(sampler),
        .left_out = sampler->left_out.totals,
        .capture = *reader_stats(sampler->context.reader),
        .perf_refusal = reader_perf_refusal(sampler->context.reader),
    };
}

void sampler_list_sleepers(const struct sampler *sampler, struct sleepers *sleepers)
{
    sleepers->now = group_clock_now(sampler->groups);
    array_clear(sleepers->pids);
    array_clear(sleepers->totals);
    array_clear(sleepers->threads);
    array_each(process, sampler->processes)
        process_list_sleepers(*process, sleepers);
}

static struct stack_counts *take_group(struct sampler *sampler, struct group_clock *clock)
{
    struct stack_counts *taken = clock->counts, *next = start_counts(&sampler->options);
    array_each(process, sampler->processes) {
        if (process_clock(*process) == clock) {
            process_flush(*process, false);
            process_carry_over(*process, next);
        }
    }
    size_t group = (size_t)(clock - sampler->groups);
    add_reading(sampler, group, sampler->stopped_at);
    clock->counts = next;
    start_readings(sampler, group);
    stack_counts_finish(taken, sampler->options.event);
    taken->profile->start_time = clock_read(CLOCK_REALTIME) - (clock_now() - sampler->window_start);
    taken->profile->duration = sampler->stopped_at - sampler->window_start;
    return taken;
}

struct stack_counts **sampler_take_groups(struct sampler *sampler)
{
    struct stack_counts **taken = NULL;
    measure_processes(sampler, true);
    array_each(clock, sampler->groups)
        arrput(taken, take_group(sampler, clock));
    close_unused_modules(sampler);
    sampler->window_start = sampler->stopped_at;
    return taken;
}

struct stack_counts *sampler_take(struct sampler *sampler)
{
    measure_processes(sampler, true);
    struct stack_counts *taken = take_group(sampler, sampler->groups);
    close_unused_modules(sampler);
    sampler->window_start = sampler->stopped_at;
    return taken;
}

bool sampler_reaped_own_child(const struct sampler *sampler, int *status)
{
    return reader_reaped_own_child(sampler->context.reader, status);
}
