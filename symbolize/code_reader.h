/* Decodes instructions by address, for everything that follows machine code. Set either `module`,
 * which is then read a window at a time, or `bytes`, `start` and `size`. Both are borrowed. */
#pragma once

#include "arch/instruction.h"
#include "symbolize/elf/module.h"

struct code_reader {
    const struct module *module;
    const unsigned char *bytes;
    uint64_t start;
    size_t size;
    unsigned char window[4096];
};

/* Gives the instruction at `*pc`, and moves `*pc` past it. Its length is 0 if there is none. */
struct instruction code_reader_next(struct code_reader *reader, uint64_t *pc);

static inline struct instruction code_reader_at(struct code_reader *reader, uint64_t pc)
{
    return code_reader_next(reader, &pc);
}
