#include <fcntl.h>
#include <libelf.h>
#include <unistd.h>

#include "base/random.h"
#include "tests/harness/child.h"
#include "tests/harness/require.h"
#include "tests/harness/test.h"
#include "unwind/go_rules.h"

enum { LOOKUPS = 300, ROUNDS = 40, RANDOM_WRITES = 500 };

/* How many of some addresses spread over the code have a rule. */
static int count_rules(const struct go_table *table)
{
    struct module_code code = module_code(table->module);
    uint64_t stride = (code.end.value - code.start.value) / LOOKUPS;
    int count = 0;
    for (uint64_t i = 0; i < LOOKUPS; i++) {
        struct unwind_rule rule = {.kind = RULE_NONE};
        go_rules_find(table, (struct file_address){code.start.value + i * stride}, &rule);
        count += rule.kind != RULE_NONE;
        if (rule.kind == RULE_COMPACT)
            ck_assert_int_ge(rule.cfa_offset, WORD_SIZE);
        unwind_rule_clear(&rule);
    }
    return count;
}

TEST(damage_to_a_go_table_costs_only_rules)
{
    require_tool("go");
    run_ok("GOCACHE=%s/go-cache go build -o program %s", test_built("tests"),
           test_source("tests/targets/goroutines.go"));
    int fd = open("program", O_RDWR);
    struct module *module = module_create(fd, "program");
    Elf *elf = module_open_elf(module);
    struct go_table table = go_table_open(module, elf);
    elf_end(elf);
    ck_assert_uint_gt(table.function_count, 0);
    int intact = count_rules(&table), left = intact;
    ck_assert_int_gt(intact, LOOKUPS / 2);

    /* The names, the frame sizes, the index and the first records. */
    struct module_code code = module_code(module);
    uint64_t first = table.names - code.start.value + code.file_offset;
    uint64_t size = table.functions - table.names + table.function_count * 48, seed = 1;
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < RANDOM_WRITES; i++) {
            uint64_t word = random_next(&seed);
            ck_assert(pwrite(fd, &word, sizeof word, (off_t)(first + word % size)) > 0);
        }
        left = count_rules(&table);
    }
    ck_assert_int_lt(left, intact);
    ck_assert_int_eq(ftruncate(fd, (off_t)first), 0);
    ck_assert_int_eq(count_rules(&table), 0);
    module_release(module);
}
