#include "report/slow/rules.h"

#include <math.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/size.h"
#include "base/sorted.h"
#include "base/text.h"
#include "report/slow/episodes.h"

static double per_second(const struct evidence *evidence, double count)
{
    return count * (double)SECOND / evidence->duration;
}

/* Appends `before` and where most of the stacks are, if that is one place. */
static void append_place(char **text, struct evidence *evidence, const char *before,
                         const struct weighted_stack *parts, double least_share)
{
    struct main_path path = main_path_find(&evidence->stacks, parts, least_share);
    if (!path.stack.depth)
        return;
    SCOPED(pointer_free) char *where = main_path_text(evidence->profile, path);
    memory_append(text, "%s%s%s", before, where, path.stack.call ? " → " : "");
    own_stacks_append_name(text, evidence->profile, path.stack.call);
}

static struct measure measure_queue(const struct evidence *evidence)
{
    double queued = evidence->times[STATE_QUEUED];
    return (struct measure){.threads = queued / evidence->duration,
                            .share = queued ? queued / evidence_runnable(evidence) : 0};
}

/* The cgroup's counter adds up CPUs, on each of which many threads may be queued. */
static bool is_throttled(const struct evidence *evidence)
{
    const struct resource_reading *readings = evidence->profile->resources;
    return readings && arrlast(readings).values[RESOURCE_THROTTLED] >=
                           fmin(evidence->times[STATE_QUEUED], evidence->duration) / 4;
}

static char *describe_queue(const struct evidence *evidence, struct measure measure)
{
    return memory_format("threads were queued for %.0f%% of the time that they were ready to run "
                         "(%.2f threads on average), and got %.2f CPUs",
                         floor(100 * measure.share), measure.threads,
                         evidence->times[STATE_RUNNING] / evidence->duration);
}

static char *command_with_pid(int32_t pid, const char *before, const char *after)
{
    return pid ? memory_format("%s%d%s", before, pid, after)
               : memory_format("%sPID%s", before, after);
}

struct measure rule_throttled(struct evidence *evidence, struct measure least)
{
    struct measure measure = measure_queue(evidence);
    if (!measure_reaches(measure, least) || !is_throttled(evidence))
        return measure;
    SCOPED(pointer_free) char *figures = describe_queue(evidence, measure);
    double limit = arrlast(evidence->profile->resources).values[RESOURCE_CPU_LIMIT];
    /* Their cgroups may differ, and the queued time of the others has another cause. */
    measure.text = memory_copy_text(evidence->has_many_programs
                                        ? "Some processes are throttled by a cgroup's CPU limit"
                                        : "Throttled by its cgroup's CPU limit");
    if (limit)
        memory_append(&measure.text, " of %g", limit / 1000);
    memory_append(&measure.text, "%s %s.", evidence->has_many_programs ? ". In all," : ":",
                  figures);
    /* A profile does not say whose cgroup it was, and the most queued process may be in another. */
    measure.next =
        evidence->has_many_programs
            ? memory_copy_text("grep -r --include cpu.stat 'nr_throttled [1-9]' /sys/fs/cgroup, "
                               "for which cgroup it is, and raise its limit")
            : command_with_pid(evidence_pid(evidence, STATE_QUEUED, WAIT_NONE), "cat /proc/",
                               "/cgroup, and raise that cgroup's limit");
    return measure;
}

/* Among several programs, a limit on one excuses only as much queued time as its counter shows. */
static struct measure measure_queue_beyond_limit(const struct evidence *evidence)
{
    if (!evidence->has_many_programs)
        return (struct measure){0};
    double throttled = arrlast(evidence->profile->resources).values[RESOURCE_THROTTLED];
    double queued = fmax(0, evidence->times[STATE_QUEUED] - throttled);
    return (struct measure){.threads = queued / evidence->duration,
                            .share =
                                queued ? queued / (queued + evidence->times[STATE_RUNNING]) : 0};
}

