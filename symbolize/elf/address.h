/* Kinds of address, as types, so that a missing load bias doesn't compile. */
#pragma once

#include <stdint.h>

/* An address as an ELF file's own headers, symbols and DWARF give it. Addresses in a live process
 * are plain uint64_t, like the registers and stack words that they come from. */
struct file_address {
    uint64_t value;
};

/* What a process adds to a module's file addresses. */
struct load_bias {
    uint64_t value;
};

static inline struct file_address address_in_file(uint64_t address, struct load_bias bias)
{
    return (struct file_address){address - bias.value};
}

static inline uint64_t address_in_process(struct file_address address, struct load_bias bias)
{
    return address.value + bias.value;
}
