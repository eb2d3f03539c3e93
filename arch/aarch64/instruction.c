/* The encodings are those of the Arm Architecture Reference Manual, chapter C4. */
#include "arch/instruction.h"

#include <string.h>

#include "arch/registers.h"

enum { SIZE = 4, PAGE_BITS = 12 };

/* As a base or in arithmetic with a constant, this number means sp. Elsewhere it means zero. */
enum { ENCODED_SP = 31 };

static uint32_t word_at(const unsigned char *bytes)
{
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

static unsigned field(uint32_t word, unsigned lowest, unsigned width)
{
    return word >> lowest & ((1U << width) - 1);
}

static int64_t signed_field(uint32_t word, unsigned lowest, unsigned width)
{
    return (int32_t)(word << (32 - lowest - width)) >> (32 - width);
}

static bool matches(uint32_t word, uint32_t mask, uint32_t bits)
{
    return (word & mask) == bits;
}

static struct instruction classified(enum instruction_kind kind, int64_t operand)
{
    return (struct instruction){SIZE, kind, .operand = operand};
}

static struct instruction transfer(enum instruction_kind kind, int64_t instructions)
{
    return classified(kind, instructions * SIZE - SIZE);
}

/* BR, BLR and RET, also with a check of the signature. */
static struct instruction decode_register_branch(uint32_t word)
{
    enum { JUMP, CALL, RETURN, FIRST_VENEER_REGISTER = 16 };
    unsigned operation = field(word, 21, 3), target = field(word, 5, 5);
    if (operation != JUMP)
        return classified(operation == CALL     ? INSTRUCTION_INDIRECT_CALL
                          : operation == RETURN ? INSTRUCTION_RETURN
                                                : INSTRUCTION_TRAP,
                          0);
    struct instruction jump = classified(INSTRUCTION_INDIRECT_JUMP, 0);
    jump.jumps_by_register = true;
    jump.spill.number = target;
    /* The PLT, linkers' veneers and tail calls go through x16 or x17. */
    jump.leaves_function = (target & ~1U) == FIRST_VENEER_REGISTER;
    return jump;
}

static struct instruction decode_branch_or_system(uint32_t word)
{
    if (matches(word, 0x7c000000, 0x14000000))
        return transfer(word >> 31 ? INSTRUCTION_CALL : INSTRUCTION_JUMP,
                        signed_field(word, 0, 26));
    if (matches(word, 0xff000000, 0x54000000) || matches(word, 0x7e000000, 0x34000000))
        return transfer(INSTRUCTION_BRANCH, signed_field(word, 5, 19)); /* B.cond, CBZ, CBNZ */
    if (matches(word, 0x7e000000, 0x36000000))
        return transfer(INSTRUCTION_BRANCH, signed_field(word, 5, 14)); /* TBZ, TBNZ */
    if (matches(word, 0xfe000000, 0xd6000000))
        return decode_register_branch(word);
    if (matches(word, 0xffe0001f, 0xd4200000) || matches(word, 0xffe0001f, 0xd4400000))
        return classified(INSTRUCTION_TRAP, 0); /* BRK, HLT */
    struct instruction other = classified(INSTRUCTION_OTHER, 0);
    other.is_padding = word == 0xd503201f;
    other.is_landing_pad = matches(word, 0xffffff3f, 0xd503241f);
    return other;
}

static int64_t added_constant(uint32_t word)
{
    int64_t size = (int64_t)field(word, 10, 12) << (field(word, 22, 1) ? PAGE_BITS : 0);
    return field(word, 30, 1) ? -size : size;
}

static struct instruction decode_arithmetic(uint32_t word)
{
    unsigned destination = field(word, 0, 5), source = field(word, 5, 5);
    bool adds_constant = matches(word, 0xbf800000, 0x91000000);
    if (adds_constant && destination == REGISTER_FP && source == ENCODED_SP)
        return classified(INSTRUCTION_ENTER_FRAME, added_constant(word));
    if (adds_constant && destination == ENCODED_SP && source == ENCODED_SP)
        return classified(INSTRUCTION_MOVE_SP, added_constant(word));
    if (adds_constant && destination == ENCODED_SP && source == REGISTER_FP)
        return classified(INSTRUCTION_SP_FROM_FP, added_constant(word));
    bool may_write_sp = adds_constant || matches(word, 0xbfe00000, 0x8b200000) || /* a register */
                        matches(word, 0xff800000, 0x92000000) ||                  /* AND */
                        matches(word, 0xffa0f800, 0x04205000);                    /* ADDVL, ADDPL */
    return classified(
        may_write_sp && destination == ENCODED_SP ? INSTRUCTION_COMPUTE_SP : INSTRUCTION_OTHER, 0);
}

enum indexing { NOT_INDEXED, POST_INDEXED, AT_OFFSET, PRE_INDEXED };

static struct instruction stack_access(enum indexing indexing, int64_t offset)
{
    bool moves = indexing == POST_INDEXED || indexing == PRE_INDEXED;
    struct instruction access =
        classified(moves ? INSTRUCTION_MOVE_SP : INSTRUCTION_OTHER, moves ? offset : 0);
    access.spill.offset = indexing == POST_INDEXED ? 0 : offset;
    return access;
}

static struct instruction with_spill(struct instruction access, uint32_t word)
{
    access.spill.direction = field(word, 22, 1) ? SPILL_RESTORE : SPILL_SAVE;
    access.spill.number = field(word, 0, 5);
    return access;
}

static struct instruction decode_stack_pair(uint32_t word)
{
    unsigned size = field(word, 30, 2), is_vector = field(word, 26, 1);
    int64_t scale = 4 << (is_vector ? size : size / 2);
    struct instruction access = stack_access(field(word, 23, 2), signed_field(word, 15, 7) * scale);
    if (is_vector || size != 2)
        return access;
    access.may_push_for_resolver = word == 0xa9bf7bf0; /* stp x16, x30, [sp, #-16]! */
    access.spill.is_pair = true;
    access.spill.second = field(word, 10, 5);
    return with_spill(access, word);
}

static struct instruction decode_load_or_store(uint32_t word)
{
    struct instruction access = classified(INSTRUCTION_OTHER, 0);
    if (field(word, 5, 5) != ENCODED_SP)
        return access;
    if (matches(word, 0x3a000000, 0x28000000))
        return decode_stack_pair(word);
    if (matches(word, 0x3b200000, 0x38000000))
        access = stack_access(field(word, 10, 2), signed_field(word, 12, 9));
    else if (matches(word, 0x3b000000, 0x39000000))
        access = stack_access(AT_OFFSET, (int64_t)field(word, 10, 12) * WORD_SIZE);
    else
        return access;
    return matches(word, 0xc4800000, 0xc0000000) ? with_spill(access, word) : access;
}

struct instruction instruction_decode(const unsigned char *bytes, size_t size)
{
    if (size < SIZE)
        return (struct instruction){0};
    uint32_t word = word_at(bytes);
    if (word >> 16 == 0)
        return classified(INSTRUCTION_TRAP, 0); /* UDF */
    if (matches(word, 0x1c000000, 0x14000000))
        return decode_branch_or_system(word);
    return matches(word, 0x0a000000, 0x08000000) ? decode_load_or_store(word)
                                                 : decode_arithmetic(word);
}

static int64_t split_constant(uint32_t word)
{
    return signed_field(word, 5, 19) * 4 + field(word, 29, 2);
}

/* ADRP gives the page, and one of the next instructions adds the rest or reads from there. lld
 * turns the pair into an ADR where that reaches. */
bool instruction_find_global(const unsigned char *bytes, size_t size, uint64_t address,
                             uint64_t *global)
{
    enum { FARTHEST_USE = 8 * SIZE };
    uint32_t first = size < SIZE ? 0 : word_at(bytes), next = 0;
    if (matches(first, 0x9f000000, 0x10000000)) {
        *global = address + (uint64_t)split_constant(first);
        return true;
    }
    if (!matches(first, 0x9f000000, 0x90000000))
        return false;
    for (size_t at = SIZE; !next && at <= FARTHEST_USE && at + SIZE <= size; at += SIZE)
        if (field(word_at(bytes + at), 5, 5) == field(first, 0, 5) &&
            matches(word_at(bytes + at), 0x17000000, 0x11000000))
            next = word_at(bytes + at);
    *global = ((address >> PAGE_BITS) + (uint64_t)split_constant(first)) << PAGE_BITS;
    bool accesses = matches(next, 0x3f000000, 0x39000000);
    *global += field(next, 10, 12) << (accesses ? field(next, 30, 2) : 0);
    return accesses || matches(next, 0xffc00000, 0x91000000);
}

bool instruction_refers_to_code(const unsigned char *bytes, size_t size, uint64_t address,
                                uint64_t *target)
{
    uint32_t word = size < SIZE || address % SIZE ? 0 : word_at(bytes);
    if (!matches(word, 0xfc000000, 0x94000000))
        return word && instruction_find_global(bytes, size, address, target);
    *target = address + (uint64_t)(signed_field(word, 0, 26) * SIZE);
    return true;
}

struct preceding_calls instruction_preceding_calls(const unsigned char *bytes, size_t size)
{
    struct instruction last =
        size < SIZE ? (struct instruction){0} : instruction_decode(bytes + size - SIZE, SIZE);
    return (struct preceding_calls){last.kind == INSTRUCTION_CALL,
                                    last.kind == INSTRUCTION_INDIRECT_CALL,
                                    .distance = last.operand};
}
