/* Eight threads that wait for ever: two on a mutex, and one in each of six other ways. */
#include <poll.h>
#include <stdatomic.h>

#include "target.h"

enum { IDLERS = 7 };

static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER, guard = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t written = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
static int silent[2];
static atomic_int started;

FRAME void *idle(void *unused)
{
    switch (started++) {
    case 0:
    case 1:
        pthread_mutex_lock(&held);
        break;
    case 2:
        pthread_rwlock_rdlock(&written);
        break;
    case 3:
        pthread_mutex_lock(&guard);
        pthread_cond_wait(&never, &guard);
        break;
    case 4:
        poll(&(struct pollfd){.fd = silent[0], .events = POLLIN}, 1, -1);
        break;
    case 5:
        sleep(3600);
        break;
    default:
        pause();
    }
    return unused;
}

int main(void)
{
    if (pipe(silent) != 0)
        return 1;
    pthread_mutex_lock(&held);
    pthread_rwlock_wrlock(&written);
    for (int i = 0; i < IDLERS; i++)
        start_thread("idler", idle);
    while (started < IDLERS)
        sched_yield();
    say_ready();
    await_end();
}
