/* blocked_memory MODE: one thread computes and one sleeps, while the process's memory is hard to
 * read. Each line of input takes the next step, and is answered.
 *
 *     sleeper, computer   1. a page in that thread's frame, and those above its stack, stop coming
 *                         in; 2. they come in
 *     lock FILE           1. a thread waits for a page of FILE, which is on FUSE;
 *                         2. another holds the memory-map lock until that page comes
 *     idle                nothing more
 *     churn               maps and unmaps memory all the time
 *     protect, fork       holds the lock for long, again and again, by those calls. A step starts
 *                         to measure, or gives the share of time that the computing thread lost */
#include <errno.h>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "target.h"

enum { STACK_SIZE = 1 << 20, PAGE = 4096, POPULATE_READ = 22 /* Linux 5.14 */ };

/* Of zero pages, so it costs only its 16 MiB of page tables. */
static const size_t LARGE_SIZE = (size_t)8 << 30;

static atomic_int started;

/* After a fork, a write to private memory faults, and waits for the next fork like any reader of
 * the mappings. So while the computing thread is measured, all that it writes to is shared. */
static struct {
    atomic_bool is_wanted;
    double time, lost;
} * reading;

static char *area, *computer_buffer, *sleeper_buffer;

static void *map(size_t size, int sharing)
{
    void *memory =
        mmap(NULL, size, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        abort();
    return memory;
}

static void give_up(const char *what)
{
    printf("cannot %s: %s\n", what, strerror(errno));
    exit(1);
}

/* The calling thread's time neither on a CPU nor queued for one, from an arbitrary start. */
static double seconds_lost(int schedstat)
{
    char before[64] = "", after[64] = "", *rest;
    struct timespec on_cpu;
    double now;
    do {
        if (pread(schedstat, before, sizeof before - 1, 0) <= 0)
            abort();
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &on_cpu);
        now = seconds_now();
        if (pread(schedstat, after, sizeof after - 1, 0) <= 0)
            abort();
    } while (strcmp(strchr(before, ' '), strchr(after, ' ')) != 0); /* it was queued meanwhile */
    double queued = strtod(strchr(after, ' '), &rest);
    return now - (double)on_cpu.tv_sec - ((double)on_cpu.tv_nsec + queued) / 1e9;
}

FRAME void *compute(void *unused)
{
    char buffer[2 * PAGE];
    computer_buffer = buffer;
    int schedstat = open("/proc/thread-self/schedstat", O_RDONLY);
    for (started++;; burn(100000)) {
        if (reading->is_wanted) {
            reading->lost = seconds_lost(schedstat);
            reading->time = seconds_now();
            reading->is_wanted = false;
        }
    }
    return unused;
}

FRAME void *doze(void *unused)
{
    char buffer[2 * PAGE];
    sleeper_buffer = buffer;
    for (started++;;)
        pause();
    return unused;
}

/* Gives the memory just above its stack, which is in the same mapping. */
static char *start_on_own_stack(const char *name, void *(*body)(void *), int sharing)
{
    char *stack = map((size_t)2 * STACK_SIZE, sharing);
    memset(stack, 0, STACK_SIZE);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, STACK_SIZE);
    pthread_t thread;
    if (pthread_create(&thread, &attributes, body, NULL) != 0)
        abort();
    pthread_setname_np(thread, name);
    return stack + STACK_SIZE;
}

static void await_step(void)
{
    if (!await_line())
        exit(0);
}

static void withhold(char *pages, char *buffer)
{
    int faults = (int)syscall(SYS_userfaultfd, O_CLOEXEC);
    if (faults < 0 || ioctl(faults, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}) != 0)
        give_up("use userfaultfd");
    say_ready();
    await_step();
    struct uffdio_register range = {
        {(uintptr_t)pages - STACK_SIZE, (size_t)2 * STACK_SIZE}, UFFDIO_REGISTER_MODE_MISSING, 0};
    if (ioctl(faults, UFFDIO_REGISTER, &range) != 0 ||
        madvise(pages, STACK_SIZE, MADV_DONTNEED) != 0 ||
        madvise(buffer + PAGE - (uintptr_t)buffer % PAGE, PAGE, MADV_DONTNEED) != 0)
        abort();
    say("withheld");
    await_step();
    close(faults);
    say("released");
}

