/* slow_service SCENE: a program that is slow for one known reason, or is healthy. */
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "target.h"

enum { WORKERS = 8, IDLERS = 10, PAGE = 4096, MEGABYTE = 1 << 20 };

static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t table_lock = PTHREAD_RWLOCK_INITIALIZER;
static const char *scene;

static int is_scene(const char *name)
{
    return strcmp(scene, name) == 0;
}

static inline __attribute__((always_inline)) void burn_for(double seconds)
{
    burn_until(seconds_now() + seconds);
}

static void start_threads(int count, const char *name, void *(*body)(void *))
{
    while (count-- > 0)
        start_thread(name, body);
}

FRAME void *idle(void *unused)
{
    for (;;)
        pause();
    return unused;
}

FRAME void *spin(void *unused)
{
    for (;;)
        burn(1000);
    return unused;
}

FRAME void *work_in_bursts(void *unused)
{
    for (;;) {
        burn_for(0.0003);
        usleep(5000);
    }
    return unused;
}

FRAME void write_audit(void)
{
    if (is_scene("lock-running"))
        burn_for(0.006);
    else
        usleep(6000);
}

FRAME void evict(void)
{
    if (is_scene("lock-running"))
        burn_for(0.002);
    else
        usleep(2000);
}

FRAME void cache_put(void)
{
    pthread_mutex_lock(&cache_lock);
    write_audit();
    evict();
    pthread_mutex_unlock(&cache_lock);
}

FRAME void outside_lock(void)
{
    burn_for(0.0005);
    usleep(500);
}

FRAME void *use_cache(void *unused)
{
    for (;;) {
        cache_put();
        outside_lock();
    }
    return unused;
}

FRAME void *read_table(void *unused)
{
    pthread_rwlock_rdlock(&table_lock);
    return idle(unused);
}

FRAME void *write_table(void *unused)
{
    usleep(20000);
    pthread_rwlock_wrlock(&table_lock);
    return unused;
}

FRAME void touch_pages(char *memory, size_t size)
{
    for (size_t at = 0; at < size; at += PAGE)
        ((volatile char *)memory)[at] = 1;
}

static char *new_pages(size_t size)
{
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, size, MADV_NOHUGEPAGE);
    return memory;
}

FRAME void *churn_buffers(void *unused)
{
    for (;;) {
        char *memory = new_pages(MEGABYTE);
        touch_pages(memory, MEGABYTE);
        munmap(memory, MEGABYTE);
    }
    return unused;
}

FRAME void remember_session(void)
{
    touch_pages(new_pages(3 * MEGABYTE / 2), 3 * MEGABYTE / 2);
}

FRAME void remember_token(void)
{
    touch_pages(new_pages(MEGABYTE / 2), MEGABYTE / 2);
}

FRAME void *leak(void *unused)
{
    for (int round = 0; round < 200; round++) {
        remember_session();
        remember_token();
        usleep(25000);
    }
    return unused;
}

FRAME void start_burst(void)
{
    touch_pages(new_pages(MEGABYTE / 2), MEGABYTE / 2);
}

FRAME void *fault_in_bursts(void *unused)
{
    for (int round = 0; round < 8; round++) {
        usleep(400000);
        start_burst();
        for (int i = 0; i < 6; i++)
            remember_session();
    }
    return unused;
}

/* As malloc() waits for its arena, whose fields look like a mutex that thread 1 holds. */
FRAME void *lll_lock_wait_private(void *unused)
{
    static _Alignas(8) int arena[10] = {2, 0, 1};
    for (;;)
        syscall(SYS_futex, arena, FUTEX_WAIT_PRIVATE, 2, NULL);
    return unused;
}

FRAME void *write_through(void *unused)
{
    static char block[PAGE];
    for (int fd = open("journal", O_WRONLY | O_CREAT | O_DSYNC, 0600);;)
        if (pwrite(fd, block, sizeof block, 0) < 0)
            return unused;
}

FRAME void handle_request(void)
{
    pthread_mutex_lock(&cache_lock);
    burn_for(0.0002);
    pthread_mutex_unlock(&cache_lock);
}

