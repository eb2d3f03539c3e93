/* Inlined calls, an alias, a cold part, and a line from another file. It spins until killed. */
#include "calls.h"

#include <stdio.h>
#include <stdlib.h>

volatile int sink;

static __attribute__((cold, noinline)) void complain(int count)
{
    printf("%d\n", count);
}

void internal_spelling(int count);
void internal_spelling(int count)
{
    sink = count * sink;
    if (sink == 12345) {
        complain(count);
        abort();
    }
}
void known(int count) __attribute__((alias("internal_spelling")));

__attribute__((flatten)) int main(int count, char **arguments)
{
    puts(arguments[0]);
    fflush(stdout);
    internal_spelling(other_unit(count));
    while (sink != 54321 || count)
        middle(count << 20);
#line 700 "grammar.y"
    sink = 7;
    return 0;
}