struct measure rule_starved(struct evidence *evidence, struct measure least)
{
    struct measure measure = measure_queue(evidence);
    bool has_limit = is_throttled(evidence);
    if (!measure_reaches(has_limit ? measure_queue_beyond_limit(evidence) : measure, least))
        return measure;
    SCOPED(pointer_free) char *figures = describe_queue(evidence, measure);
    measure.text = memory_format("Starved of CPU: %s.", figures);
    measure.next = command_with_pid(has_limit ? 0 : evidence_pid(evidence, STATE_QUEUED, WAIT_NONE),
                                    "stacktap top, for what has the CPUs; taskset -acp ",
                                    ", for which it may use");
    return measure;
}

struct thread_time {
    int32_t tid;
    double time;
};

DEFINE_ORDER(by_tid, struct thread_time, tid)

/* A pause holds all threads at once, so the one that had most tells how long they were. */
struct measure rule_gc(struct evidence *evidence, struct measure least)
{
    SCOPED(array_free) struct thread_time *parts = NULL;
    array_each(sample, evidence->profile->samples)
        if (sample->labels.wait == WAIT_GC && sample->labels.tid)
            arrput(parts, ((struct thread_time){sample->labels.tid, sample->weight}));
    array_sort(parts, by_tid);
    struct measure measure = {0};
    double own = 0;
    array_each(part, parts) {
        own = part->time + (part > parts && part[-1].tid == part->tid ? own : 0);
        measure.threads += part->time / evidence->duration;
        measure.share = fmax(measure.share, fmin(1, own / evidence->duration));
    }
    if (!measure_reaches(measure, least))
        return measure;
    measure.text =
        memory_format("Garbage collection: the JVM is paused for at least %.0f%% of the time.",
                      floor(100 * measure.share));
    evidence_append_process(evidence, &measure.text, WAIT_GC, 0);
    measure.next = command_with_pid(evidence_pid(evidence, STATE_WAITING, WAIT_GC),
                                    "jstat -gcutil ", " 1s, for whether its heap is nearly full");
    return measure;
}

struct measure rule_kernel(struct evidence *evidence, struct measure least)
{
    /* At this rate, faults take some percent of a CPU. */
    enum { MANY_FAULTS = 20000 };
    const double *used = evidence->used;
    if (!used || !used[RESOURCE_SYSTEM])
        return (struct measure){0};
    struct measure measure = {.threads = used[RESOURCE_SYSTEM] / evidence->duration,
                              .share = used[RESOURCE_SYSTEM] /
                                       (used[RESOURCE_SYSTEM] + used[RESOURCE_USER])};
    if (!measure_reaches(measure, least))
        return measure;
    SCOPED(array_free)
    struct weighted_stack *running = evidence_stacks(evidence, STATE_RUNNING, WAIT_NONE);
    measure.text = memory_format("Kernel time: %.0f%% of the CPU time (%.2f CPUs) is in the kernel",
                                 100 * measure.share, measure.threads);
    double faults = per_second(evidence, used[RESOURCE_MINOR_FAULTS] + used[RESOURCE_MAJOR_FAULTS]);
    bool has_faults = faults >= MANY_FAULTS * measure.threads;
    if (has_faults)
        memory_append(&measure.text, ", with %.0f page faults a second", faults);
    string_id function = main_path_in_kernel(evidence->profile, running, 0.5);
    if (function) {
        memory_append(&measure.text, ", mostly in ");
        own_stacks_append_name(&measure.text, evidence->profile, function);
    }
    /* A function with this much must have half of the kernel's time, whichever samples that is. */
    append_place(&measure.text, evidence, ", under ", running, 1 - measure.share / 2);
    memory_append(&measure.text, ".");
    measure.next = function ? evidence_report_command(evidence, "--mode cpu --tree")
                            : evidence_record_command(evidence, "--kernel");
    return measure;
}

