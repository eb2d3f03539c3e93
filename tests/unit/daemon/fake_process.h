/* A made-up process and its dumps, to run the incident monitor's decisions on a made-up clock.
 * Threads and mutexes are numbered from 1. Values last until the test ends. */
#pragma once

#include "daemon/incidents/dump_trigger.h"
#include "tests/harness/test.h"

enum { FAKE_THREADS = 16, FAKE_MUTEXES = 8 };

/* Added to a thread's number. Linux has no such ids, so no real thread is ever read. */
enum { FAKE_PID = 5000000 };

struct fake_process {
    struct fake_thread {
        enum wait_kind kind; /* WAIT_NONE while it runs */
        int mutex;
        int64_t since;
        bool is_timed, has_exited;
    } threads[FAKE_THREADS];
    int owners[FAKE_MUTEXES]; /* threads */
    pid_t file_holder;        /* the process that has the one file lock */
    bool fails_dumps;
    int64_t now, stall; /* the last as for dump_trigger_next() */
    struct dump_budget budget;

    struct monitored_process *monitored; /* array of one */
    int dumps;
    const char *incidents; /* their initials so far, such as "sd" for a stall and a deadlock */
    const char *summary;   /* of the last */
};

struct fake_process *fake_process_create(int64_t stall);

/* The thread starts to wait for the mutex, which `owner` has. */
void fake_process_lock(struct fake_process *fake, int thread, int mutex, int owner);

/* The thread starts another kind of wait: WAIT_SOCKET stands for accept(). */
void fake_process_wait(struct fake_process *fake, int thread, enum wait_kind kind);

/* Makes a check each second, and takes the dumps that are due. */
void fake_process_run(struct fake_process *fake, int seconds);

/* As the last check saw it. */
const struct tracked_lock *fake_process_mutex(const struct fake_process *fake, int mutex);
