#include "tests/unit/daemon/fake_process.h"

#include <linux/futex.h>
#include <sys/syscall.h>

#include "base/array.h"
#include "daemon/incidents/incident_classifier.h"
#include "daemon/incidents/lock_scan.h"
#include "inspect/wait_graph.h"
#include "report/incident_summary.h"

enum { MUTEX_SPACING = 4096, CONTENDED = 2 };

struct fake_process *fake_process_create(int64_t stall)
{
    static struct fake_process fake;
    fake = (struct fake_process){.stall = stall, .incidents = ""};
    arrput(fake.monitored, (struct monitored_process){.pid = FAKE_PID});
    return &fake;
}

void fake_process_wait(struct fake_process *fake, int thread, enum wait_kind kind)
{
    fake->threads[thread] = (struct fake_thread){kind, .since = fake->now + MILLISECOND};
}

void fake_process_lock(struct fake_process *fake, int thread, int mutex, int owner)
{
    fake_process_wait(fake, thread, WAIT_MUTEX);
    fake->threads[thread].mutex = mutex;
    fake->owners[mutex] = owner;
}

const struct tracked_lock *fake_process_mutex(const struct fake_process *fake, int mutex)
{
    return lock_tracker_find(fake->monitored->locks, (uint64_t)mutex * MUTEX_SPACING);
}

static struct sleeper sleeper_of(const struct fake_thread *thread, pid_t tid)
{
    struct sleeper sleeper = {tid,
                              FAKE_PID,
                              thread->kind,
                              .call.number = SYS_read,
                              .parked_since = thread->since,
                              .still_since = thread->since};
    if (thread->mutex) {
        sleeper.kind = WAIT_FUTEX;
        sleeper.call =
            (struct system_call){.number = SYS_futex,
                                 .arguments = {(uint64_t)thread->mutex * MUTEX_SPACING,
                                               FUTEX_WAIT_PRIVATE, CONTENDED, thread->is_timed}};
    }
    return sleeper;
}

static void check(struct fake_process *fake)
{
    struct sleeper threads[FAKE_THREADS];
    struct process_sleepers sleepers = {threads, 0, fake->now, fake->now - SECOND, 0};
    for (int i = 1; i < FAKE_THREADS; i++)
        if (fake->threads[i].kind != WAIT_NONE)
            threads[sleepers.count++] = sleeper_of(&fake->threads[i], FAKE_PID + i);
    /* The scan groups the waiters, but finds no memory to read. */
    struct tracked_lock *locks = lock_scan_process(&sleepers, NULL, NULL);
    array_each(lock, locks) {
        int owner = fake->owners[fake->threads[lock->waiter.tid - FAKE_PID].mutex];
        if (!owner)
            continue;
        lock->kind = WAIT_MUTEX;
        lock->owner = (uint32_t)(FAKE_PID + owner);
        lock->is_abandoned = fake->threads[owner].has_exited;
        lock->holder = lock->is_abandoned ? 0 : FAKE_PID + owner;
    }
    dump_trigger_update(fake->monitored, locks, &sleepers);
}

static struct dump_wait wait_of(const struct fake_process *fake, const struct fake_thread *thread)
{
    struct dump_wait wait = {thread->kind, .is_timed = thread->is_timed, .needs_all_holders = true};
    int owner = fake->owners[thread->mutex];
    if (thread->mutex) {
        wait.operation = OPERATION_FUTEX;
        wait.on = (struct wait_object){OBJECT_VARIABLE, .name = test_format("m%d", thread->mutex)};
        arrput(wait.holders, ((struct dump_holder){FAKE_PID, FAKE_PID + owner,
                                                   fake->threads[owner].has_exited, 0}));
    } else if (thread->kind == WAIT_FILE_LOCK) {
        arrput(wait.holders, (struct dump_holder){.pid = fake->file_holder});
        arrput(wait.held_locks, (struct held_file_lock){.pid = fake->file_holder});
    } else if (thread->kind == WAIT_SOCKET) {
        wait.operation = OPERATION_ACCEPT;
    }
    return wait;
}

static void take_dump(struct fake_process *fake, const struct dump_request *request)
{
    OWNED(dump) *dump = dump_create();
    struct dump_process process = {.pid = FAKE_PID, .is_target = true};
    for (int i = 1; i < FAKE_THREADS; i++)
        if (!fake->threads[i].has_exited)
            arrput(process.threads, ((struct dump_thread){FAKE_PID + i, test_format("t%d", i),
                                                          .wait = wait_of(fake, &fake->threads[i]),
                                                          .is_unchanged = true}));
    arrput(dump->processes, process);
    wait_graph_analyze(dump);
    struct classification result = incident_classifier_run(request, fake->monitored, dump);
    dump_trigger_clear(fake->monitored);
    *fake->monitored = result.process;
    if (!result.has_incident)
        return;
    char *summary;
    FILE *stream = open_memstream(&summary, &(size_t){0});
    incident_summary_line(stream, dump, result.cause);
    fclose(stream);
    fake->summary = test_keep(summary);
    fake->incidents = test_format("%s%c", fake->incidents, *summary);
}

void fake_process_run(struct fake_process *fake, int seconds)
{
    while (seconds-- > 0) {
        fake->now += SECOND;
        check(fake);
        struct dump_request request =
            dump_trigger_next(fake->monitored, fake->stall, &fake->budget);
        fake->dumps += request.process != NULL;
        if (request.process && fake->fails_dumps)
            dump_trigger_note_failure(request.process);
        else if (request.process)
            take_dump(fake, &request);
    }
}
