/* Evaluates a DWARF expression, as libdw has split it into operations. The expression is
 * untrusted: the stack and the number of steps are bounded, and no arithmetic can trap. */
#pragma once

#include <elfutils/libdw.h>

#include "symbolize/elf/address.h"
#include "unwind/snapshot.h"

struct expression_frame {
    const struct registers *registers;
    const struct snapshot *memory;
    struct load_bias bias;
    const uint64_t *cfa; /* NULL if it is not known */
};

enum expression_status {
    EXPRESSION_OK,
    EXPRESSION_UNKNOWN_REGISTER,
    EXPRESSION_UNREADABLE,
    EXPRESSION_INVALID, /* malformed, past a bound, or using an operation that we lack */
};

/* `*result` is the top of the stack; with EXPRESSION_UNREADABLE, the address that was wanted. */
enum expression_status expression_evaluate(const Dwarf_Op *ops, size_t count,
                                           const struct expression_frame *frame, uint64_t *result);
