/* DWARF's register numbers on x86-64, from the System V psABI. */
#pragma once

#include <stdint.h>

enum {
    REGISTER_RAX,
    REGISTER_RDX,
    REGISTER_RCX,
    REGISTER_RBX,
    REGISTER_RSI,
    REGISTER_RDI,
    REGISTER_RBP,
    REGISTER_RSP,
    REGISTER_R8,
    REGISTER_R9,
    REGISTER_R10,
    REGISTER_R11,
    REGISTER_R12,
    REGISTER_R13,
    REGISTER_R14,
    REGISTER_R15,
    REGISTER_RIP,
    REGISTER_COUNT,

    /* The names that portable code uses. */
    REGISTER_FP = REGISTER_RBP,
    REGISTER_SP = REGISTER_RSP,
    REGISTER_PC = REGISTER_RIP,
    REGISTER_RESULT = REGISTER_RAX,
    REGISTER_LINK = REGISTER_RIP, /* only so that code for link registers compiles */
};

/* A call pushes its return address. */
enum { HAS_LINK_REGISTER = 0, CALL_PUSH_SIZE = 8 };

/* Bytes below sp that a function may use, and where an epilogue leaves what it has popped. */
enum { RED_ZONE_SIZE = 128 };

/* The registers, besides sp, that a callee must hand back as it got them. */
enum { PRESERVED_REGISTER_COUNT = 6 };
static const unsigned char preserved_registers[PRESERVED_REGISTER_COUNT] = {
    REGISTER_RBX, REGISTER_RBP, REGISTER_R12, REGISTER_R13, REGISTER_R14, REGISTER_R15,
};
enum {
    PRESERVED_REGISTER_MASK = 1 << REGISTER_RBX | 1 << REGISTER_RBP | 1 << REGISTER_R12 |
                              1 << REGISTER_R13 | 1 << REGISTER_R14 | 1 << REGISTER_R15,

    /* libdw's defaults (0.188) name rax where they mean this one, and call it undefined. */
    REGISTER_THAT_LIBDW_FORGETS = REGISTER_RBX,
};

enum { WORD_SIZE = 8, CALL_ALIGNMENT = 16 /* of sp at a call */ };

typedef uint8_t register_slot;

static inline uint64_t plain_code_address(uint64_t address)
{
    return address;
}
