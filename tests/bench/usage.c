#include "tests/bench/usage.h"

#include <err.h>
#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/scope.h"
#include "target/live/lookup.h"
#include "target/live/task.h"

#define SHORTEST_INTERVAL (5 * MILLISECOND)

enum { INTERVAL_TO_COST = 20 };

static pid_t *started; /* array */

static struct {
    pid_t pid; /* or 0 */
    sem_t is_over;
    pthread_t thread;
    double proportional, resident;
} watch;

void usage_adopt_orphans(void)
{
    if (prctl(PR_SET_CHILD_SUBREAPER, 1) != 0)
        err(EXIT_FAILURE, "cannot adopt orphans");
}

void usage_note_started(pid_t pid)
{
    arrput(started, pid);
}

static pid_t *family_of(pid_t pid)
{
    SCOPED(array_free) pid_t *root = NULL;
    arrput(root, pid);
    return lookup_family(root, true);
}

static double cpu_of_reaped_children(pid_t pid)
{
    enum { FIELD_NAME = 2, FIELD_CHILDREN_USER_TICKS = 16 };
    char text[PROC_STAT_SIZE] = "";
    proc_read(AT_FDCWD, proc_path("/proc/%d/stat", pid).text, text, sizeof text);
    char *at = strrchr(text, ')');
    for (int field = FIELD_NAME; at && field < FIELD_CHILDREN_USER_TICKS; field++)
        at = strchr(at + 1, ' ');
    if (!at)
        return 0;
    double user = strtod(at, &at);
    return (user + strtod(at, NULL)) / (double)sysconf(_SC_CLK_TCK);
}

double usage_cpu(pid_t pid)
{
    SCOPED(array_free) pid_t *family = family_of(pid);
    double seconds = 0;
    array_each(member, family) {
        clockid_t clock;
        if (clock_getcpuclockid(*member, &clock) == 0)
            seconds += (double)clock_read(clock) / SECOND + cpu_of_reaped_children(*member);
        else if (*member == pid)
            errx(EXIT_FAILURE, "a measured command has ended");
    }
    return seconds;
}

static void read_memory(pid_t pid)
{
    SCOPED(array_free) pid_t *family = family_of(pid);
    double proportional = 0, resident = 0;
    array_each(member, family) {
        char text[4096] = "";
        proc_read(AT_FDCWD, proc_path("/proc/%d/smaps_rollup", *member).text, text, sizeof text);
        proportional += strtod(proc_field(text, "Pss"), NULL) * 1024 / 1e6;
        resident += strtod(proc_field(text, "Rss"), NULL) * 1024 / 1e6;
    }
    watch.proportional = MAX(watch.proportional, proportional);
    watch.resident = MAX(watch.resident, resident);
}

static void *follow_memory(void *unused)
{
    struct timespec due;
    do {
        int64_t before = clock_read(CLOCK_THREAD_CPUTIME_ID);
        read_memory(watch.pid);
        int64_t cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - before;
        due = duration_to_timespec(clock_read(CLOCK_REALTIME) +
                                   MAX(SHORTEST_INTERVAL, INTERVAL_TO_COST * cost));
    } while (sem_timedwait(&watch.is_over, &due) != 0);
    return unused;
}

void usage_watch_memory(pid_t pid)
{
    watch.proportional = watch.resident = 0;
    watch.pid = pid;
    sem_init(&watch.is_over, 0, 0);
    if (pthread_create(&watch.thread, NULL, follow_memory, NULL) != 0)
        errx(EXIT_FAILURE, "cannot watch memory");
}

/* Gives its wait status. */
static int reap_into(struct usage *usage, pid_t pid)
{
    struct rusage used;
    int status = 0;
    if (wait4(pid, &status, 0, &used) != pid)
        err(EXIT_FAILURE, "wait4");
    usage->cpu_seconds += (double)(used.ru_utime.tv_sec + used.ru_stime.tv_sec) +
                          (double)(used.ru_utime.tv_usec + used.ru_stime.tv_usec) / 1e6;
    usage->peak_megabytes = MAX(usage->peak_megabytes, (double)used.ru_maxrss * 1024 / 1e6);
    return status;
}

static bool is_orphan_of_stacktap(pid_t child)
{
    array_each(pid, started)
        if (*pid == child)
            return false;
    struct proc_stat stat;
    return proc_peek_stat(child, &stat) && strncmp(stat.name, "stacktap", strlen("stacktap")) == 0;
}

/* False if there were none. The death of one may leave more. */
static bool reap_orphans(struct usage *usage)
{
    SCOPED(array_free) pid_t *children = task_peek_children(getpid());
    bool has_any = false;
    array_each(child, children) {
        if (is_orphan_of_stacktap(*child)) {
            reap_into(usage, *child);
            has_any = true;
        }
    }
    return has_any;
}

struct usage usage_reap(pid_t pid)
{
    struct usage usage = {0};
    int status = reap_into(&usage, pid);
    if (status != 0)
        errx(EXIT_FAILURE, "a measured command failed (wait status %#x)", status);
    for (size_t i = arrlenu(started); i-- > 0;)
        if (started[i] == pid)
            arrdelswap(started, i);
    while (reap_orphans(&usage))
        continue;
    if (watch.pid == pid) {
        sem_post(&watch.is_over);
        pthread_join(watch.thread, NULL);
        watch.pid = 0;
        usage.proportional_megabytes = watch.proportional;
        usage.resident_megabytes = watch.resident;
        usage.peak_megabytes = MAX(usage.peak_megabytes, watch.proportional);
    }
    return usage;
}
