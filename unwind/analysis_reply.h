/* An answer of code_analysis.h as it comes from another process: flat, and not to be trusted. */
#pragma once

#include "unwind/code_analysis.h"

/* Of all the expressions in a row. Real ones have under a hundred. */
enum { REPLY_MOST_OPS = 1024 };

struct analysis_reply {
    union code_answer answer;

    /* With a RULE_ROW. Its pointers mean nothing: the expressions lie end to end in `ops`. */
    struct cfi_value values[1 + REGISTER_COUNT]; /* the CFA, then the registers */
    uint8_t is_signal_frame;
    Dwarf_Op ops[REPLY_MOST_OPS];
};

/* Clears the answer's rule. */
void analysis_reply_write(struct analysis_reply *reply, enum code_question_kind kind,
                          union code_answer answer);

/* False if it is malformed. Reads each part of `reply` once, since its writer may still change it.
 * A row that is given holds its expressions itself. */
bool analysis_reply_read(const struct analysis_reply *reply, enum code_question_kind kind,
                         union code_answer *answer);