static pthread_barrier_t reader_turn, writer_turn;
static int direct_file;

FRAME void *read_page(void *unused)
{
    started++;
    pthread_barrier_wait(&reader_turn);
    (void)*(volatile char *)area;
    return unused;
}

/* To map a file that is open for direct I/O, FUSE waits for its pages with the lock held. */
FRAME void *map_file(void *unused)
{
    started++;
    pthread_barrier_wait(&writer_turn);
    if (mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, direct_file, 0) == MAP_FAILED)
        abort();
    return unused;
}

static void hold_lock(const char *path)
{
    area = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, open(path, O_RDONLY), 0);
    direct_file = open(path, O_RDONLY | O_DIRECT);
    pthread_barrier_init(&reader_turn, NULL, 2);
    pthread_barrier_init(&writer_turn, NULL, 2);
    start_thread("reader", read_page);
    start_thread("writer", map_file);
    while (started < 4)
        usleep(1000);
    say_ready();
    await_step();
    pthread_barrier_wait(&reader_turn);
    say("reading");
    await_step();
    pthread_barrier_wait(&writer_turn);
    say("writing");
}

FRAME void *churn(void *unused)
{
    for (;;) {
        char *memory = map(STACK_SIZE, MAP_PRIVATE);
        memset(memory, 1, STACK_SIZE);
        munmap(memory, STACK_SIZE);
    }
    return unused;
}

FRAME void *protect_often(void *unused)
{
    for (bool is_readable = false;; is_readable = !is_readable) {
        mprotect(area, LARGE_SIZE, is_readable ? PROT_READ : PROT_NONE);
        usleep(50000);
    }
    return unused;
}

FRAME void *fork_often(void *unused)
{
    for (;;) {
        /* glibc's fork() would clear the child's list of threads, which is partly shared. */
        pid_t child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
        if (child == 0)
            _exit(0);
        waitpid(child, NULL, 0);
        usleep(50000);
    }
    return unused;
}

static void take_reading(void)
{
    await_step();
    for (reading->is_wanted = true; reading->is_wanted;)
        usleep(1000);
}

static void measure_beside(void *(*body)(void *))
{
    area = map(LARGE_SIZE, MAP_PRIVATE);
    madvise(area, LARGE_SIZE, MADV_NOHUGEPAGE);
    *area = 1; /* else fork() would not copy its page tables */
    if (madvise(area, LARGE_SIZE, POPULATE_READ) != 0)
        give_up("fill page tables");
    start_thread("holder", body);
    say_ready();
    for (;;) {
        take_reading();
        double start = reading->time, lost = reading->lost;
        say("measuring");
        take_reading();
        printf("%f\n", (reading->lost - lost) / (reading->time - start));
        fflush(stdout);
    }
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    bool forks = strcmp(mode, "fork") == 0;
    reading = map(sizeof *reading, MAP_SHARED);
    char *above_computer =
        start_on_own_stack("computer", compute, forks ? MAP_SHARED : MAP_PRIVATE);
    char *above_sleeper = start_on_own_stack("sleeper", doze, MAP_PRIVATE);
    while (started < 2)
        usleep(1000);
    if (strcmp(mode, "computer") == 0) {
        withhold(above_computer, computer_buffer);
    } else if (strcmp(mode, "sleeper") == 0) {
        withhold(above_sleeper, sleeper_buffer);
    } else if (strcmp(mode, "lock") == 0 && argc > 2) {
        hold_lock(argv[2]);
    } else if (strcmp(mode, "churn") == 0) {
        start_thread("churner", churn);
        say_ready();
    } else if (strcmp(mode, "idle") == 0) {
        say_ready();
    } else {
        measure_beside(forks ? fork_often : protect_often);
    }
    await_end();
}
