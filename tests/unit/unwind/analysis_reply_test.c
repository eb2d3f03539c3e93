/* What the unwinder accepts from the process that parses its tables. */
#include <dwarf.h>

#include "base/array.h"
#include "base/random.h"
#include "tests/harness/test.h"
#include "unwind/analysis_reply.h"

static struct analysis_reply reply;

TEST(a_row_arrives_with_its_expressions)
{
    static const Dwarf_Op ops[] = {{DW_OP_breg7, .number = 160}, {.atom = DW_OP_deref}};
    struct unwind_rule sent = unwind_rule_for_signal_frame();
    sent.row->cfa = (struct cfi_value){CFI_FROM_EXPRESSION, .ops = ops, .op_count = 2};
    sent.row->registers[3] = (struct cfi_value){CFI_AT_EXPRESSION, .ops = ops, .op_count = 1};
    int64_t offset = sent.row->registers[REGISTER_PC].offset;
    analysis_reply_write(&reply, QUESTION_RULE, (union code_answer){.rule = sent});

    union code_answer answer;
    ck_assert(analysis_reply_read(&reply, QUESTION_RULE, &answer));
    memset(&reply, 0xff, sizeof reply);
    const struct cfi_row *row = answer.rule.row;
    ck_assert(unwind_rule_is_signal_frame(&answer.rule));
    ck_assert(row->cfa.op_count == 2 && row->cfa.ops[1].atom == DW_OP_deref);
    ck_assert(row->registers[3].op_count == 1 && row->registers[3].ops->number == 160);
    ck_assert_int_eq(row->registers[REGISTER_PC].offset, offset);
    unwind_rule_clear(&answer.rule);
}

static const struct {
    enum code_question_kind kind;
    union code_answer answer;
    struct cfi_value cfa;
} malformed[] = {
    {QUESTION_RULE, .answer.rule.kind = RULE_CLONE + 1},
    {QUESTION_RULE, .answer.rule = {RULE_COMPACT, .cfa_register = REGISTER_COUNT}},
    {QUESTION_RULE, .answer.rule.kind = RULE_ROW, .cfa.source = CFI_FROM_EXPRESSION + 1},
    {QUESTION_RULE, .answer.rule.kind = RULE_ROW, .cfa.op_count = REPLY_MOST_OPS + 1},
    {QUESTION_RULE, .answer.rule.kind = RULE_ROW, .cfa.op_count = SIZE_MAX},
    {QUESTION_INFERRED_RULE_AT_PC, .answer.rule.kind = RULE_ROW},
    {QUESTION_PRECEDES_RETURN, .answer.is_so = 2},
    {QUESTION_HOLDS, .answer.is_so = 2},
    {QUESTION_CALL_LINK, .answer.link = LINK_DIRECT + 1},
    {QUESTION_FRAME_SIZE, .answer.frame_size = {16, 8}},
    {QUESTION_FUNCTION, .answer.function = {{16}, {8}}},
};

TEST_EACH(a_malformed_reply_is_refused, COUNT_OF(malformed))
{
    reply = (struct analysis_reply){malformed[_i].answer, .values = {malformed[_i].cfa}};
    ck_assert(!analysis_reply_read(&reply, malformed[_i].kind, &(union code_answer){0}));
}

TEST(no_pointer_in_a_reply_is_followed)
{
    uint64_t seed = 1;
    reply.answer.rule = (struct unwind_rule){RULE_ROW, .cfa_offset = 1};
    for (size_t i = 0; i < COUNT_OF(reply.values); i++)
        reply.values[i] = (struct cfi_value){CFI_AT_EXPRESSION, .op_count = 1,
                                             .ops = (void *)(uintptr_t)random_next(&seed)};
    union code_answer answer;
    ck_assert(analysis_reply_read(&reply, QUESTION_RULE, &answer));
    for (size_t i = 0; i < REGISTER_COUNT; i++)
        ck_assert_ptr_eq(answer.rule.row->registers[i].ops,
                         (Dwarf_Op *)(answer.rule.row + 1) + 1 + i);
    unwind_rule_clear(&answer.rule);
}
