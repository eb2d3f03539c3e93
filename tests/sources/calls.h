/* Shared by two units, so that LTO and dwz have something to merge. */
#pragma once

extern volatile int sink;
int other_unit(int count);

static inline __attribute__((always_inline)) void innermost(int count)
{
    for (int i = 0; i < count; i++)
        sink = sink * 31 + i;
}

static inline __attribute__((always_inline)) void middle(int count)
{
    innermost(count);
    sink = count;
}
