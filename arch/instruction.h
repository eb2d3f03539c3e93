/* Machine code, decoded only as far as unwinding needs: each instruction's length, where control
 * goes next, and what happens to sp. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum instruction_kind {
    INSTRUCTION_OTHER,

    INSTRUCTION_CALL, /* these three go `operand` bytes past the instruction's end */
    INSTRUCTION_JUMP,
    INSTRUCTION_BRANCH,
    INSTRUCTION_INDIRECT_CALL,
    INSTRUCTION_INDIRECT_JUMP,
    INSTRUCTION_STOP, /* a return or a trap */

    INSTRUCTION_ENTER_FRAME, /* fp = sp */
    INSTRUCTION_LEAVE_FRAME, /* fp is restored */
    INSTRUCTION_MOVE_SP,     /* sp += operand */
    INSTRUCTION_SP_FROM_FP,  /* sp = fp + operand */
    INSTRUCTION_ALIGN_SP,    /* sp falls by at most `operand` */
    INSTRUCTION_COMPUTE_SP,  /* sp takes a value known only at run time */
};

/* A whole register that goes to or comes from the word at sp + `offset`, with sp as it was. */
struct stack_transfer {
    enum { TRANSFER_NONE, TRANSFER_SAVE, TRANSFER_RESTORE } direction;
    unsigned number; /* DWARF's */
    int64_t offset;
};

enum { LONGEST_INSTRUCTION = 15, GLOBAL_PUSH_LENGTH = 6 };

struct instruction {
    size_t length; /* 0 if the bytes are no whole instruction */
    enum instruction_kind kind;
    int64_t operand;
    struct stack_transfer transfer;
    bool returns, is_padding;
    bool uses_global; /* its memory operand is at a fixed distance from the code */
};

struct instruction instruction_decode(const unsigned char *bytes, size_t size);

/* Whether the bytes read as a direct call, or as taking an address near the code; if so, gives its
 * distance from `bytes`. Quick enough to try at every offset. */
bool instruction_refers_to_code(const unsigned char *bytes, size_t size, int64_t *distance);

/* Bytes can't be decoded backwards with certainty: these are the calls that may end at
 * `bytes + size`. */
struct preceding_calls {
    bool direct, indirect;
    int64_t distance; /* of the direct call's target from its end */
};
enum { LONGEST_CALL = 8 };
struct preceding_calls instruction_preceding_calls(const unsigned char *bytes, size_t size);
