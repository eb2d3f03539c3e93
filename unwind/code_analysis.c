#include "unwind/code_analysis.h"

#include <sys/param.h>

#include "symbolize/code_shape.h"
#include "unwind/inferred_rule.h"

/* How far a rule's extent may reach to either side, since all its code is searched for stubs. */
enum { EXTENT_REACH = 4096 };

static struct unwind_rule find_rule(struct cfi *cfi, struct code_place place)
{
    struct unwind_rule rule = cfi_find(cfi, place.address);
    /* Before Linux 5.8, AArch64's vDSO had CFI for signals that skips the interrupted function. */
    bool is_doubtful = HAS_LINK_REGISTER && unwind_rule_is_signal_frame(&rule);
    if (rule.kind != RULE_NONE && rule.kind != RULE_COMPACT && !is_doubtful)
        return rule;
    enum libc_stub stub = code_shape_libc_stub(place.module, place.address);
    if (stub != STUB_NONE)
        unwind_rule_clear(&rule);
    switch (stub) {
    case STUB_ROOT:
        return (struct unwind_rule){.kind = RULE_ROOT};
    case STUB_BEFORE_ROOT:
        return (struct unwind_rule){.kind = RULE_BEFORE_ROOT};
    case STUB_CLONE:
        return (struct unwind_rule){RULE_CLONE, REGISTER_SP, .cfa_offset = CALL_PUSH_SIZE};
    case STUB_SIGNAL_RETURN:
        return unwind_rule_for_signal_frame();
    case STUB_NONE:
        break;
    }
    /* The dynamic loader's and musl's entry code have no CFI. */
    if (rule.kind == RULE_NONE && code_shape_is_entry(place.module, place.address))
        rule.kind = RULE_ROOT;
    /* glibc's marks itself as a root only after a landing pad. */
    if (rule.kind == RULE_COMPACT && place.address.value == module_entry(place.module).value) {
        SCOPED(unwind_rule_clear)
        struct unwind_rule next =
            cfi_find(cfi, (struct file_address){place.address.value + LONGEST_INSTRUCTION});
        return next.kind == RULE_ROOT ? next : rule;
    }
    return rule;
}

static bool outdates(struct instruction instruction, const struct unwind_rule *rule)
{
    struct register_spill spill = instruction.spill;
    if (rule->cfa_register == REGISTER_SP)
        return instruction.kind == INSTRUCTION_MOVE_SP ||
               instruction.kind == INSTRUCTION_SP_FROM_FP;
    return spill.direction == SPILL_RESTORE &&
           (spill.number == rule->cfa_register ||
            (spill.is_pair && spill.second == rule->cfa_register));
}

/* For AArch64, clang before 15 describes a prologue only at its end, and no epilogue. Gives whether
 * the row has such a gap, and sets `is_inside` if `place` is in it. */
static bool has_gap(const struct unwind_rule *rule, struct function_range row,
                    struct code_place place, bool *is_inside)
{
    struct code_reader code = {.module = place.module};
    bool has_any = false, is_outdated = false;
    for (uint64_t pc = row.start.value; pc < row.end.value;) {
        has_any |= is_outdated;
        *is_inside |= is_outdated && pc == place.address.value;
        struct instruction next = code_reader_next(&code, &pc);
        if (!next.length)
            break;
        is_outdated = instruction_falls_through(next) && !instruction_calls(next) &&
                      (is_outdated || outdates(next, rule));
    }
    return has_any;
}

