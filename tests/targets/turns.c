/* turns ROUNDS: loads ./a.so and ./b.so in turn, mostly at one address, and has each work for that
 * many rounds. Each is called only through the function of its own letter. */
#include <dlfcn.h>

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

int main(int argc, char **argv)
{
    for (long turn = 0;; turn++) {
        void *library = dlopen(turn % 2 ? "./b.so" : "./a.so", RTLD_NOW);
        work *function = (work *)(uintptr_t)dlsym(library, "work");
        if (!turn)
            say_ready();
        (turn % 2 ? via_b : via_a)(function, strtol(argv[argc - 1], NULL, 10));
        dlclose(library);
    }
}
