/* turns [reading] ROUNDS: loads ./a.so and ./b.so in turn, mostly at one address, and has each work
 * for that many rounds. Each is called only through the function of its own letter. With `reading`,
 * new threads each make one large read meanwhile. */
#include <dlfcn.h>
#include <sys/random.h>

#include "target.h"

typedef void work(long rounds);

FRAME void via_a(work *function, long rounds)
{
    function(rounds);
}

FRAME void via_b(work *function, long rounds)
{
    function(rounds);
}

FRAME void *read_much(void *unused)
{
    static char bytes[4 << 20];
    return getrandom(bytes, sizeof bytes, 0) < 0 ? NULL : unused;
}

FRAME void *start_readers(void *unused)
{
    while (pthread_join(start_thread("reader", read_much), NULL) == 0)
        continue;
    return unused;
}

int main(int argc, char **argv)
{
    if (argc > 2)
        start_thread("starter", start_readers);
    for (long turn = 0;; turn++) {
        void *library = dlopen(turn % 2 ? "./b.so" : "./a.so", RTLD_NOW);
        work *function = (work *)(uintptr_t)dlsym(library, "work");
        if (!turn)
            say_ready();
        (turn % 2 ? via_b : via_a)(function, strtol(argv[argc - 1], NULL, 10));
        dlclose(library);
    }
}
