/* What reading files needs to know about AArch64. */
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define MACHINE_NAME "AArch64"
#define MACHINE_BFD_TARGET "elf64-littleaarch64"
#define MACHINE_BFD_ARCH bfd_arch_aarch64
#define MACHINE_BFD_MACH bfd_mach_aarch64

/* A PLT stub with a landing pad or a check of its pointer's signature has six instructions. */
enum { MACHINE_ELF = EM_AARCH64, MACHINE_PLT_STUB_SIZE = 24, MACHINE_LONGEST_STUB = 8 };
/* libbfd assumes a size for the stubs, which is wrong for lld's with landing pads. */
enum { MACHINE_PLT_PLACES_ARE_GUESSED = 1 };
enum { MACHINE_PLT_STEPS = 5 }; /* instructions, after any landing pad */
enum { MACHINE_RELATIVE_RELOCATION = R_AARCH64_RELATIVE };
enum { MACHINE_THREAD_POINTER_NOTE = NT_ARM_TLS }; /* in a core */

/* $x and $d only mark where instructions and data start. */
static inline bool machine_is_marker_symbol(const char *name)
{
    return name[0] == '$';
}

/* Whether `code`, a whole function at `address`, is a direct jump and no more; if so, where to. */
static inline bool machine_stub_target(const uint8_t *code, size_t size, uint64_t address,
                                       uint64_t *target)
{
    const uint32_t landing_pad = 0xd503245f;
    uint32_t first, last;
    if (size != sizeof first && size != 2 * sizeof first)
        return false;
    memcpy(&first, code, sizeof first);
    memcpy(&last, code + size - sizeof last, sizeof last);
    *target = address + size - sizeof last + (uint64_t)(int64_t)((int32_t)(last << 6) >> 4);
    return last >> 26 == 5 && (size == sizeof first || first == landing_pad);
}
