/* A thread's integer registers, by DWARF number. Only some may be known: a blocked thread gives
 * sp, pc and its call's arguments, and a caller's frame only what callees saved. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#if defined(__x86_64__)
#include "arch/x86_64/registers.h"
#elif defined(__aarch64__) && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
#include "arch/aarch64/registers.h"
#else
#error "stacktap supports only x86-64 and AArch64"
#endif

#define REGISTER_BIT(number) (UINT64_C(1) << (number))
#define ALL_REGISTERS (REGISTER_BIT(REGISTER_COUNT) - 1)

struct registers {
    uint64_t values[REGISTER_COUNT];
    uint64_t known; /* a bit for each */
};

static inline bool registers_has(const struct registers *registers, unsigned number)
{
    return number < REGISTER_COUNT && (registers->known >> number & 1);
}

static inline void registers_set(struct registers *registers, unsigned number, uint64_t value)
{
    registers->values[number] = value;
    registers->known |= REGISTER_BIT(number);
}

static inline bool register_is_preserved(unsigned number)
{
    return PRESERVED_REGISTER_MASK & REGISTER_BIT(number);
}
