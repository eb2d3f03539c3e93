#include "calls.h"

int other_unit(int count)
{
    middle(count + 3);
    return sink;
}
