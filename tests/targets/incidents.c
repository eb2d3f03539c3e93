/* incidents SCENARIO: programs that get stuck, and healthy ones that look like them. Each SIGUSR1
 * starts the next step, if there is one. It runs until it is killed. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "target.h"

pthread_mutex_t first, second, third, turn, guard;
pthread_rwlock_t table;
static pthread_mutex_t *shared;
static pthread_cond_t work = PTHREAD_COND_INITIALIZER;
static sem_t taken, go_on;
static int jobs[2], listener;
static struct sockaddr_in address = {.sin_family = AF_INET};
static atomic_int hangs;

static void *run_function(void *function)
{
    ((void (*)(void))function)();
    return NULL;
}

static void start(int count, const char *name, void (*function)(void))
{
    for (pthread_t thread; count-- > 0; pthread_setname_np(thread, name))
        if (pthread_create(&thread, NULL, run_function, (void *)function) != 0)
            abort();
}

static void start_holder(void (*function)(void))
{
    start(1, "holder", function);
    sem_wait(&taken);
}

static pid_t start_process(void (*function)(void))
{
    pid_t child = fork();
    if (child)
        return child;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    allow_tracing();
    function();
    _exit(0);
}

static sigset_t step_signal(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    return set;
}

static void next_step(void)
{
    sigset_t set = step_signal();
    while (sigwaitinfo(&set, NULL) < 0)
        continue;
}

static void must(long result)
{
    if (result < 0)
        abort();
}

#define FUNCTION(name, ...) \
    FRAME void name(void)   \
    {                       \
        __VA_ARGS__;        \
    }

static void lock(pthread_mutex_t *mutex)
{
    pthread_mutex_lock(mutex);
}

static void unlock(pthread_mutex_t *mutex)
{
    pthread_mutex_unlock(mutex);
}

FUNCTION(want_first, lock(&first); unlock(&first))
FUNCTION(want_second, lock(&second); unlock(&second))
FUNCTION(want_first_with_third, lock(&third); want_first())
FUNCTION(want_third, lock(&third); unlock(&third))
FUNCTION(want_table, pthread_rwlock_wrlock(&table))
FUNCTION(want_shared, lock(shared))
FUNCTION(hold_then_cross, lock(&first); sem_post(&taken); sem_wait(&go_on); lock(&second))
FUNCTION(cross, lock(&second); sem_post(&go_on); lock(&first))
FUNCTION(lock_twice, lock(&guard); lock(&guard))
FUNCTION(hold_then_exit, lock(&first); sem_post(&taken); sem_wait(&go_on))
FUNCTION(hold_and_spin, lock(&first); sem_post(&taken); for (;;) burn(1000))

static void piling(void)
{
    start_holder(hold_then_cross);
    start(1, "crosser", cross);
    next_step();
    start(5, "latecomer", want_first);
    start(1, "latecomer", want_first_with_third);
    start(1, "latecomer", want_third);
    next_step();
    start(1, "self_locker", lock_twice);
}

static void two_at_once(void)
{
    start_holder(hold_then_cross);
    start(1, "crosser", cross);
    start(1, "self_locker", lock_twice);
}

static void holder_exits(void)
{
    start_holder(hold_then_exit);
    start(2, "waiter", want_first);
    next_step();
    sem_post(&go_on);
}

static void ignore(int signal_number)
{
    (void)signal_number;
}

static void interrupted(void)
{
    signal(SIGALRM, ignore);
    setitimer(ITIMER_REAL, &(struct itimerval){{.tv_usec = 70000}, {.tv_usec = 70000}}, NULL);
    lock_twice();
}

static void lock_file(void)
{
    must(flock(open("job.lock", O_CREAT | O_RDWR, 0600), LOCK_EX));
}

FUNCTION(lock_file_later, closefrom(3); sleep(3); lock_file())

/* The parent has long been waiting when the child closes the cycle. */
static void late_cycle(void)
{
    lock_file();
    pid_t child = start_process(lock_file_later);
    waitpid(child, NULL, 0);
}

FUNCTION(hold_shared, lock(shared); must(write(jobs[1], "", 1)); pause())

static void sharer_dies(void)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_mutex_init(shared, &attributes);
    must(pipe(jobs));
    pid_t child = start_process(hold_shared);
    must(read(jobs[0], &(char){0}, 1));
    start(1, "waiter", want_shared);
    next_step();
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
}

static void hold_both_twice(void)
{
    for (int i = 0; i < 2; i++) {
        lock(&first);
        lock(&second);
        sem_post(&taken);
        sem_wait(&go_on);
        unlock(&second);
        unlock(&first);
        sem_wait(&go_on);
    }
}

static void stalls_again(void)
{
    start_holder(hold_both_twice);
    start(1, "waiter", want_first);
    next_step();
    start(3, "latecomer", want_first);
    start(1, "latecomer", want_second);
    next_step();
    sem_post(&go_on);
    sem_post(&go_on);
    sem_wait(&taken);
    start(1, "waiter", want_first);
}

