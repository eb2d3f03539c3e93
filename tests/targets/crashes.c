/* Ends in the way that its argument names, or waits to have its core taken. */
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "settled.h"

static pthread_mutex_t first_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t second_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_int arrived;
static volatile int never = -1;
static int *volatile wild = (int *)0x1234000;
static void (*volatile no_function)(void);
const char *constant = "from the file";
char *on_heap;

FRAME void store(int *place, const char *label, int value)
{
    *place = value + *label;
}

FRAME int recurse(int depth)
{
    volatile char room[600];
    room[0] = (char)depth;
    return depth == never ? 0 : recurse(depth + 1) + room[0];
}

FRAME void *overflow(void *unused)
{
    recurse(0);
    return unused;
}

/* eu-stack, which the tests compare with, cannot unwind a thread that is still in clone(). */
static volatile int is_created;

FRAME void *overflow_when_created(void *unused)
{
    while (!is_created)
        continue;
    return overflow(unused);
}

static void overflow_in_thread(void)
{
    pthread_t thread = start_thread("deep", overflow_when_created);
    is_created = 1;
    pthread_join(thread, NULL);
}

FRAME void give_up(int number)
{
    (void)number;
    abort();
}

FRAME void call_nothing(void)
{
    no_function();
}

FRAME void *take_both(pthread_mutex_t *one, pthread_mutex_t *other)
{
    pthread_mutex_lock(one);
    for (arrived++; arrived < 2;)
        sched_yield();
    pthread_mutex_lock(other);
    return NULL;
}

FRAME void *forwards(void *unused)
{
    return take_both(&first_lock, &second_lock) ?: unused;
}

FRAME void *backwards(void *unused)
{
    return take_both(&second_lock, &first_lock) ?: unused;
}

FRAME void *lock_and_leave(void *unused)
{
    pthread_mutex_lock(&first_lock);
    return unused;
}

FRAME void *lock_with_timeout(void *unused)
{
    pthread_mutex_timedlock(&first_lock, &(struct timespec){.tv_sec = time(NULL) + 1000});
    return unused;
}

FRAME void *sleep_long(void *unused)
{
    nanosleep(&(struct timespec){.tv_sec = 1000}, NULL);
    return unused;
}

FRAME void *poll_long(void *unused)
{
    poll(&(struct pollfd){STDIN_FILENO, POLLPRI, 0}, 1, INT_MAX);
    return unused;
}

FRAME void *accept_client(void *unused)
{
    int listener = socket(AF_UNIX, SOCK_STREAM, 0);
    if (bind(listener, &(struct sockaddr){.sa_family = AF_UNIX}, sizeof(sa_family_t)) != 0 ||
        listen(listener, 1) != 0)
        abort();
    accept(listener, NULL, NULL);
    return unused;
}

FRAME void *receive_request(void *unused)
{
    int ends[2];
    char byte;
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0 || recv(ends[0], &byte, 1, 0) < 0)
        abort();
    return unused;
}

FRAME void *read_clock(void *unused)
{
    for (arrived++; never;)
        seconds_now();
    return unused;
}

/* The kernel writes the pages that were never touched as holes. */
static void reserve(size_t size)
{
    char *block = mmap(NULL, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    block[size / 2] = 1;
}

/* Puts the string behind more data than a reader of a compressed core keeps. */
static void fill(size_t size)
{
    char *block = memset(malloc(size), 'x', size);
    on_heap = strcpy(block + size - (1 << 20), "far into the heap");
}

static void handle_on_other_stack(void)
{
    enum { SIZE = 1 << 16 };
    sigaltstack(&(stack_t){.ss_sp = malloc(SIZE), .ss_size = SIZE}, NULL);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = give_up, .sa_flags = SA_ONSTACK}, NULL);
}

FRAME void raise_again(int number)
{
    signal(number, SIG_DFL);
    raise(number);
}

static void quit(void)
{
    signal(SIGQUIT, SIG_DFL);
    raise(SIGQUIT);
}

#define IS(name) (strcmp(argv[1], name) == 0)

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    on_heap = strdup("from the heap");
    if (IS("sparse"))
        reserve((size_t)4 << 30);
    if (IS("full"))
        fill(80 << 20);
    if (IS("handler"))
        handle_on_other_stack();
    if (IS("raise-again"))
        sigaction(SIGSEGV, &(struct sigaction){.sa_handler = raise_again, .sa_flags = SA_NODEFER},
                  NULL);
    if (IS("mapped") &&
        mmap(NULL, 1, PROT_READ, MAP_SHARED, open("table", O_RDONLY | O_CLOEXEC), 0) == MAP_FAILED)
        return 2;
    if (IS("server")) {
        start_thread("acceptor", accept_client);
        start_thread("receiver", receive_request);
    }
    if (IS("deadlock")) {
        start_thread("forwards", forwards);
        start_thread("backwards", backwards);
    }
    if (IS("abandoned"))
        pthread_join(start_thread("leaver", lock_and_leave), NULL);
    else if (IS("healthy") || IS("forked"))
        lock_and_leave(NULL);
    if (IS("forked") && fork() != 0)
        return wait(NULL) < 0;
    if (IS("abandoned") || IS("healthy") || IS("forked"))
        start_thread("timed", lock_with_timeout);
    start_thread("sleeper", sleep_long);
    start_thread("poller", poll_long);
    say_ready_when_settled();

    if (IS("clock"))
        start_thread("clock", read_clock);
    if (IS("deadlock") || IS("abandoned") || IS("healthy") || IS("clock") || IS("mapped") ||
        IS("server"))
        await_end();
    else if (IS("forked"))
        quit();
    else if (IS("abort"))
        give_up(0);
    else if (IS("overflow"))
        overflow(NULL);
    else if (IS("thread-overflow"))
        overflow_in_thread();
    else if (IS("null-call"))
        call_nothing();
    else
        store(wild, "a constant", 42);
    return 0;
}
