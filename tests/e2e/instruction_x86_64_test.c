/* The decoder, and frame sizes found with it, against objdump and the assembler. */
#include "arch/instruction.h"
#include "base/array.h"
#include "base/scope.h"
#include "tests/harness/child.h"
#include "tests/harness/test.h"
#include "unwind/frame_size.h"

static enum instruction_kind kind_by_objdump(const char *text)
{
    bool indirect = strstr(text, " *");
    if (strstr(text, "call ") && !strstr(text, "syscall"))
        return indirect ? INSTRUCTION_INDIRECT_CALL : INSTRUCTION_CALL;
    if (strstr(text, "jmp "))
        return indirect ? INSTRUCTION_INDIRECT_JUMP : INSTRUCTION_JUMP;
    if (strstr(text, "mov    %rsp,%rbp"))
        return INSTRUCTION_ENTER_FRAME;
    return text[0] == 'j' ? INSTRUCTION_BRANCH : INSTRUCTION_OTHER;
}

TEST(decoder_agrees_with_objdump_on_libc)
{
    run_ok("objdump -d --insn-width=15 \"$(gcc -print-file-name=libc.so.6)\" > listing");
    SCOPED(stream_close) FILE *listing = fopen("listing", "r");
    size_t checked = 0;
    for (char line[1024]; fgets(line, sizeof line, listing);) {
        char *hex = strchr(line, '\t'), *text = hex ? strchr(hex + 1, '\t') : NULL;
        if (!text)
            continue;
        unsigned char bytes[32] = {0};
        size_t length = 0;
        for (hex++; hex < text && *hex != ' '; hex++)
            bytes[length++] = (unsigned char)strtoul(hex, &hex, 16);
        size_t fwait = length > 1 && bytes[0] == 0x9b; /* objdump joins it to what follows */
        struct instruction instruction = instruction_decode(bytes + fwait, sizeof bytes - fwait);
        enum instruction_kind kind = kind_by_objdump(text + 1);
        if (instruction.length + fwait != length || (kind && kind != instruction.kind) ||
            instruction_decode(bytes + fwait, length - fwait - 1).length != 0)
            ck_abort_msg("length %zu, kind %d for %s", instruction.length, instruction.kind, line);
        checked++;
    }
    ck_assert_uint_gt(checked, 100000);
}

#define PROLOGUE "push %rbp; mov %rsp,%rbp; "
#define ANY FRAME_SIZE_UNBOUNDED

/* The size is asked for at the last instruction. */
static const struct {
    const char *code;
    struct frame_size size;
} functions[] = {
    {PROLOGUE "push %rbx; sub $0x1008,%rsp; nop", {0x1010, 0x1010}},
    {PROLOGUE "add $-128,%rsp; push $1; push (%rax); call *%rax; pop %rcx; nop", {136, 136}},
    {"test %edi,%edi; jne 1f; ret; 1: " PROLOGUE "push %r13; pop %r13; push %rax; nop", {8, 8}},
    {PROLOGUE "push %rbx; je 1f; pop %rbx; pop %rbp; ret; 1: nop", {8, 8}},
    {PROLOGUE "sub $32,%rsp; jmp *%rax; leave; ret; nop", {32, 32}},
    {PROLOGUE "push %rbx; vprotd $7,%xmm1,%xmm2; vprotd %xmm0,%xmm1,%xmm2; nop", {8, 8}},
    {PROLOGUE "push %rbx; and $-64,%rsp; sub $64,%rsp; nop", {72, 135}},
    {PROLOGUE "sub $16,%rsp; sub %rax,%rsp; nop", {16, ANY}},
    {PROLOGUE "mov %rax,%rsp; lea -24(%rbp),%rsp; nop", {24, 24}},
    {PROLOGUE "1: sub $4096,%rsp; cmp %r11,%rsp; jne 1b; nop", {4096, ANY}},
    {PROLOGUE "sub $64,%rsp; 1: pop %rax; jne 1b; nop", {0, ANY}},
    {"push %rax; push %rax; nop", {0, ANY}},
};

TEST_EACH(frame_size_follows_every_path, COUNT_OF(functions))
{
    test_write_file("code.s", test_format("%s\n", functions[_i].code));
    run_ok("as -o code.o code.s && objcopy -O binary -j .text code.o code");
    SCOPED(stream_close) FILE *file = fopen("code", "r");
    unsigned char code[256];
    size_t length = fread(code, 1, sizeof code, file);
    struct code_reader reader = {.bytes = code, .size = length};
    struct frame_size size = frame_size_at(&reader, (struct function_range){{0}, {length}},
                                           (struct file_address){length - 1});
    ck_assert_uint_eq(size.least, functions[_i].size.least);
    ck_assert_uint_eq(size.most, functions[_i].size.most);
}
