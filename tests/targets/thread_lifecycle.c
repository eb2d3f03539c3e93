/* After a line of input: a thread comes and goes, another is renamed, and the program ends. */
#include "target.h"

static const double STAGE_SECONDS = 0.3;

FRAME void *visit(void *unused)
{
    burn_until(seconds_now() + STAGE_SECONDS);
    return unused;
}

FRAME void *transform(void *unused)
{
    burn_until(seconds_now() + STAGE_SECONDS);
    prctl(PR_SET_NAME, "butterfly");
    burn_until(seconds_now() + 4 * STAGE_SECONDS);
    return unused;
}

int main(void)
{
    say_ready();
    await_line();
    pthread_join(start_thread("visitor", visit), NULL);
    pthread_join(start_thread("caterpillar", transform), NULL);
}
