#include "base/interner.h"
#include "base/scope.h"
#include "tests/harness/test.h"

TEST(interned_bytes_keep_their_id_and_place)
{
    SCOPED(interner_clear) struct interner interner = {0};
    interner_add(&interner, "first", 5);
    const char *first = interner.entries[0].bytes;
    for (int round = 0; round < 2; round++)
        for (uint32_t i = 1; i < 20000; i++)
            if (interner_add(&interner, &i, sizeof i) != i)
                ck_abort_msg("entry %u changed its id", i);
    ck_assert_str_eq(first, "first");
}