/* A program that starts, or takes one large buffer, grows in one step. */
static bool is_gradual(const struct resource_reading *readings, double from, double growth)
{
    int64_t first = -1, last = -1, end = arrlast(readings).time;
    array_each(reading, readings) {
        double share = (reading->values[RESOURCE_ANONYMOUS] - from) / growth;
        if (reading->time >= end / 4 && share > 0.1 && share < 0.9) {
            first = first < 0 ? reading->time : first;
            last = reading->time;
        }
    }
    return last - first >= end / 5;
}

struct measure rule_memory(struct evidence *evidence, struct measure least)
{
    enum { QUARTERS = 4, LEAST_GROWTH = 32 << 20, GREAT_GROWTH = 512 << 20 };
    const struct resource_reading *readings = evidence->profile->resources;
    if (!evidence->used || !readings[0].values[RESOURCE_RSS] || evidence->duration < SECOND)
        return (struct measure){0};
    double levels[QUARTERS + 1];
    for (int i = 0; i <= QUARTERS; i++)
        levels[i] = resources_at(readings, arrlast(readings).time / QUARTERS * i)
                        .values[RESOURCE_ANONYMOUS];
    double growth = levels[QUARTERS] - levels[1];
    bool falls = false;
    for (int i = 1; i < QUARTERS; i++)
        falls |= levels[i] - levels[i + 1] > growth / 8;
    struct measure measure = {.threads = 1,
                              .share = growth >= GREAT_GROWTH ? 1 : growth / fmax(levels[1], 1)};
    if (growth < LEAST_GROWTH || !is_gradual(readings, levels[1], growth) || falls ||
        !measure_reaches(measure, least))
        return (struct measure){0};
    double first = readings[0].values[RESOURCE_RSS], last = evidence->used[RESOURCE_RSS];
    int64_t time = evidence->profile->duration;
    bool is_hidden = last - first < growth / 2; /* by a fall in other memory, or an earlier one */
    if (is_hidden) {
        first = levels[1];
        last = levels[QUARTERS];
        time -= time / QUARTERS;
    }
    measure.text =
        memory_format("%s grew from %s to %s in %s", is_hidden ? "Anonymous memory" : "Memory",
                      size_show((int64_t)fmin(first, 0x1p62)).text,
                      size_show((int64_t)fmin(last, 0x1p62)).text, duration_show(time).text);
    if (evidence->profile->event == EVENT_FAULTS) {
        SCOPED(array_free)
        struct weighted_stack *faults = evidence_stacks(evidence, STATE_RUNNING, WAIT_NONE);
        append_place(&measure.text, evidence, "; most new pages were first touched in ", faults,
                     0.5);
        measure.next = evidence_report_command(evidence, "--tree");
    } else {
        measure.next = evidence_record_command(evidence, "--event faults");
    }
    memory_append(&measure.text, ".");
    return measure;
}

/* A short wait is often over before we see that it is uninterruptible. So other waits for a file
 * count too, at a place where some were; a read of an idle device never is. */
static struct weighted_stack *blocked_stacks(struct evidence *evidence)
{
    struct weighted_stack *blocked = evidence_stacks(evidence, STATE_WAITING, WAIT_DISK);
    SCOPED(array_free)
    struct weighted_stack *on_files = evidence_stacks(evidence, STATE_WAITING, WAIT_FILE);
    SCOPED(pointer_free)
    bool *was_blocked =
        memory_allocate(interner_count(&evidence->profile->stacks), sizeof *was_blocked);
    array_each(part, blocked)
        was_blocked[part->stack] = true;
    array_each(part, on_files)
        if (was_blocked[part->stack])
            arrput(blocked, *part);
    return blocked;
}

