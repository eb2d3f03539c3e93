/* DWARF's register numbers on AArch64, and its calling convention (AAPCS64). */
#pragma once

#include <stdint.h>

enum {
    REGISTER_RESULT = 0,
    REGISTER_CALL_NUMBER = 8,
    REGISTER_FP = 29,
    REGISTER_LINK = 30,
    REGISTER_SP = 31,
    REGISTER_PC = 32,
    REGISTER_COUNT,
};

/* A call leaves its return address in REGISTER_LINK. */
enum { HAS_LINK_REGISTER = 1, CALL_PUSH_SIZE = 0 };

enum { RED_ZONE_SIZE = 0 };

/* The link register is saved as these are, though the caller cannot rely on its value. */
enum { PRESERVED_REGISTER_COUNT = 12 };
static const unsigned char preserved_registers[PRESERVED_REGISTER_COUNT] = {
    19, 20, 21, 22, 23, 24, 25, 26, 27, 28, REGISTER_FP, REGISTER_LINK,
};
enum { PRESERVED_REGISTER_MASK = 0xfff << 19, REGISTER_THAT_LIBDW_FORGETS = -1 };

/* gcc saves registers at the bottom of a frame, so they may lie far from its top. */
typedef uint16_t register_slot;

enum { WORD_SIZE = 8, CALL_ALIGNMENT = 16 };

/* Takes the signature off a saved return address. XPACLRI knows this kernel's size of addresses,
 * and does nothing on a processor that cannot sign. The mask is for cores from other machines. */
static inline uint64_t plain_code_address(uint64_t address)
{
    register uint64_t link __asm__("x30") = address;
    __asm__("hint #7" : "+r"(link));
    return link & ((UINT64_C(1) << 48) - 1);
}
