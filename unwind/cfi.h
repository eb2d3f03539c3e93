/* A module's call frame information: for an address, the rule that finds the caller's registers.
 * libdw decodes .eh_frame, then .debug_frame; nearly every row reduces to a 16-byte rule.
 * The CFA (canonical frame address) is what sp was before the call. */
#pragma once

#include <elfutils/libdw.h>

#include "arch/x86_64/registers.h"
#include "base/scope.h"
#include "symbolize/elf/module.h"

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
    RULE_COMPACT, /* the CFA is a register plus an offset; the return address lies just below it */
    RULE_ROW,
    RULE_BEFORE_ROOT, /* a root starts at the next byte: its address was planted, not pushed */
    RULE_CLONE,       /* a root in the new thread, and compact in its parent */
};

struct unwind_rule {
    uint8_t kind;
    uint8_t cfa_register;
    /* For each of preserved_registers: how many words below the CFA it is; 0 if it is unchanged. */
    uint8_t slots[PRESERVED_REGISTER_COUNT];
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

struct cfi;

/* Never fails: what cannot be read has no rules. The module must outlive the table. */
struct cfi *cfi_create(struct module *module);
void cfi_destroy(struct cfi *cfi);
DECLARE_OWNED(cfi);

/* Takes microseconds, so cache the result. The caller clears it. */
struct unwind_rule cfi_find(struct cfi *cfi, struct file_address address);
