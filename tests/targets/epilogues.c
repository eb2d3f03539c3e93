/* A thread that is mostly in the kernel, and otherwise saving and restoring registers. */
#include <fcntl.h>

#include "target.h"

FRAME void pop_much(void)
{
#ifdef __x86_64__
    __asm__ volatile("" ::: "rbx", "rbp", "r12", "r13", "r14", "r15");
#else
    __asm__ volatile("" ::: "x19", "x20", "x21", "x22", "x23", "x24", "x30");
#endif
}

FRAME void *work(void *unused)
{
    static char bytes[8192];
    for (int fd = open("/dev/urandom", O_RDONLY); read(fd, bytes, sizeof bytes) > 0;)
        for (int i = 0; i < 1000; i++)
            pop_much();
    return unused;
}

int main(void)
{
    start_thread("work", work);
    say_ready();
    await_end();
    return 0;
}
