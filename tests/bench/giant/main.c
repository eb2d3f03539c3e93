/* One busy thread, whose stack passes through ten parts from all over the program. */
#include <signal.h>

#include "../../targets/target.h"
#include "giant.h"

enum { MOST_PARTS = 1000, LEVELS = 10 };

static void (*parts[MOST_PARTS])(int level);
static int part_count;

void giant_enrol(void (*enter)(int level))
{
    if (part_count < MOST_PARTS)
        parts[part_count++] = enter;
}

void giant_descend(int level)
{
    if (level < LEVELS) {
        parts[(level + 1) * part_count / LEVELS - 1](level);
        return;
    }
    say_ready();
    for (;;)
        burn(1000000);
}

FRAME void *work(void *unused)
{
    giant_descend(0);
    return unused;
}

int main(void)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    start_thread("busy", work);
    await_end();
}
