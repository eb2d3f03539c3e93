#include "arch/libc_stubs.h"

#include "base/array.h"

#define BYTES(text) text, sizeof(text) - 1
#define SVC "\x01\x00\x00\xd4"
#define RET "\xc0\x03\x5f\xd6"
#define NOP "\x1f\x20\x03\xd5"
#define BTI_C "\x5f\x24\x03\xd5"
#define START_CONTEXT "\xe0\x03\x13\xaa???\xb5???\x17"
#define MUSL_CLONE SVC "\x40\x00\x00\xb4" RET

const struct stub_pattern stub_patterns[] = {
    /* glibc's __startcontext, whose CFI marks a root: mov x0,x19; cbnz x0,setcontext; b exit */
    {BYTES(BTI_C START_CONTEXT), -1, -1, STUB_BEFORE_ROOT},
    {BYTES(NOP START_CONTEXT), -1, 3, STUB_BEFORE_ROOT},
    {BYTES(START_CONTEXT), -1, -1, STUB_BEFORE_ROOT},
    /* Boost.Context's, which a fiber's function returns to: after ret x30, mov x0,#0; bl _exit */
    {BYTES("\x01\x4c\x00\xf9" RET "\x00\x00\x80\xd2"), 7, 7, STUB_BEFORE_ROOT},
    /* glibc's clone and clone3: svc; cmp x0,#0; b.eq */
    {BYTES("\x88\x1b\x80\xd2" SVC "\x1f\x00\x00\xf1"), 4, 15, STUB_CLONE},
    {BYTES("\x68\x36\x80\xd2" SVC "\x1f\x00\x00\xf1"), 4, 15, STUB_CLONE},
    /* musl's: svc; cbz x0; ret; then the new thread calls its function, and exits */
    {BYTES("\x88\x1b\x80\xd2" MUSL_CLONE), 4, 11, STUB_CLONE},
    {BYTES(MUSL_CLONE), 12, 27, STUB_ROOT},
    /* In the vDSO and in musl: mov x8,#139; svc */
    {BYTES("\x68\x11\x80\xd2" SVC), -1, 7, STUB_SIGNAL_RETURN},
};

const size_t stub_pattern_count = COUNT_OF(stub_patterns);
