/* Waits in a function that only a symbol table or DWARF can name. */
#include "target.h"

struct clue {
    int turns;
    const char *text;
};

static volatile struct clue clue;

FRAME void hidden_wait(void)
{
    say_ready();
    await_end();
    clue.turns++;
}

int main(void)
{
    hidden_wait();
    return 0;
}
