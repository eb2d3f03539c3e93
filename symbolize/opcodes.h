/* One instruction as text, in objdump's default syntax. Call it only under base/worker.h:
 * libopcodes aborts on some bytes. */
#pragma once

#include <stddef.h>

#include "symbolize/elf/address.h"

struct instruction_text {
    size_t length; /* at least 1, also for bytes that are no instruction */
    char text[256];
};

struct instruction_text opcodes_format(unsigned char *bytes, size_t size,
                                       struct file_address address);
