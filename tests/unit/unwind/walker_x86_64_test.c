/* The walk on made-up stacks. An address's hundreds choose its rule. */
#include "base/array.h"
#include "tests/harness/test.h"
#include "unwind/walker.h"

enum {
    LEAF = 110,
    FRAMED = 210,
    NO_CFI = 310,
    SIGNAL = 410,
    NO_PROGRESS = 510,
    ROOT = 610,
    POPPED = 710,
    POPPED_ROW = 810,
    NO_CODE = 1000
};
#define STACK(word) (0x10000 + (word)*UINT64_C(8))

/* Its frame holds the interrupted sp and pc. */
static struct cfi_row signal_row = {
    .cfa = {CFI_FROM_REGISTER, .number = REGISTER_SP},
    .registers =
        {[REGISTER_SP] = {CFI_AT_CFA, .offset = 0}, [REGISTER_PC] = {CFI_AT_CFA, .offset = 8}},
    .is_signal_frame = true,
};

/* The end of an epilogue: fp has been popped, though the rule still names its slot. */
static struct cfi_row popped_row = {
    .cfa = {CFI_FROM_REGISTER, .number = REGISTER_SP, .offset = 8},
    .registers = {[REGISTER_SP] = {.source = CFI_FROM_CFA},
                  [REGISTER_FP] = {CFI_AT_CFA, .offset = -16},
                  [REGISTER_PC] = {CFI_AT_CFA, .offset = -8}},
};

static const struct unwind_rule rules[] = {
    [LEAF / 100] = {RULE_COMPACT, REGISTER_SP, .cfa_offset = 8},
    [FRAMED / 100] = {RULE_COMPACT, REGISTER_FP, {0, 2}, .cfa_offset = 16},
    [NO_CFI / 100] = {.kind = RULE_NONE},
    [SIGNAL / 100] = {RULE_ROW, .row = &signal_row},
    [NO_PROGRESS / 100] = {RULE_COMPACT, REGISTER_SP, .cfa_offset = 0},
    [ROOT / 100] = {.kind = RULE_ROOT},
    [POPPED / 100] = {RULE_COMPACT, REGISTER_SP, {0, 2}, .cfa_offset = 8},
    [POPPED_ROW / 100] = {RULE_ROW, .row = &popped_row},
};

static const struct unwind_rule *find(struct code_cache *cache __attribute__((unused)),
                                      struct code_place place)
{
    return &rules[place.address.value / 100];
}

/* An `fp` of 0 is unknown. */
static struct walk walk_words(uint64_t pc, uint64_t fp, const uint64_t *words, size_t size)
{
    static const struct code_region regions[] = {{.start = 100, .end = 300},
                                                 {.start = 300, .end = 900}};
    static struct walk_frame frames[UNWIND_MAX_DEPTH];
    struct snapshot snapshot = {.ranges = {{STACK(0), size, (const unsigned char *)words}},
                                .range_count = 1};
    registers_set(&snapshot.registers, REGISTER_PC, pc);
    registers_set(&snapshot.registers, REGISTER_SP, STACK(0));
    if (fp)
        registers_set(&snapshot.registers, REGISTER_FP, fp);
    struct walker walker = walker_start((struct code_map){regions, COUNT_OF(regions)}, &snapshot,
                                        (struct rule_source){.find = find}, frames);
    enum walk_end end = walker_run(&walker);
    return (struct walk){frames,
                         walker.depth,
                         end,
                         walker.missing_address,
                         walker.met_unknown_code,
                         false,
                         false,
                         walker.go_switch,
                         walker.may_have_left_stack};
}

