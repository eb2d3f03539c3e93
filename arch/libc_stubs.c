#include "arch/libc_stubs.h"

#include <string.h>

static bool matches(const struct stub_pattern *stub, const unsigned char *code)
{
    for (size_t i = 0; i < stub->size; i++)
        if (stub->bytes[i] != '?' && (unsigned char)stub->bytes[i] != code[i])
            return false;
    return true;
}

enum libc_stub libc_stubs_match(const unsigned char code[2 * LIBC_STUB_MARGIN])
{
    for (const struct stub_pattern *stub = stub_patterns; stub < stub_patterns + stub_pattern_count;
         stub++)
        for (int offset = stub->first; offset <= stub->last; offset++)
            if (matches(stub, code + LIBC_STUB_MARGIN - offset))
                return stub->kind;
    return STUB_NONE;
}

bool libc_stubs_may_occur(const unsigned char *code, size_t size)
{
    for (const struct stub_pattern *stub = stub_patterns; stub < stub_patterns + stub_pattern_count;
         stub++) {
        const char *wildcard = memchr(stub->bytes, '?', stub->size);
        if (memmem(code, size, stub->bytes,
                   wildcard ? (size_t)(wildcard - stub->bytes) : stub->size))
            return true;
    }
    return false;
}