FUNCTION(spinning_holder, start_holder(hold_and_spin); start(1, "waiter", want_first))
FUNCTION(long_reader, pthread_rwlock_rdlock(&table); start(2, "waiter", want_table))

/* The queue is so long that each thread sleeps for over a second. */
FUNCTION(
    take_turns, for (;;) {
        lock(&turn);
        usleep(30000);
        unlock(&turn);
        usleep(1000);
    })
FUNCTION(
    relock_at_once, for (;;) {
        lock(&turn);
        usleep(30000);
        unlock(&turn);
    })
FUNCTION(queue, start(50, "worker", take_turns))
FUNCTION(unfair_queue, start(50, "worker", relock_at_once))

static void take_file_turns(void)
{
    for (int fd = open("turns.lock", O_CREAT | O_RDWR, 0600);; usleep(1000)) {
        must(flock(fd, LOCK_EX));
        usleep(100000);
        must(flock(fd, LOCK_UN));
    }
}

FUNCTION(file_queue, start(20, "worker", take_file_turns))

FUNCTION(nap, usleep(200000))

static void run_script(void)
{
    lock_file();
    must(write(jobs[1], "", 1));
    for (;;)
        waitpid(start_process(nap), NULL, 0);
}

FUNCTION(behind_script, must(pipe(jobs)); start_process(run_script);
         must(read(jobs[0], &(char){0}, 1)); lock_file())

FUNCTION(await_signal, lock(&guard); pthread_cond_wait(&work, &guard))
FUNCTION(await_token, sem_wait(&go_on))
FUNCTION(await_event, epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, -1))
FUNCTION(await_job, while (read(jobs[0], &(char){0}, 1) > 0) continue)
FUNCTION(await_job_in_turn, lock(&turn); await_job())
FUNCTION(do_nothing, pause())
FUNCTION(await_child, waitpid(start_process(do_nothing), NULL, 0))

static void *feed(void *unused)
{
    while (usleep(300000) == 0)
        must(write(jobs[1], "", 1));
    return unused;
}

static void idle_pool(void)
{
    must(pipe(jobs));
    start(4, "worker", await_signal);
    start(4, "worker", await_token);
    start(4, "worker", await_event);
    pthread_join(start_thread("feeder", feed), NULL);
}

static void pipe_pool(void)
{
    must(pipe(jobs));
    start(1, "parent", await_child);
    start(4, "worker", await_job);
    start(4, "worker", await_job_in_turn);
    start_thread("feeder", feed);
    next_step();
    start(1, "self_locker", lock_twice);
}

static void accept_client(void)
{
    close(accept(listener, NULL, NULL));
    if (hangs)
        pause();
}

FUNCTION(
    lead_by_accept, for (;;) {
        lock(&turn);
        accept_client();
        unlock(&turn);
    })
FUNCTION(lead_by_poll, lock(&turn); poll(&(struct pollfd){listener, POLLIN, 0}, 1, -1))
FUNCTION(lead_by_epoll, lock(&turn); await_event())

static void listen_locally(void)
{
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    listener = socket(AF_INET, SOCK_STREAM, 0);
    must(bind(listener, (struct sockaddr *)&address, sizeof address));
    must(getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address}));
    must(listen(listener, 8));
}

static void connect_client(void)
{
    int client = socket(AF_INET, SOCK_STREAM, 0);
    must(connect(client, (struct sockaddr *)&address, sizeof address));
    close(client);
}

static void leaders(void)
{
    listen_locally();
    start(4, "worker", lead_by_accept);
    next_step();
    hangs = 1;
    connect_client();
}

FUNCTION(polling_leaders, listen_locally(); start(4, "worker", lead_by_poll))
FUNCTION(epoll_leaders, start(4, "worker", lead_by_epoll))

#define SCENARIO(name) \
    {                  \
#name, name    \
    }

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {
        SCENARIO(two_at_once),   SCENARIO(holder_exits),    SCENARIO(interrupted),
        SCENARIO(late_cycle),    SCENARIO(sharer_dies),     SCENARIO(spinning_holder),
        SCENARIO(long_reader),   SCENARIO(queue),           SCENARIO(unfair_queue),
        SCENARIO(file_queue),    SCENARIO(idle_pool),       SCENARIO(pipe_pool),
        SCENARIO(leaders),       SCENARIO(polling_leaders), SCENARIO(epoll_leaders),
        SCENARIO(behind_script), SCENARIO(piling),          SCENARIO(stalls_again),
    };
    sigset_t set = step_signal();
    sigprocmask(SIG_BLOCK, &set, NULL);
    sem_init(&taken, 0, 0);
    sem_init(&go_on, 0, 0);
    for (size_t i = 0; count == 2 && i < sizeof scenarios / sizeof *scenarios; i++)
        if (strcmp(arguments[1], scenarios[i].name) == 0) {
            say_ready();
            scenarios[i].run();
            pause();
        }
    return 2;
}
