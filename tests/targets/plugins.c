/* Sleeps in a library's `enter` until a line arrives, and then does the same with the next
 * argument. One that is no library is executed, with those that follow. */
#include <dlfcn.h>

#include "target.h"

FRAME int host(void)
{
    say_ready();
    return await_line();
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        void *library = dlopen(argv[i], RTLD_NOW);
        if (!library)
            return execv(argv[i], argv + i);
        int (*enter)(int (*)(void)) = (int (*)(int (*)(void)))(uintptr_t)dlsym(library, "enter");
        if (!enter(host))
            _exit(0);
        dlclose(library);
    }
}
