#include "sampler/unwind/bare_code.h"

enum { ENTRY_CODE_LIMIT = 64 };

struct unwind_rule bare_code_rule(const struct module *module, struct file_address address)
{
    struct file_address entry = module_entry(module);
    bool is_entry = entry.value && address.value - entry.value < ENTRY_CODE_LIMIT;
    return (struct unwind_rule){.kind = is_entry ? RULE_ROOT : RULE_NONE};
}
