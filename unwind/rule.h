/* An unwind rule says how to find the caller's registers at one address. Nearly every rule has a
 * compact form; the rest point to a whole row of call frame information (CFI).
 * The CFA (canonical frame address) is what sp was before the call. */
#pragma once

#include <elfutils/libdw.h>

#include "arch/registers.h"

enum cfi_source {
    CFI_UNDEFINED,
    CFI_UNCHANGED,
    CFI_AT_CFA,        /* saved at CFA + offset */
    CFI_FROM_CFA,      /* is CFA + offset */
    CFI_FROM_REGISTER, /* is the callee's register `number` + offset */
    CFI_AT_EXPRESSION,
    CFI_FROM_EXPRESSION,
};

/* Where one value of the caller comes from. `ops` lasts as long as the table. */
struct cfi_value {
    enum cfi_source source;
    unsigned number;
    int64_t offset;
    const Dwarf_Op *ops;
    size_t op_count;
};

struct cfi_row {
    struct cfi_value cfa;
    struct cfi_value registers[REGISTER_COUNT];
    bool is_signal_frame; /* its "caller" was interrupted, and may be on another stack */
};

enum rule_kind {
    RULE_NONE,
    RULE_ROOT,    /* nothing called this code */
    RULE_COMPACT, /* the CFA is a register plus an offset; the return address is where the call left
                     it, or in the link register's slot */
    RULE_ROW,
    RULE_BEFORE_ROOT, /* a root starts at the next byte, which a coroutine returns to */
    RULE_CLONE,       /* a root in the new thread, and compact in its parent */
};

/* How a root in Go's runtime left another stack, on which its CFA is `cfa_offset` above sp. */
enum switch_kind {
    SWITCH_NONE,
    SWITCH_SYSTEM_STACK, /* that sp is saved in the goroutine */
    SWITCH_INTO_C,       /* likewise, unless it was on the system stack already */
    SWITCH_KEEPS_SP,     /* it is in a register */
};

struct unwind_rule {
    uint8_t kind;
    uint8_t cfa_register; /* in a RULE_ROOT, an enum switch_kind instead */
    /* For each of preserved_registers: how many words below the CFA it is; 0 if it is unchanged. */
    register_slot slots[PRESERVED_REGISTER_COUNT];
    union {
        int64_t cfa_offset;
        struct cfi_row *row; /* owned */
    };
};

/* Frees the rule's row, if any, and leaves RULE_NONE. */
void unwind_rule_clear(struct unwind_rule *rule);

static inline bool unwind_rule_is_signal_frame(const struct unwind_rule *rule)
{
    return rule->kind == RULE_ROW && rule->row->is_signal_frame;
}

static inline enum switch_kind unwind_rule_switch_kind(const struct unwind_rule *rule)
{
    return rule->kind == RULE_ROOT ? rule->cfa_register : SWITCH_NONE;
}

/* Says that a preserved register is saved `distance` bytes below the CFA. False if no slot can. */
bool unwind_rule_set_slot(struct unwind_rule *rule, unsigned number, int64_t distance);

/* That distance; 0 if the register is unchanged. */
uint64_t unwind_rule_slot(const struct unwind_rule *rule, unsigned number);

/* The rule where a signal handler returns to. The caller clears it. */
struct unwind_rule unwind_rule_for_signal_frame(void);

/* The compact rule of a frame in which fp + `offset` points at the caller's fp, with the return
 * address above that. */
struct unwind_rule unwind_rule_for_frame_pointer(int64_t offset);
