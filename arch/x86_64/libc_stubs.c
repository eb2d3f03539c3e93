#include "arch/libc_stubs.h"

#include <string.h>

#include "base/array.h"

struct stub {
    const char *bytes;
    size_t size;
    int first, last; /* the offsets from its start that `kind` applies to */
    enum libc_stub kind;
};

#define BYTES(text) text, sizeof(text) - 1
#define START_CONTEXT "\x48\x89\xdc\x48\x8b\x3c\x24\x48\x85\xff\x74"
#define FINISH_FIBER "\x48\x31\xff\xe8????\xf4"
#define MUSL_CLONE "\x0f\x05\x85\xc0\x75\x0f\x31\xed\x5f\x41\xff\xd1"

/* A return address that no call pushed is looked up at offset -1. `?` stands for any byte. */
static const struct stub stubs[] = {
    /* glibc's __start_context, without and with endbr64: mov %rbx,%rsp; mov (%rsp),%rdi; test */
    {BYTES("\xf3\x0f\x1e\xfa" START_CONTEXT), -1, -1, STUB_BEFORE_ROOT},
    {BYTES("\xf3\x0f\x1e\xfa" START_CONTEXT), 0, 3, STUB_ROOT},
    {BYTES(START_CONTEXT), -1, -1, STUB_BEFORE_ROOT},
    {BYTES(START_CONTEXT), 0, 24, STUB_ROOT},
    /* Boost.Context's, which a fiber's function returns to: xor %rdi,%rdi; call _exit; hlt */
    {BYTES("\xf3\x0f\x1e\xfa" FINISH_FIBER), -1, -1, STUB_BEFORE_ROOT},
    {BYTES(FINISH_FIBER), -1, -1, STUB_BEFORE_ROOT},
    /* glibc's clone and clone3: syscall; test %rax,%rax; jl; je; ret; xor %ebp,%ebp */
    {BYTES("\x0f\x05\x48\x85\xc0\x7c?\x74\x01\xc3\x31\xed"), 0, 9, STUB_CLONE},
    /* musl's: syscall; test %eax,%eax; jne; xor %ebp,%ebp; pop %rdi; call *%r9; then exit */
    {BYTES(MUSL_CLONE), 0, 5, STUB_CLONE},
    {BYTES(MUSL_CLONE), 6, 20, STUB_ROOT},
    /* mov $15,%rax; syscall */
    {BYTES("\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05"), -1, 8, STUB_SIGNAL_RETURN},
};

static bool matches(const struct stub *stub, const unsigned char *code)
{
    for (size_t i = 0; i < stub->size; i++)
        if (stub->bytes[i] != '?' && (unsigned char)stub->bytes[i] != code[i])
            return false;
    return true;
}

enum libc_stub libc_stubs_match(const unsigned char code[2 * LIBC_STUB_MARGIN])
{
    for (const struct stub *stub = stubs; stub < stubs + COUNT_OF(stubs); stub++)
        for (int offset = stub->first; offset <= stub->last; offset++)
            if (matches(stub, code + LIBC_STUB_MARGIN - offset))
                return stub->kind;
    return STUB_NONE;
}

bool libc_stubs_may_occur(const unsigned char *code, size_t size)
{
    for (const struct stub *stub = stubs; stub < stubs + COUNT_OF(stubs); stub++) {
        const char *wildcard = memchr(stub->bytes, '?', stub->size);
        if (memmem(code, size, stub->bytes,
                   wildcard ? (size_t)(wildcard - stub->bytes) : stub->size))
            return true;
    }
    return false;
}
