/* Answers the unwinder's questions about modules' code, by parsing their files in this process.
 * Only a worker may do that with a file of a target's. */
#pragma once

#include "unwind/call_graph.h"
#include "unwind/call_link.h"
#include "unwind/frame_size.h"

/* The functions of code_cache.h say what each means. */
enum code_question_kind {
    QUESTION_RULE,
    QUESTION_INFERRED_RULE_AT_PC,
    QUESTION_INFERRED_RULE_AFTER_CALL,
    QUESTION_PRECEDES_RETURN,
    QUESTION_CALL_LINK,
    QUESTION_FRAME_SIZE,
    QUESTION_FUNCTION,
    QUESTION_TRAMPOLINE_SIZE,
    QUESTION_CALL_AT,
    QUESTION_CALL_FROM,
    QUESTION_EXITS,
    QUESTION_EXPORT,
    QUESTION_HOLDS,
};

struct code_question {
    struct code_place place;
    struct code_place callee; /* for questions about two. Its module is compared, but not read. */
    uint32_t kind;
    uint32_t
        detail; /* a call's number, or a name. It leaves no padding, so bytes can be compared. */
};

union code_answer {
    struct function_range function; /* empty if there is none */
    struct {
        struct unwind_rule rule;           /* a row only for QUESTION_RULE; the caller clears it */
        struct function_range rule_extent; /* where a RULE_COMPACT is known to hold; may be empty */
    };
    uint32_t is_so;
    uint64_t trampoline_size;
    struct direct_call call;
    struct exits exits;
    struct file_address export;
    enum call_link link;
    struct frame_size frame_size;
};

/* `cfi` is that of the place's module, and must outlive a row that is given. */
union code_answer code_analysis_answer(struct cfi *cfi, struct code_question question);
