#include "unwind/analysis_reply.h"

#include <stdatomic.h>
#include <string.h>

#include "base/array.h"

static struct cfi_value *value_at(struct cfi_row *row, size_t index)
{
    return index ? &row->registers[index - 1] : &row->cfa;
}

void analysis_reply_write(struct analysis_reply *reply, enum code_question_kind kind,
                          union code_answer answer)
{
    reply->answer = answer;
    if (kind != QUESTION_RULE || answer.rule.kind != RULE_ROW)
        return;
    reply->is_signal_frame = answer.rule.row->is_signal_frame;
    for (size_t i = 0, used = 0; i < COUNT_OF(reply->values); i++) {
        struct cfi_value value = reply->values[i] = *value_at(answer.rule.row, i);
        if (value.op_count > REPLY_MOST_OPS - used) {
            reply->answer.rule = (struct unwind_rule){.kind = RULE_NONE};
            break;
        }
        if (value.op_count)
            memcpy(reply->ops + used, value.ops, value.op_count * sizeof *value.ops);
        used += value.op_count;
    }
    unwind_rule_clear(&answer.rule);
}

static struct cfi_row *read_row(const struct analysis_reply *reply)
{
    struct cfi_value values[COUNT_OF(reply->values)];
    memcpy(values, reply->values, sizeof values);
    atomic_signal_fence(memory_order_seq_cst); /* else the compiler may read the reply again */
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        if (values[i].source > CFI_FROM_EXPRESSION || values[i].op_count > REPLY_MOST_OPS - count)
            return NULL;
        count += values[i].op_count;
    }
    struct cfi_row *row = memory_allocate(1, sizeof *row + count * sizeof(Dwarf_Op));
    const Dwarf_Op *ops = memcpy(row + 1, reply->ops, count * sizeof(Dwarf_Op));
    row->is_signal_frame = reply->is_signal_frame;
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        values[i].ops = ops;
        ops += values[i].op_count;
        *value_at(row, i) = values[i];
    }
    return row;
}

static bool check_answer(const struct analysis_reply *reply, enum code_question_kind kind,
                         union code_answer *answer)
{
    struct unwind_rule *rule = &answer->rule;
    switch (kind) {
    case QUESTION_RULE:
        if (rule->kind == RULE_ROW)
            return (rule->row = read_row(reply));
        return rule->kind <= RULE_CLONE && rule->cfa_register < REGISTER_COUNT;
    case QUESTION_INFERRED_RULE_AT_PC:
    case QUESTION_INFERRED_RULE_AFTER_CALL:
        return (rule->kind == RULE_NONE || rule->kind == RULE_COMPACT) &&
               rule->cfa_register < REGISTER_COUNT;
    case QUESTION_PRECEDES_RETURN:
    case QUESTION_HOLDS:
        return answer->is_so <= 1;
    case QUESTION_CALL_LINK:
        return answer->link <= LINK_DIRECT;
    case QUESTION_FRAME_SIZE:
        return answer->frame_size.least <= answer->frame_size.most;
    case QUESTION_FUNCTION:
        return answer->function.start.value <= answer->function.end.value;
    case QUESTION_TRAMPOLINE_SIZE:
    case QUESTION_CALL_AT:
    case QUESTION_CALL_FROM:
    case QUESTION_EXITS:
    case QUESTION_EXPORT:
        return true;
    }
    return false;
}

bool analysis_reply_read(const struct analysis_reply *reply, enum code_question_kind kind,
                         union code_answer *answer)
{
    union code_answer copy = reply->answer;
    atomic_signal_fence(memory_order_seq_cst);
    if (!check_answer(reply, kind, &copy))
        return false;
    *answer = copy;
    return true;
}
