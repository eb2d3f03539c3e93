// Two threads that stand still, under the names that are hardest to read from a backtrace.
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

static volatile int sink;

static inline __attribute__((always_inline)) void rest()
{
    puts("ready");
    fflush(stdout);
    for (;;)
        pause();
}

namespace
{
template <class T> struct Box {
    __attribute__((noinline)) void operator()(const char *text)
    {
        sink = *text != 0;
        rest();
    }
    __attribute__((noinline)) void operator<(int depth)
    {
        if (depth)
            *this < depth - 1;
        else
            (*this)("a) at wrong.c:1 (\"");
        sink++;
    }
};
} // namespace

static void handler(int)
{
    rest();
}

static void *work(void *)
{
    prctl(PR_SET_NAME, "pool (a) 1");
    Box<void (*)(int)>() < 2;
    return nullptr;
}

int main()
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    pthread_t thread;
    pthread_create(&thread, nullptr, work, nullptr);
    signal(SIGUSR1, handler);
    raise(SIGUSR1);
}
