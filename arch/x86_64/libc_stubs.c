#include "arch/libc_stubs.h"

#include "arch/x86_64/elf_machine.h"
#include "base/array.h"
#include "base/memory.h"

enum { MARGIN = 32 }; /* no stub reaches further from an address in it */

struct stub {
    const char *bytes;
    size_t size;
    int first, last; /* the offsets that the rule is for */
    enum rule_kind kind;
};

#define BYTES(text) text, sizeof(text) - 1
#define START_CONTEXT "\x48\x89\xdc\x48\x8b\x3c\x24\x48\x85\xff\x74"
#define MUSL_CLONE "\x0f\x05\x85\xc0\x75\x0f\x31\xed\x5f\x41\xff\xd1"

/* A return address that no call pushed is looked up at offset -1. `?` stands for any byte. */
static const struct stub stubs[] = {
    /* glibc's __start_context, without and with endbr64: mov %rbx,%rsp; mov (%rsp),%rdi; test */
    {BYTES("\xf3\x0f\x1e\xfa" START_CONTEXT), -1, -1, RULE_BEFORE_ROOT},
    {BYTES("\xf3\x0f\x1e\xfa" START_CONTEXT), 0, 3, RULE_ROOT},
    {BYTES(START_CONTEXT), -1, -1, RULE_BEFORE_ROOT},
    {BYTES(START_CONTEXT), 0, 24, RULE_ROOT},
    /* glibc's clone and clone3: syscall; test %rax,%rax; jl; je; ret; xor %ebp,%ebp */
    {BYTES("\x0f\x05\x48\x85\xc0\x7c?\x74\x01\xc3\x31\xed"), 0, 9, RULE_CLONE},
    /* musl's: syscall; test %eax,%eax; jne; xor %ebp,%ebp; pop %rdi; call *%r9; then exit */
    {BYTES(MUSL_CLONE), 0, 5, RULE_CLONE},
    {BYTES(MUSL_CLONE), 6, 20, RULE_ROOT},
    {BYTES(MACHINE_SIGNAL_RETURN), -1, 8, RULE_ROW},
};

/* sp points at the kernel's ucontext, which has the registers in this order. */
static struct cfi_row *signal_row(void)
{
    enum { FIRST_OFFSET = 40 };
    static const unsigned char order[REGISTER_COUNT] = {
        REGISTER_R8,  REGISTER_R9,  REGISTER_R10, REGISTER_R11, REGISTER_R12, REGISTER_R13,
        REGISTER_R14, REGISTER_R15, REGISTER_RDI, REGISTER_RSI, REGISTER_RBP, REGISTER_RBX,
        REGISTER_RDX, REGISTER_RAX, REGISTER_RCX, REGISTER_RSP, REGISTER_RIP,
    };
    struct cfi_row *row = NEW(struct cfi_row);
    row->is_signal_frame = true;
    row->cfa = (struct cfi_value){CFI_FROM_REGISTER, .number = REGISTER_SP};
    for (int64_t i = 0; i < REGISTER_COUNT; i++)
        row->registers[order[i]] =
            (struct cfi_value){CFI_AT_CFA, .offset = FIRST_OFFSET + i * WORD_SIZE};
    return row;
}

static bool matches(const struct stub *stub, const unsigned char *code)
{
    for (size_t i = 0; i < stub->size; i++)
        if (stub->bytes[i] != '?' && (unsigned char)stub->bytes[i] != code[i])
            return false;
    return true;
}

static struct unwind_rule rule_of(enum rule_kind kind)
{
    if (kind == RULE_ROW)
        return (struct unwind_rule){RULE_ROW, .row = signal_row()};
    return (struct unwind_rule){kind, REGISTER_SP, .cfa_offset = WORD_SIZE};
}

struct unwind_rule libc_stubs_rule(const struct module *module, struct file_address address)
{
    unsigned char code[2 * MARGIN] = {0};
    module_read(module, (struct file_address){address.value - MARGIN}, code, sizeof code);
    for (const struct stub *stub = stubs; stub < stubs + COUNT_OF(stubs); stub++)
        for (int offset = stub->first; offset <= stub->last; offset++)
            if (matches(stub, code + MARGIN - offset))
                return rule_of(stub->kind);
    return (struct unwind_rule){.kind = RULE_NONE};
}