static const struct {
    uint64_t pc, fp, words[6];
    enum walk_end end;
    uint64_t addresses[6], missing_address;
    bool met_unknown_code;
} cases[] = {
    {LEAF,
     STACK(2),
     {FRAMED, 0, STACK(4), NO_CFI, 0, ROOT},
     WALK_ROOT,
     .addresses = {LEAF, FRAMED - 1, NO_CFI - 1, ROOT - 1}},
    /* Epilogues, with nothing copied below sp. */
    {POPPED, STACK(1), {FRAMED, 0, ROOT}, WALK_ROOT, .addresses = {POPPED, FRAMED - 1, ROOT - 1}},
    {POPPED_ROW,
     STACK(1),
     {FRAMED, 0, ROOT},
     WALK_ROOT,
     .addresses = {POPPED_ROW, FRAMED - 1, ROOT - 1}},
    /* A call that is its function's last instruction. */
    {LEAF, 0, {200, ROOT}, WALK_ROOT, .addresses = {LEAF, 199, ROOT - 1}},
    /* A signal from a lower stack, at a function's first instruction. */
    {LEAF, 0, {SIGNAL, 0x20, 600}, WALK_ROOT, .addresses = {LEAF, SIGNAL - 1, 600}},
    {LEAF,
     0,
     {SIGNAL, 0x20, LEAF},
     WALK_UNREADABLE,
     {LEAF, SIGNAL - 1, LEAF},
     .missing_address = 0x20},
    {SIGNAL, 0, {STACK(0), SIGNAL}, WALK_BAD_FRAME, .addresses = {SIGNAL}},
    {LEAF, 0, {FRAMED}, WALK_UNKNOWN_REGISTER, .addresses = {LEAF, FRAMED - 1}},
    {FRAMED, STACK(5), {0}, WALK_UNREADABLE, {FRAMED}, .missing_address = STACK(6)},
    {FRAMED, STACK(0), {STACK(0), FRAMED}, WALK_BAD_FRAME, .addresses = {FRAMED, FRAMED - 1}},
    {LEAF, 0, {NO_PROGRESS}, WALK_BAD_FRAME, .addresses = {LEAF, NO_PROGRESS - 1}},
    {LEAF, 0, {0}, WALK_BAD_FRAME, .addresses = {LEAF}},
    {LEAF, 0, {NO_CODE}, WALK_BAD_FRAME, {LEAF}, .met_unknown_code = true},
    {NO_CODE, 0, {0}, WALK_BAD_FRAME, .met_unknown_code = true},
    {NO_CFI, STACK(0), {0, NO_CODE}, WALK_NO_RULE, {NO_CFI}, .met_unknown_code = true},
    {NO_CFI, 8, {0}, WALK_NO_RULE, .addresses = {NO_CFI}},
};

TEST_EACH(walk_gives_its_frames_and_why_it_ended, COUNT_OF(cases))
{
    struct walk walk = walk_words(cases[_i].pc, cases[_i].fp, cases[_i].words, sizeof cases->words);
    ck_assert_str_eq(walk_end_name(walk.end), walk_end_name(cases[_i].end));
    ck_assert_uint_lt(walk.depth, COUNT_OF(cases->addresses));
    for (size_t i = 0; i < walk.depth; i++) {
        ck_assert_uint_eq(walk.frames[i].address, cases[_i].addresses[i]);
        ck_assert_uint_eq(walk.frames[i].region, walk.frames[i].address >= 300);
    }
    ck_assert_uint_eq(cases[_i].addresses[walk.depth], 0);
    if (walk.end == WALK_UNREADABLE)
        ck_assert_uint_eq(walk.missing_address, cases[_i].missing_address);
    ck_assert_int_eq(walk.met_unknown_code, cases[_i].met_unknown_code);
}

TEST(stack_is_whole_up_to_the_depth_limit_and_cut_past_it)
{
    static uint64_t words[UNWIND_MAX_DEPTH];
    for (size_t i = 0; i < UNWIND_MAX_DEPTH; i++)
        words[i] = LEAF;
    ck_assert_int_eq(walk_words(LEAF, 0, words, sizeof words).end, WALK_TOO_DEEP);
    words[UNWIND_MAX_DEPTH - 2] = ROOT;
    struct walk walk = walk_words(LEAF, 0, words, sizeof words);
    ck_assert_int_eq(walk.end, WALK_ROOT);
    ck_assert_uint_eq(walk.frames[walk.depth - 1].sp, STACK(UNWIND_MAX_DEPTH - 1));
}
