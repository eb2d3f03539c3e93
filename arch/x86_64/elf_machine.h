/* What reading files needs to know about x86-64. */
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define MACHINE_NAME "x86-64"
#define MACHINE_BFD_TARGET "elf64-x86-64"
#define MACHINE_BFD_ARCH bfd_arch_i386
#define MACHINE_BFD_MACH bfd_mach_x86_64

enum { MACHINE_ELF = EM_X86_64, MACHINE_PLT_STUB_SIZE = 16, MACHINE_LONGEST_STUB = 9 };
enum { MACHINE_RELATIVE_RELOCATION = R_X86_64_RELATIVE };
enum { MACHINE_THREAD_POINTER_NOTE = 0 }; /* none: a core has it among the other registers */
enum { MACHINE_PLT_PLACES_ARE_GUESSED = 0 };
enum { MACHINE_PLT_STEPS = 1 }; /* instructions, after any landing pad */

static inline bool machine_is_marker_symbol(const char *name)
{
    (void)name;
    return false;
}

/* Whether `code`, a whole function at `address`, is a direct jump and no more; if so, where to. */
static inline bool machine_stub_target(const uint8_t *code, size_t size, uint64_t address,
                                       uint64_t *target)
{
    static const uint8_t endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa};
    enum { JUMP_NEAR = 0xe9, JUMP_SHORT = 0xeb };

    size_t at =
        size > sizeof endbr64 && !memcmp(code, endbr64, sizeof endbr64) ? sizeof endbr64 : 0;
    int32_t distance = 0;
    if (size == at + 1 + sizeof distance && code[at] == JUMP_NEAR)
        memcpy(&distance, code + at + 1, sizeof distance);
    else if (size == at + 2 && code[at] == JUMP_SHORT)
        distance = code[at + 1] - (code[at + 1] & 0x80 ? 0x100 : 0);
    else
        return false;
    *target = address + size + (uint64_t)(int64_t)distance;
    return true;
}
