/* Much debug data for little code. It exports nothing, so it can be linked in many times. */
#include "giant.h"

/* clang-format off */
#define TEN(make, n) \
    make(n##0) make(n##1) make(n##2) make(n##3) make(n##4) \
    make(n##5) make(n##6) make(n##7) make(n##8) make(n##9)
#define HUNDRED(make, n) \
    TEN(make, n##0) TEN(make, n##1) TEN(make, n##2) TEN(make, n##3) TEN(make, n##4) \
    TEN(make, n##5) TEN(make, n##6) TEN(make, n##7) TEN(make, n##8) TEN(make, n##9)
/* clang-format on */
#define FIELDS(x) x##0, x##1, x##2, x##3, x##4, x##5, x##6, x##7, x##8, x##9

#define FUNCTION(n)                                                                      \
    struct record_##n {                                                                  \
        int FIELDS(a), FIELDS(b), FIELDS(c), FIELDS(d), FIELDS(e), FIELDS(f), FIELDS(g); \
    };                                                                                   \
    __attribute__((used)) static int read_##n(const struct record_##n *record)           \
    {                                                                                    \
        return record->a0 + (n);                                                         \
    }

HUNDRED(FUNCTION, 10)
HUNDRED(FUNCTION, 11)
HUNDRED(FUNCTION, 12)
HUNDRED(FUNCTION, 13)
HUNDRED(FUNCTION, 14)
HUNDRED(FUNCTION, 15)
HUNDRED(FUNCTION, 16)
HUNDRED(FUNCTION, 17)
HUNDRED(FUNCTION, 18)
HUNDRED(FUNCTION, 19)

static void enter_part(int level)
{
    giant_descend(level + 1);
    __asm__ volatile(""); /* no tail call */
}

__attribute__((constructor)) static void register_part(void)
{
    giant_enrol(enter_part);
}
