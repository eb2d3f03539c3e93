#include "arch/frame_edge.h"

#include <string.h>

#include "arch/instruction.h"
#include "arch/registers.h"

enum { OPCODE_RET = 0xc3, OPCODE_RET_AND_DROP = 0xc2 };

/* HotSpot may reserve a frame first, and then set fp with `mov rbp, rsp; add rbp, N`. Gives N, or 0
 * if the code starts with no such addition. */
static int64_t added_to_fp(const unsigned char *code, size_t size)
{
    int32_t wide;
    if (size >= 4 && memcmp(code, "\x48\x83\xc5", 3) == 0)
        return (int8_t)code[3];
    if (size < 3 + sizeof wide || memcmp(code, "\x48\x81\xc5", 3) != 0)
        return 0;
    memcpy(&wide, code + 3, sizeof wide);
    return wide;
}

/* A slot that sp lies above, now or on the way, has yet to be written. */
static struct frame_edge return_address_at(int64_t slot, int64_t highest_sp)
{
    return (struct frame_edge){slot >= highest_sp ? EDGE_NO_FRAME : EDGE_IN_FLUX, slot};
}

/* Every path agrees about the frame, so one is enough: no branch is taken. */
struct frame_edge frame_edge_at(const unsigned char *code, size_t size)
{
    const struct frame_edge none = {.kind = EDGE_NONE};
    if (added_to_fp(code, size) > 0)
        return (struct frame_edge){EDGE_LOW_FP, added_to_fp(code, size)};

    int64_t sp = 0, highest_sp = 0;
    for (size_t next = 0; next < size;) {
        unsigned char opcode = code[next];
        struct instruction instruction = instruction_decode(code + next, size - next);
        if (instruction.length == 0)
            return none;
        next += instruction.length;
        switch (instruction.kind) {
        case INSTRUCTION_OTHER:
        case INSTRUCTION_BRANCH:
            break;
        case INSTRUCTION_JUMP:
            if (instruction.operand < 0)
                return none;
            next += (size_t)instruction.operand;
            break;
        case INSTRUCTION_MOVE_SP:
            sp += instruction.operand;
            highest_sp = sp > highest_sp ? sp : highest_sp;
            break;
        case INSTRUCTION_ENTER_FRAME:
            return return_address_at(sp + added_to_fp(code + next, size - next) + WORD_SIZE,
                                     highest_sp);
        case INSTRUCTION_STOP:
            if (opcode != OPCODE_RET && opcode != OPCODE_RET_AND_DROP)
                return none;
            return return_address_at(sp, highest_sp);
        default:
            return none;
        }
    }
    return none;
}
