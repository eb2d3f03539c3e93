#include "unwind/bare_code.h"

#include "arch/instruction.h"

enum { ENTRY_CODE_LIMIT = 128 };

/* The dynamic loader's and musl's entry code have no CFI. It runs straight from the entry point,
 * and makes a call. Older linkers give libraries an entry point too, at code that makes none. */
static bool is_entry_code(const struct module *module, struct file_address address)
{
    struct file_address entry = module_entry(module);
    if (entry.value == 0 || address.value - entry.value >= ENTRY_CODE_LIMIT)
        return false;
    unsigned char code[ENTRY_CODE_LIMIT];
    size_t size = module_read(module, entry, code, sizeof code), end = 0;
    bool calls = false;
    for (;;) {
        struct instruction instruction = instruction_decode(code + end, size - end);
        enum instruction_kind kind = instruction.kind;
        end += instruction.length;
        calls |= kind == INSTRUCTION_CALL || kind == INSTRUCTION_INDIRECT_CALL;
        if (instruction.length == 0 || kind == INSTRUCTION_JUMP || kind == INSTRUCTION_BRANCH ||
            kind == INSTRUCTION_INDIRECT_JUMP || kind == INSTRUCTION_STOP)
            return calls && address.value - entry.value < end;
    }
}

struct unwind_rule bare_code_rule(const struct module *module, struct file_address address)
{
    return (struct unwind_rule){.kind = is_entry_code(module, address) ? RULE_ROOT : RULE_NONE};
}
