/* Machine code, decoded only as far as unwinding needs: each instruction's length, where control
 * goes next, and what happens to sp.
 *
 * Capstone would not serve as well. Version 4, which Debian 12 has, can't decode the AVX-512 code
 * in glibc's string functions. Versions 4 and 5 take over ten times as long for an instruction,
 * and as packaged would double the static program. Nor do they say how far sp moves, which is
 * half of this work on x86-64, and nearly all of it where instructions have a fixed length. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum instruction_kind {
    INSTRUCTION_OTHER,

    /* These go `operand` bytes past the instruction's end. */
    INSTRUCTION_CALL,
    INSTRUCTION_JUMP,
    INSTRUCTION_BRANCH,
    /* With `uses_global`, these read their target from `operand` bytes past the end. */
    INSTRUCTION_INDIRECT_CALL,
    INSTRUCTION_INDIRECT_JUMP,

    INSTRUCTION_RETURN, /* it pops what the call pushed, and then `operand` more bytes */
    INSTRUCTION_TRAP,

    INSTRUCTION_ENTER_FRAME, /* fp = sp + operand */
    INSTRUCTION_LEAVE_FRAME, /* fp is restored */
    INSTRUCTION_MOVE_FP,     /* fp += operand */
    INSTRUCTION_MOVE_SP,     /* sp += operand */
    INSTRUCTION_SP_FROM_FP,  /* sp = fp + operand */
    INSTRUCTION_ALIGN_SP,    /* sp falls by at most `operand` */
    INSTRUCTION_COMPUTE_SP,  /* sp takes a value known only at run time */
};

/* A whole register that goes to or comes from the word at sp + `offset`, with sp as it was. */
struct register_spill {
    enum { SPILL_NONE, SPILL_SAVE, SPILL_RESTORE } direction;
    unsigned number; /* DWARF's */
    int64_t offset;
    bool is_pair; /* the next word is register `second` */
    unsigned second;
};

#if defined(__x86_64__)
enum {
    SHORTEST_INSTRUCTION = 1,
    LONGEST_INSTRUCTION = 15,
    LONGEST_CALL = 8,
    RESOLVER_PUSH_DISTANCE = 6
};
#else
enum {
    SHORTEST_INSTRUCTION = 4,
    LONGEST_INSTRUCTION = 4,
    LONGEST_CALL = 4,
    RESOLVER_PUSH_DISTANCE = 16
};
#endif

struct instruction {
    size_t length; /* 0 if the bytes are no whole instruction */
    enum instruction_kind kind;
    int64_t operand;
    struct register_spill spill;
    bool jumps_by_register; /* an indirect jump whose target is in `spill.number` */
    bool leaves_function;   /* an indirect jump that is surely no switch */
    /* The PLT has such a push RESOLVER_PUSH_DISTANCE before its jump to the lazy resolver. */
    bool may_push_for_resolver;
    bool is_padding;
    bool is_landing_pad; /* it only marks a place where an indirect jump may arrive */
    bool uses_global;    /* its memory operand is at a fixed distance from the code */
    int64_t global;      /* that distance, from the instruction's end */
};

struct instruction instruction_decode(const unsigned char *bytes, size_t size);

/* Whether `operand` leads to code that may run next, with no call made. */
static inline bool instruction_jumps(struct instruction instruction)
{
    return instruction.kind == INSTRUCTION_JUMP || instruction.kind == INSTRUCTION_BRANCH;
}

static inline bool instruction_calls(struct instruction instruction)
{
    return instruction.kind == INSTRUCTION_CALL || instruction.kind == INSTRUCTION_INDIRECT_CALL;
}

/* Whether the following instruction may run next, at once or after a call. */
static inline bool instruction_falls_through(struct instruction instruction)
{
    enum instruction_kind kind = instruction.kind;
    return instruction.length && kind != INSTRUCTION_JUMP && kind != INSTRUCTION_INDIRECT_JUMP &&
           kind != INSTRUCTION_RETURN && kind != INSTRUCTION_TRAP;
}

/* Whether the bytes at `address` read as a direct call, or as taking an address near the code; if
 * so, gives that. Quick enough to try at every offset. */
bool instruction_refers_to_code(const unsigned char *bytes, size_t size, uint64_t address,
                                uint64_t *target);

/* Whether the code at `address` starts to use a global; if so, gives that. */
bool instruction_find_global(const unsigned char *bytes, size_t size, uint64_t address,
                             uint64_t *global);

/* Bytes can't be decoded backwards with certainty: these are the calls that may end at
 * `bytes + size`. */
struct preceding_calls {
    bool direct, indirect;
    bool uses_global; /* the indirect one does */
    int64_t distance; /* from the call's end to its target, or to that global */
};
struct preceding_calls instruction_preceding_calls(const unsigned char *bytes, size_t size);
