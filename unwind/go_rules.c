#include "unwind/go_rules.h"

#include <string.h>

#include "base/memory.h"
#include "base/text.h"

static bool is_named(const struct go_function *function, const char *name)
{
    return strcmp(function->name, name) == 0;
}

/* Go's signal handler pushes a return address to make the thread call these functions. That address
 * is the interrupted instruction's, as in a signal frame. */
static struct unwind_rule injected_call_rule(int64_t cfa_offset)
{
    struct cfi_row *row = NEW(struct cfi_row);
    row->is_signal_frame = true;
    row->cfa = (struct cfi_value){CFI_FROM_REGISTER, .number = REGISTER_SP, .offset = cfa_offset};
    row->registers[REGISTER_SP] = (struct cfi_value){.source = CFI_FROM_CFA};
    row->registers[REGISTER_PC] = (struct cfi_value){CFI_AT_CFA, .offset = -WORD_SIZE};
    return (struct unwind_rule){RULE_ROW, .row = row};
}

/* Assembly outside these writes sp only to align it. */
static bool switches_stacks(const struct go_function *function)
{
    return function->writes_sp && (text_starts_with(function->name, "runtime.") ||
                                   is_named(function, "time.now") || is_named(function, "gogo"));
}

static struct unwind_rule rule_in(const struct go_table *table, const struct go_function *function,
                                  struct file_address address)
{
    if (go_function_ends_signal(function))
        return unwind_rule_for_signal_frame();
    if ((function->is_top && !is_named(function, "runtime.sigtramp")) || switches_stacks(function))
        return (struct unwind_rule){.kind = RULE_ROOT};
    uint32_t size;
    if (function->writes_sp || !go_table_frame_size(table, function, address, &size))
        return (struct unwind_rule){.kind = RULE_NONE};
    int64_t cfa_offset = (int64_t)size + WORD_SIZE;
    if (is_named(function, "runtime.asyncPreempt") || is_named(function, "runtime.sigpanic"))
        return injected_call_rule(cfa_offset);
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