struct measure rule_io(struct evidence *evidence, struct measure least)
{
    enum { MANY_MAJOR_FAULTS = 10 };
    SCOPED(array_free)
    struct weighted_stack *blocked = blocked_stacks(evidence);
    double time = 0;
    array_each(part, blocked)
        time += part->weight;
    struct measure measure = {.threads = time / evidence->duration,
                              .share = time ? time / (time + evidence_runnable(evidence)) : 0};
    if (!measure_reaches(measure, least))
        return measure;
    measure.text = memory_format(
        "Blocked in the kernel, as on a disk or a mount: %.2f threads on average", measure.threads);
    append_place(&measure.text, evidence, ", mostly in ", blocked, 0.5);
    double faults =
        evidence->used ? per_second(evidence, evidence->used[RESOURCE_MAJOR_FAULTS]) : 0;
    if (faults >= MANY_MAJOR_FAULTS)
        memory_append(&measure.text, ", with %.0f major page faults a second", faults);
    memory_append(&measure.text, ".");
    evidence_append_process(evidence, &measure.text, WAIT_DISK, 0);
    measure.next = command_with_pid(evidence_pid(evidence, STATE_WAITING, WAIT_DISK),
                                    "stacktap dump ", " --kernel, for the file or mount");
    return measure;
}

static string_id worst_function(const struct profile *profile, const struct episode *episodes)
{
    SCOPED(pointer_free)
    int64_t *times = memory_allocate(interner_count(&profile->strings), sizeof *times);
    string_id worst = 0;
    array_each(episode, episodes) {
        string_id function = own_stack_innermost(episode->path);
        times[function] += episode->end - episode->start;
        worst = times[function] > times[worst] ? function : worst;
    }
    return worst;
}

static void keep_those_of_mode(struct episode **episodes, enum view_mode mode)
{
    size_t kept = 0;
    array_each(episode, *episodes) {
        double shown = 0;
        for (enum thread_state state = 0; state < STATE_COUNT; state++)
            shown +=
                view_mode_keeps(mode, &(struct labels){.state = state}) * episode->times[state];
        if (shown >= (double)(episode->end - episode->start) / 4 || mode == VIEW_WALL)
            (*episodes)[kept++] = *episode;
    }
    arrsetlen(*episodes, kept);
}

struct measure rule_spike(struct evidence *evidence, struct measure least)
{
    enum { LISTED_STARTS = 4 };
    const struct profile *profile = evidence->profile;
    SCOPED(array_free) struct episode *episodes = episodes_find(&evidence->stacks);
    keep_those_of_mode(&episodes, evidence->mode);
    string_id function = episodes ? worst_function(profile, episodes) : 0;
    const struct episode *longest = NULL;
    SCOPED(pointer_free) char *starts = NULL;
    struct measure measure = {0};
    long long count = 0;
    array_each(episode, episodes) {
        if (own_stack_innermost(episode->path) != function)
            continue;
        double share = (double)(episode->end - episode->start) / evidence->duration;
        measure.share += share;
        measure.threads += share * (double)episode->threads;
        if (!longest || episode->end - episode->start > longest->end - longest->start)
            longest = episode;
        if (++count <= LISTED_STARTS)
            memory_append(&starts, "%s+%.1fs", starts ? ", " : "",
                          (double)(profile->timeline.origin + episode->start) / (double)SECOND);
    }
    if (!longest || !measure_reaches(measure, least))
        return measure;
    SCOPED(pointer_free)
    char *where = main_path_text(profile, (struct main_path){.stack = longest->path});
    SCOPED(pointer_free)
    char *state = own_stacks_state_text(profile, longest->times, longest->path.call);
    measure.text = memory_format("Stalls: %lld episode%s of %s%s in %s (%s), at %s%s.", count,
                                 text_plural(count), count > 1 ? "up to " : "",
                                 duration_show(longest->end - longest->start).text, where, state,
                                 starts, count > LISTED_STARTS ? " and later" : "");
    if (longest->on_socket > (double)(longest->end - longest->start) / 2)
        memory_append(&measure.text,
                      " Its peer was silent, which is harmless if that is a client.");
    measure.next = evidence_report_command(evidence, "--timeline");
    return measure;
}
