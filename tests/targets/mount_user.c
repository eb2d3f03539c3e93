/* mount_user LIBRARY [close FILE | load PROGRAM]: three threads with the library on their stacks.
 * One computes and one sleeps, both outside it. The third keeps entering it, and so blocks if its
 * pages cannot be read.
 *
 * With "close" or "load", a line of input makes it execute a program: itself, with FILE open and
 * to be closed; or PROGRAM. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "target.h"

static void (*library_call)(void (*)(void));
static atomic_int started;

FRAME void compute(void)
{
    started++;
    for (;;)
        burn(1000);
}

FRAME void doze(void)
{
    started++;
    for (;;)
        pause();
}

FRAME void nap(void)
{
    usleep(2000);
}

FRAME void *run_computer(void *unused)
{
    library_call(compute);
    return unused;
}

FRAME void *run_sleeper(void *unused)
{
    library_call(doze);
    return unused;
}

FRAME void *run_visitor(void *unused)
{
    started++;
    for (;;)
        library_call(nap);
    return unused;
}

int main(int argc, char **argv)
{
    void *library = argc > 1 ? dlopen(argv[1], RTLD_NOW) : NULL;
    if (!library || !(library_call = dlsym(library, "library_call")))
        abort();
    bool closes = argc > 3 && strcmp(argv[2], "close") == 0;
    if (closes && open(argv[3], O_RDONLY | O_CLOEXEC) < 0)
        abort();
    start_thread("computer", run_computer);
    start_thread("sleeper", run_sleeper);
    start_thread("visitor", run_visitor);
    while (started < 3)
        usleep(1000);
    say_ready();
    if (argc > 3 && await_line())
        execl(closes ? argv[0] : argv[3], argv[0], argv[1], NULL);
    await_end();
}
