#include "unwind/inferred_rule.h"

#include <fcntl.h>

#include "base/array.h"
#include "tests/harness/child.h"
#include "tests/harness/test.h"

#define CODE(bytes) bytes, sizeof(bytes) - 1
#define PUSH_FP "\x55"
#define POP_FP "\x5d"
#define SET_FP "\x48\x89\xe5"
#define RESERVE_24 "\x48\x83\xec\x18"
#define SAVE_FP_AT_16 "\x48\x89\x6c\x24\x10"
#define ADD_16_TO_FP "\x48\x83\xc5\x10"
#define RET "\xc3"

#define RETURN_AT_SP(offset) RULE_COMPACT, REGISTER_SP, (offset) + 8
#define RETURN_MOVING_TO(offset) RULE_NONE, REGISTER_SP, (offset) + 8
#define FRAME_AT_FP(offset) RULE_COMPACT, REGISTER_FP, (offset) + 16

static const struct {
    const char *code;
    size_t size;
    int kind, cfa_register;
    int64_t cfa_offset;
} places[] = {
    {CODE(PUSH_FP SET_FP), RETURN_AT_SP(0)},
    {CODE(SET_FP), RETURN_AT_SP(8)},
    {CODE(RESERVE_24 SAVE_FP_AT_16 SET_FP ADD_16_TO_FP), RETURN_AT_SP(0)},
    {CODE(SET_FP ADD_16_TO_FP), RETURN_AT_SP(24)},
    {CODE(ADD_16_TO_FP), FRAME_AT_FP(16)},
    {CODE("\x77\x10" RET), RETURN_AT_SP(0)},               /* ja, as in a safepoint poll */
    {CODE("\xeb\x01\xcc\x5b\xc2\x08\0"), RETURN_AT_SP(8)}, /* jmp; pop rbx; ret 8 */
    {CODE("\x50" PUSH_FP SET_FP), RETURN_MOVING_TO(-8)},   /* push rax */
    {CODE("\x58\x51" RET), RETURN_MOVING_TO(0)},           /* pop rax; push rcx */
    {CODE(POP_FP RET), FRAME_AT_FP(0)},
    {CODE("\xff\xd0" RET), FRAME_AT_FP(0)}, /* call rax */
    {CODE("\xcc" PUSH_FP SET_FP), FRAME_AT_FP(0)},
    {CODE("\xeb\xfe"), FRAME_AT_FP(0)}, /* jmp to itself */
    {CODE("\x48\x83"), FRAME_AT_FP(0)},
};

TEST_EACH(coming_instructions_tell_whose_frame_fp_is, COUNT_OF(places))
{
    struct unwind_rule rule =
        inferred_rule_with_frame_pointer((const unsigned char *)places[_i].code, places[_i].size);
    ck_assert_int_eq(rule.kind, places[_i].kind);
    ck_assert_int_eq(rule.cfa_register, places[_i].cfa_register);
    ck_assert_int_eq(rule.cfa_offset, places[_i].cfa_offset);
}

/* Each never returns from its call, and has a frame of 32 bytes there. */
static const char *const endless[] = {
    /* Nothing refers to it. */
    "hlt; .p2align 4; endbr64; push %rbx; sub $16, %rsp; call *%rdi; here: hlt",
    /* It has a landing pad within. */
    "call f; hlt; f: endbr64; push %rbx; sub $16, %rsp; .p2align 4; endbr64; call *%rdi; here: hlt",
    /* The next function follows its call, and returns. */
    ("call f; hlt; f: push %rbx; sub $16, %rsp; call *%rdi; call *%rsi; nop; endbr64; "
     "sub $8, %rsp; add $8, %rsp; ret; here = f + 7"),
};

TEST_EACH(landing_pads_mark_where_functions_start, COUNT_OF(endless))
{
    test_write_file("p.s", test_format(".globl _start; _start: %s\n", endless[_i]));
    const char *here = run_ok("gcc -nostdlib -static -o p p.s && nm p | grep ' here$'").out;
    struct module *module = module_create(open("p", O_RDONLY), "p");
    struct unwind_rule rule =
        inferred_rule_in_module(module, (struct file_address){strtoull(here, NULL, 16)}, true);
    ck_assert_int_eq(rule.kind, RULE_COMPACT);
    ck_assert_int_eq(rule.cfa_offset, 32);
    module_release(module);
}
