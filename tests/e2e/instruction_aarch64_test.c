/* The decoder against objdump. */
#include "arch/instruction.h"
#include "base/array.h"
#include "base/scope.h"
#include "base/text.h"
#include "tests/harness/child.h"
#include "tests/harness/test.h"

/* How objdump's text starts, with a space for its tab. The first that fits counts. */
static const struct {
    const char *start;
    enum instruction_kind kind;
} spellings[] = {
    {"bl ", INSTRUCTION_CALL},
    {"blr", INSTRUCTION_INDIRECT_CALL},
    {"b ", INSTRUCTION_JUMP},
    {"br ", INSTRUCTION_INDIRECT_JUMP},
    {"b.", INSTRUCTION_BRANCH},
    {"cbz", INSTRUCTION_BRANCH},
    {"cbnz", INSTRUCTION_BRANCH},
    {"tbz", INSTRUCTION_BRANCH},
    {"tbnz", INSTRUCTION_BRANCH},
    {"ret", INSTRUCTION_RETURN},
    {"brk", INSTRUCTION_TRAP},
    {"udf", INSTRUCTION_TRAP},
    {"mov x29, sp", INSTRUCTION_ENTER_FRAME},
    {"add x29, sp, #", INSTRUCTION_ENTER_FRAME},
    {"mov sp, x29", INSTRUCTION_SP_FROM_FP},
    {"sub sp, x29, #", INSTRUCTION_SP_FROM_FP},
    {"add sp, sp, #", INSTRUCTION_MOVE_SP},
    {"sub sp, sp, #", INSTRUCTION_MOVE_SP},
    {"add sp,", INSTRUCTION_COMPUTE_SP},
    {"sub sp,", INSTRUCTION_COMPUTE_SP},
    {"and sp,", INSTRUCTION_COMPUTE_SP},
    {"mov sp,", INSTRUCTION_COMPUTE_SP},
};

static struct instruction by_objdump(const char *text, uint64_t address)
{
    struct instruction expected = {0};
    for (size_t i = COUNT_OF(spellings); i-- > 0;)
        if (text_starts_with(text, spellings[i].start))
            expected.kind = spellings[i].kind;
    const char *constant = strchr(text, '#'), *name = strstr(text, " <");
    if (strstr(text, "[sp], #") || (strstr(text, "[sp, #") && strstr(text, "]!")))
        expected.kind = INSTRUCTION_MOVE_SP;
    if (expected.kind == INSTRUCTION_CALL || instruction_jumps(expected)) {
        const char *target = memrchr(text, ' ', (size_t)(name - text));
        expected.operand = (int64_t)(strtoull(target, NULL, 16) - address - 4);
    } else if (constant && expected.kind >= INSTRUCTION_ENTER_FRAME &&
               expected.kind != INSTRUCTION_COMPUTE_SP) {
        expected.operand = strtol(constant + 1, NULL, 0) * (strstr(text, "lsl #12") ? 4096 : 1) *
                           (text_starts_with(text, "sub") ? -1 : 1);
    }
    return expected;
}

TEST(decoder_agrees_with_objdump_on_libc)
{
    run_ok("objdump -d \"$(gcc -print-file-name=libc.so.6)\" | tr '\\t' ' ' > listing");
    SCOPED(stream_close) FILE *listing = fopen("listing", "r");
    size_t checked = 0, link_saves = 0;
    for (char line[1024]; fgets(line, sizeof line, listing);) {
        char *text;
        uint64_t address = strtoull(line, &text, 16);
        if (line[0] != ' ' || *text != ':')
            continue;
        uint32_t word = (uint32_t)strtoul(text + 1, &text, 16);
        text += strspn(text, " ");
        struct instruction got = instruction_decode((const unsigned char *)&word, sizeof word);
        struct instruction expected = by_objdump(text, address);
        bool saves_link = text_starts_with(text, "stp x29, x30, [sp");
        if (got.length != sizeof word || got.kind != expected.kind ||
            got.operand != expected.operand ||
            (saves_link && (got.spill.direction != SPILL_SAVE || got.spill.second != 30)))
            ck_abort_msg("kind %d, operand %ld for %s", got.kind, got.operand, line);
        checked++;
        link_saves += saves_link;
    }
    ck_assert_uint_gt(checked, 100000);
    ck_assert_uint_gt(link_saves, 1000);
}
