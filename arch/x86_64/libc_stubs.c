#include "arch/libc_stubs.h"

#include "base/array.h"

#define BYTES(text) text, sizeof(text) - 1
#define START_CONTEXT "\x48\x89\xdc\x48\x8b\x3c\x24\x48\x85\xff\x74"
#define FINISH_FIBER "\x48\x31\xff\xe8????\xf4"
#define MUSL_CLONE "\x0f\x05\x85\xc0\x75\x0f\x31\xed\x5f\x41\xff\xd1"

const struct stub_pattern stub_patterns[] = {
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

const size_t stub_pattern_count = COUNT_OF(stub_patterns);
