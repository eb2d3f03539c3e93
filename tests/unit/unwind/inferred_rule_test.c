#include "arch/frame_edge.h"

#include "base/array.h"
#include "tests/harness/test.h"

#define CODE(bytes) bytes, sizeof(bytes) - 1
#define PUSH_FP "\x55"
#define POP_FP "\x5d"
#define SET_FP "\x48\x89\xe5"
#define RESERVE_24 "\x48\x83\xec\x18"
#define SAVE_FP_AT_16 "\x48\x89\x6c\x24\x10"
#define ADD_16_TO_FP "\x48\x83\xc5\x10"
#define RET "\xc3"

static const struct {
    const char *code;
    size_t size;
    struct frame_edge edge;
} places[] = {
    {CODE(PUSH_FP SET_FP), {EDGE_NO_FRAME, 0}},
    {CODE(SET_FP), {EDGE_NO_FRAME, 8}},
    {CODE(RESERVE_24 SAVE_FP_AT_16 SET_FP ADD_16_TO_FP), {EDGE_NO_FRAME, 0}},
    {CODE(SET_FP ADD_16_TO_FP), {EDGE_NO_FRAME, 24}},
    {CODE(ADD_16_TO_FP), {EDGE_LOW_FP, 16}},
    {CODE("\x77\x10" RET), {EDGE_NO_FRAME, 0}},               /* ja, as in a safepoint poll */
    {CODE("\xeb\x01\xcc\x5b\xc2\x08\0"), {EDGE_NO_FRAME, 8}}, /* jmp; pop rbx; ret 8 */
    {CODE("\x50" PUSH_FP SET_FP), {EDGE_IN_FLUX, -8}},        /* push rax */
    {CODE("\x58\x51" RET), {EDGE_IN_FLUX, 0}},                /* pop rax; push rcx */
    {CODE(POP_FP RET), {EDGE_NONE, 0}},
    {CODE("\xff\xd0" RET), {EDGE_NONE, 0}}, /* call rax */
    {CODE("\xcc" PUSH_FP SET_FP), {EDGE_NONE, 0}},
    {CODE("\xeb\xfe"), {EDGE_NONE, 0}}, /* jmp to itself */
    {CODE("\x48\x83"), {EDGE_NONE, 0}},
};

TEST_EACH(coming_instructions_tell_whose_frame_fp_is, COUNT_OF(places))
{
    struct frame_edge edge = frame_edge_at((const unsigned char *)places[_i].code, places[_i].size);
    ck_assert_int_eq(edge.kind, places[_i].edge.kind);
    ck_assert_int_eq(edge.offset, places[_i].edge.offset);
}
