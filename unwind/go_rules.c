#include "unwind/go_rules.h"

#include <string.h>

#include "arch/runtimes.h"
#include "base/memory.h"
#include "base/text.h"
#include "unwind/go_switch.h"

static bool is_named(const struct go_function *function, const char *name)
{
    return strcmp(function->name, name) == 0;
}

/* Go's signal handler makes the thread call these functions. Their return address
 * is the interrupted instruction's, as in a signal frame. */
static struct unwind_rule injected_call_rule(int64_t cfa_offset)
{
    struct cfi_row *row = NEW(struct cfi_row);
    row->is_signal_frame = true;
    row->cfa = (struct cfi_value){CFI_FROM_REGISTER, .number = REGISTER_SP, .offset = cfa_offset};
    row->registers[REGISTER_SP] =
        (struct cfi_value){CFI_FROM_CFA, .offset = GO_INJECTED_FRAME_SIZE};
    if (HAS_LINK_REGISTER)
        row->registers[REGISTER_LINK] = (struct cfi_value){.source = CFI_AT_CFA};
    int64_t distance = (int64_t)go_return_distance((uint64_t)cfa_offset);
    row->registers[REGISTER_PC] =
        distance ? (struct cfi_value){CFI_AT_CFA, .offset = -distance}
                 : (struct cfi_value){CFI_FROM_REGISTER, .number = REGISTER_LINK};
    return (struct unwind_rule){RULE_ROW, .row = row};
}

/* Assembly outside these writes sp only to align it. */
static bool switches_stacks(const struct go_function *function)
{
    return function->writes_sp && (text_starts_with(function->name, "runtime.") ||
                                   is_named(function, "time.now") || is_named(function, "gogo"));
}

static struct unwind_rule switch_rule(const struct go_table *table,
                                      const struct go_function *function,
                                      struct file_address address, enum switch_kind kind)
{
    uint32_t size;
    if (!go_table_frame_size(table, function, address, &size))
        return (struct unwind_rule){.kind = RULE_ROOT};
    return (struct unwind_rule){RULE_ROOT, kind, .cfa_offset = (int64_t)size + CALL_PUSH_SIZE};
}

/* These call the vDSO. Just after their prologue they put sp in a register, and leave it there. */
static struct unwind_rule vdso_caller_rule(const struct go_table *table,
                                           const struct go_function *function,
                                           struct file_address address)
{
    unsigned char code[128];
    size_t size = module_read(table->module, function->start, code, sizeof code);
    const unsigned char *keep = memmem(code, size, GO_KEEP_SP_CODE, sizeof GO_KEEP_SP_CODE - 1);
    struct file_address kept = {keep ? function->start.value + (uint64_t)(keep - code) : 0};
    if (!keep || address.value <= kept.value)
        return (struct unwind_rule){.kind = RULE_ROOT};
    return switch_rule(table, function, kept, SWITCH_KEEPS_SP);
}

/* After the others, such as mcall and morestack, the thread may take up another goroutine. */
static struct unwind_rule root_rule(const struct go_table *table,
                                    const struct go_function *function, struct file_address address)
{
    if (is_named(function, "runtime.systemstack"))
        return switch_rule(table, function, address, SWITCH_SYSTEM_STACK);
    if (is_named(function, "runtime.asmcgocall"))
        return switch_rule(table, function, address, SWITCH_INTO_C);
    if (is_named(function, "time.now") || is_named(function, "runtime.nanotime1") ||
        is_named(function, "runtime.walltime") || is_named(function, "runtime.vgetrandom1"))
        return vdso_caller_rule(table, function, address);
    return (struct unwind_rule){.kind = RULE_ROOT};
}

static struct unwind_rule rule_in(const struct go_table *table, const struct go_function *function,
                                  struct file_address address)
{
    if (go_function_ends_signal(function))
        return unwind_rule_for_signal_frame();
    if ((function->is_top && !is_named(function, "runtime.sigtramp")) || switches_stacks(function))
        return root_rule(table, function, address);
    uint32_t size;
    if (function->writes_sp || !go_table_frame_size(table, function, address, &size))
        return (struct unwind_rule){.kind = RULE_NONE};
    int64_t cfa_offset = (int64_t)size + CALL_PUSH_SIZE;
    if (is_named(function, "runtime.asyncPreempt") || is_named(function, "runtime.sigpanic"))
        return injected_call_rule(cfa_offset);
    struct unwind_rule rule = {RULE_COMPACT, REGISTER_SP, .cfa_offset = cfa_offset};
    if (HAS_LINK_REGISTER && size && !unwind_rule_set_slot(&rule, REGISTER_LINK, cfa_offset))
        rule.kind = RULE_NONE;
    return rule;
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
