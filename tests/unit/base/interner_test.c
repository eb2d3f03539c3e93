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

TEST(appended_bytes_are_found_later)
{
    SCOPED(interner_clear) struct interner interner = {0};
    interner_append(&interner, "a", 1);
    interner_append(&interner, "b", 1);
    ck_assert_uint_eq(interner_add(&interner, "b", 1), 1);
    interner_append(&interner, "c", 1);
    uint32_t ids[4];
    interner_add_batch(&interner, (struct interned[]){{"d", 1}, {"c", 1}, {"a", 1}, {"d", 1}}, 4,
                       ids);
    ck_assert_mem_eq(ids, ((uint32_t[]){3, 2, 0, 3}), sizeof ids);
}
