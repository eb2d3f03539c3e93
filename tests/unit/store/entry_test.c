#include <stdlib.h>

#include "base/array.h"
#include "store/entry.h"
#include "tests/harness/test.h"

TEST(only_names_that_we_would_write_are_parsed)
{
    const char *seeds[] = {"235959.999Z-span10000-cpu0-wait979895.pb.gz", "000000.000Z-stall.json",
                           "120000.000Z-span50-cpu7-wait0-queued10.pb.gz"};
    const char bytes[] = "0123456789-.+ Zs";
    unsigned seed = 1;
    int accepted = 0;
    for (int round = 0; round < 20000; round++) {
        char name[64] = "";
        strcpy(name, seeds[round % COUNT_OF(seeds)]);
        name[rand_r(&seed) % (strlen(name) + 1)] = bytes[rand_r(&seed) % sizeof bytes];
        struct store_entry entry = {0};
        if (!entry_parse_file(name, 0, &entry))
            continue;
        accepted++;
        if (strcmp(entry_file(&entry).text, name) != 0)
            ck_abort_msg("%s passed for %s", name, entry_file(&entry).text);
    }
    ck_assert_int_gt(accepted, 1000);
    ck_assert(entry_parse_file(seeds[2], 0, &(struct store_entry){0}));
    ck_assert(!entry_parse_file("120000.000Z-span50-cpu7-wait0-queued.pb.gz", 0,
                                &(struct store_entry){0}));
    int64_t day;
    ck_assert(!entry_parse_day_folder("2026-02-30", &day));
    ck_assert(!entry_parse_day_folder("2026-3-1", &day));
    ck_assert(!entry_parse_day_folder("9999-01-01", &day));
}