FRAME void rebuild_index(void)
{
    if (is_scene("stall-running"))
        burn_for(0.3);
    else
        usleep(300000);
}

/* The stalls begin 0.6 s, 1.8 s and 3 s after a line of input, and so on. */
static double next_stall = 1e300;

static int is_stall_due(void)
{
    double due;
    __atomic_load(&next_stall, &due, __ATOMIC_RELAXED);
    if (seconds_now() < due)
        return 0;
    due += 1.2;
    __atomic_store(&next_stall, &due, __ATOMIC_RELAXED);
    return 1;
}

FRAME void *serve(void *unused)
{
    for (;;) {
        handle_request();
        usleep(3000);
        if (!is_scene("stall-locked") && is_stall_due())
            rebuild_index();
    }
    return unused;
}

FRAME void *maintain(void *unused)
{
    for (;; usleep(5000)) {
        if (is_stall_due()) {
            pthread_mutex_lock(&cache_lock);
            rebuild_index();
            pthread_mutex_unlock(&cache_lock);
        }
    }
    return unused;
}

static int listener;

FRAME void *take_turns(void *unused)
{
    static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t has_work = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&cache_lock);
    if (is_scene("leader-accepts")) {
        while (accept(listener, NULL, NULL) >= 0 || errno == EINTR)
            continue;
    } else {
        pthread_mutex_lock(&queue_lock);
        while (pthread_cond_wait(&has_work, &queue_lock) == 0)
            continue;
    }
    return unused;
}

#define PHASE(name)       \
    FRAME void name(void) \
    {                     \
        burn_for(0.3);    \
    }
PHASE(parse)
PHASE(check)
PHASE(optimise)
PHASE(emit)

FRAME void *run_phases(void *unused)
{
    usleep(200000);
    parse();
    check();
    optimise();
    emit();
    return idle(unused);
}

FRAME void *take_one_buffer(void *unused)
{
    usleep(900000);
    touch_pages(new_pages(64 * MEGABYTE), 64 * MEGABYTE);
    return idle(unused);
}

FRAME void *add_workers(void *unused)
{
    touch_pages(new_pages(24 * MEGABYTE), 24 * MEGABYTE);
    for (int i = 0; i < 8; i++) {
        usleep(250000);
        if (fork() == 0)
            _exit((int)sleep(3));
    }
    return unused;
}

static void listen_locally(void)
{
    listener = socket(AF_UNIX, SOCK_STREAM, 0);
    if (bind(listener, &(struct sockaddr){.sa_family = AF_UNIX}, sizeof(sa_family_t)) != 0 ||
        listen(listener, 1) != 0)
        abort();
}

int main(int argc, char **argv)
{
    static const struct {
        const char *scene, *thread;
        void *(*body)(void *);
        int threads;
    } parts[] = {
        {"spin", "spinner", spin, 1},
        {"crowd", "spinner", spin, 6},
        {"bursts", "burster", work_in_bursts, 2},
        {"lock", "worker", use_cache, WORKERS},
        {"lock", "idler", idle, IDLERS},
        {"readers", "reader", read_table, 1},
        {"readers", "writer", write_table, 2},
        {"faults", "churner", churn_buffers, 1},
        {"leak", "leaker", leak, 1},
        {"floods", "flooder", fault_in_bursts, 1},
        {"arena", "worker", lll_lock_wait_private, 2},
        {"disk", "journal", write_through, 2},
        {"stall", "server", serve, 1},
        {"stall", "idler", idle, IDLERS},
        {"stall-locked", "janitor", maintain, 1},
        {"leader", "worker", take_turns, WORKERS},
        {"phases", "compiler", run_phases, 1},
        {"prefork", "master", add_workers, 1},
        {"buffer", "loader", take_one_buffer, 1},
    };
    scene = argc > 1 ? argv[1] : "";
    listen_locally();
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        if (strncmp(scene, parts[i].scene, strlen(parts[i].scene)) == 0)
            start_threads(parts[i].threads, parts[i].thread, parts[i].body);
    say_ready();
    while (await_line())
        __atomic_store(&next_stall, &(double){seconds_now() + 0.6}, __ATOMIC_RELAXED);
    return 0;
}
