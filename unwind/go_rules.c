#include "unwind/go_rules.h"

#include <stddef.h>
#include <string.h>
#include <ucontext.h>

#include "base/memory.h"
#include "base/text.h"

static bool is_named(const struct go_function *function, const char *name)
{
    return strcmp(function->name, name) == 0;
}

static struct unwind_rule interrupted_rule(int64_t cfa_offset)
{
    struct cfi_row *row = NEW(struct cfi_row);
    row->is_signal_frame = true;
    row->cfa = (struct cfi_value){CFI_FROM_REGISTER, .number = REGISTER_SP, .offset = cfa_offset};
    return (struct unwind_rule){RULE_ROW, .row = row};
}

/* The kernel's context lies at sp. */
static struct unwind_rule signal_rule(void)
{
    static const uint8_t slots[REGISTER_COUNT] = {
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
        REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP,
    };
    struct unwind_rule rule = interrupted_rule(offsetof(ucontext_t, uc_mcontext.gregs));
    for (size_t i = 0; i < REGISTER_COUNT; i++)
        rule.row->registers[i] =
            (struct cfi_value){CFI_AT_CFA, .offset = (int64_t)slots[i] * WORD_SIZE};
    return rule;
}

/* A signal handler forges these calls: the return address is the interrupted instruction's. */
static struct unwind_rule forged_call_rule(int64_t cfa_offset)
{
    struct unwind_rule rule = interrupted_rule(cfa_offset);
    rule.row->registers[REGISTER_SP] = (struct cfi_value){.source = CFI_FROM_CFA};
    rule.row->registers[REGISTER_PC] = (struct cfi_value){CFI_AT_CFA, .offset = -WORD_SIZE};
    return rule;
}

/* Other assembly writes sp only to align it. */
static bool switches_stacks(const struct go_function *function)
{
    return function->writes_sp && (text_starts_with(function->name, "runtime.") ||
                                   is_named(function, "time.now") || is_named(function, "gogo"));
}

static struct unwind_rule rule_in(const struct go_table *table, const struct go_function *function,
                                  struct file_address address)
{
    if (go_function_ends_signal(function))
        return signal_rule();
    if ((function->is_top && !is_named(function, "runtime.sigtramp")) || switches_stacks(function))
        return (struct unwind_rule){.kind = RULE_ROOT};
    uint32_t size;
    if (function->writes_sp || !go_table_frame_size(table, function, address, &size))
        return (struct unwind_rule){.kind = RULE_NONE};
    int64_t cfa_offset = (int64_t)size + WORD_SIZE;
    if (is_named(function, "runtime.asyncPreempt") || is_named(function, "runtime.sigpanic"))
        return forged_call_rule(cfa_offset);
    return (struct unwind_rule){RULE_COMPACT, REGISTER_SP, .cfa_offset = cfa_offset};
}

bool go_rules_find(const struct go_table *table, struct file_address address,
                   struct unwind_rule *rule)
{
    struct go_function function;
    if (!go_table_find(table, address, &function))
        return false;
    *rule = rule_in(table, &function, address);
    return true;
}
