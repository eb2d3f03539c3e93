/* The cache must give what the tables give, however it came by the rule. */
#include "unwind/code_cache.h"

#include <fcntl.h>
#include <inttypes.h>

#include "tests/harness/child.h"
#include "tests/harness/test.h"
#include "unwind/code_analysis.h"

static bool are_alike(const struct unwind_rule *one, const struct unwind_rule *other)
{
    return one->kind == other->kind &&
           (one->kind == RULE_ROW || memcmp(one, other, sizeof *one) == 0);
}

/* libc has rows that follow DW_CFA_restore_state, and stubs in the middle of rows. The walk goes
 * both ways, to try both ends of each extent, and fills the cache to its bound. */
TEST_EACH(every_rule_of_libc_equals_a_fresh_lookup, 2)
{
    enum { STEP = 7 };
    const char *path = run_ok("printf %%s $(gcc -print-file-name=libc.so.6)").out;
    struct module *module = module_create(open(path, O_RDONLY | O_CLOEXEC), path);
    struct module_code code = module_code(module);
    struct code_cache *cache = code_cache_create(true);
    struct cfi *cfi = cfi_create(module);
    for (uint64_t at = 0; at < code.end.value - code.start.value; at += STEP) {
        struct code_place place = {module, {_i ? code.end.value - 1 - at : code.start.value + at}};
        SCOPED(unwind_rule_clear)
        struct unwind_rule fresh =
            code_analysis_answer(cfi, (struct code_question){place, .kind = QUESTION_RULE}).rule;
        if (!are_alike(code_cache_rule(cache, place), &fresh))
            ck_abort_msg("the rule at 0x%" PRIx64 " differs", place.address.value);
    }
    struct code_cache_counts counts = code_cache_counts(cache);
    ck_assert_uint_lt(counts.rule_misses * 3, counts.rule_lookups);
    cfi_destroy(cfi);
    code_cache_destroy(cache);
    module_release(module);
}