static union code_answer find_rule_and_extent(struct cfi *cfi, struct code_place place)
{
    union code_answer answer = {.rule = find_rule(cfi, place)};
    if (answer.rule.kind != RULE_COMPACT)
        return answer;
    struct function_range row = cfi_find_row_extent(cfi, place.address);
    uint64_t address = place.address.value;
    if (address < row.start.value || address >= row.end.value)
        return answer;
    row.start.value = address - MIN(address - row.start.value, (uint64_t)EXTENT_REACH);
    row.end.value = address + MIN(row.end.value - address, (uint64_t)EXTENT_REACH);
    bool is_in_gap = false;
    row.start.value -= row.start.value % SHORTEST_INSTRUCTION;
    if (HAS_LINK_REGISTER && has_gap(&answer.rule, row, place, &is_in_gap)) {
        struct unwind_rule inferred = {.kind = RULE_NONE};
        if (is_in_gap && !answer.rule.cfa_offset)
            inferred = inferred_rule_from_entry(place.module, row.start, place.address);
        else if (is_in_gap)
            inferred = inferred_rule_in_module(place.module, place.address, false);
        answer.rule = inferred.kind ? inferred : answer.rule;
    } else if (code_shape_lacks_libc_stubs(place.module, row.start, row.end)) {
        answer.rule_extent = row;
    }
    return answer;
}

static bool is_before_root(struct cfi *cfi, struct code_place place)
{
    SCOPED(unwind_rule_clear) struct unwind_rule rule = find_rule(cfi, place);
    return rule.kind == RULE_BEFORE_ROOT;
}

static bool is_signal_frame(struct cfi *cfi, struct code_place place)
{
    SCOPED(unwind_rule_clear) struct unwind_rule rule = find_rule(cfi, place);
    return unwind_rule_is_signal_frame(&rule);
}

static bool precedes_return(struct cfi *cfi, struct code_place place)
{
    struct file_address next = {place.address.value + 1};
    struct preceding_calls calls;
    bool follows_call = code_shape_preceding_calls(place.module, next, &calls)
                            ? calls.direct || calls.indirect
                            : !module_is_readable(place.module);
    return follows_call || is_signal_frame(cfi, place) || is_before_root(cfi, place);
}

static enum call_link find_link(struct cfi *cfi, struct code_place caller, struct code_place callee)
{
    /* A walk adds one to the address of a coroutine's first frame, so try it both ways. */
    struct code_place before = {caller.module, {caller.address.value - 1}};
    if (is_before_root(cfi, caller) || is_before_root(cfi, before))
        return LINK_POSSIBLE;
    enum call_link link = call_link_find(cfi, caller, callee);
    return link == LINK_IMPOSSIBLE && is_signal_frame(cfi, caller) ? LINK_POSSIBLE : link;
}

static struct function_range find_function(struct cfi *cfi, struct file_address address)
{
    struct function_range function = {0};
    cfi_find_function(cfi, address, &function);
    return function;
}

union code_answer code_analysis_answer(struct cfi *cfi, struct code_question question)
{
    struct code_place place = question.place;
    switch (question.kind) {
    case QUESTION_RULE:
        return find_rule_and_extent(cfi, place);
    case QUESTION_PRECEDES_RETURN:
        return (union code_answer){.is_so = precedes_return(cfi, place)};
    case QUESTION_CALL_LINK:
        return (union code_answer){.link = find_link(cfi, place, question.callee)};
    case QUESTION_FRAME_SIZE:
        return (union code_answer){
            .frame_size = frame_size_at(&(struct code_reader){.module = place.module},
                                        find_function(cfi, place.address), place.address)};
    case QUESTION_FUNCTION:
        return (union code_answer){.function = find_function(cfi, place.address)};
    case QUESTION_CALL_AT:
        return (union code_answer){.call = call_graph_call_at(place)};
    case QUESTION_CALL_FROM:
        return (union code_answer){.call = call_graph_call_from(cfi, place, question.detail)};
    case QUESTION_EXITS:
        return (union code_answer){.exits = call_graph_exits(cfi, place)};
    case QUESTION_EXPORT:
        return (union code_answer){.export = linkage_export(cfi_linkage(cfi), question.detail)};
    case QUESTION_HOLDS:
        return (union code_answer){.is_so = call_graph_holds(cfi, place, question.callee.address)};
    case QUESTION_TRAMPOLINE_SIZE:
        return (union code_answer){.trampoline_size =
                                       inferred_rule_trampoline_size(place.module, place.address)};
    default:
        return (union code_answer){
            .rule = inferred_rule_in_module(place.module, place.address,
                                            question.kind == QUESTION_INFERRED_RULE_AFTER_CALL)};
    }
}
