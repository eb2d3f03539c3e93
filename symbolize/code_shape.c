#include "symbolize/code_shape.h"

#include <sys/param.h>

#include "base/memory.h"
#include "base/scope.h"
#include "symbolize/code_reader.h"

enum { ENTRY_CODE_LIMIT = 128, SYMBOL_CODE_LIMIT = 16 << 10 }; /* bytes that are followed */

enum libc_stub code_shape_libc_stub(const struct module *module, struct file_address address)
{
    unsigned char code[2 * LIBC_STUB_MARGIN] = {0};
    /* Bytes before the module's code may be in no segment. They are left as zeros. */
    uint64_t first = address.value - LIBC_STUB_MARGIN;
    uint64_t skipped = module_code(module).start.value - first;
    if (skipped >= sizeof code)
        skipped = 0;
    module_read(module, (struct file_address){first + skipped}, code + skipped,
                sizeof code - skipped);
    return libc_stubs_match(code);
}

bool code_shape_lacks_libc_stubs(const struct module *module, struct file_address start,
                                 struct file_address end)
{
    size_t size = end.value - start.value + 2 * (size_t)LIBC_STUB_MARGIN;
    SCOPED(pointer_free) unsigned char *code = memory_allocate(size, 1);
    uint64_t first = MAX(start.value - LIBC_STUB_MARGIN, module_code(module).start.value);
    size = module_read(module, (struct file_address){first}, code, size);
    return first <= start.value && first + size >= end.value && !libc_stubs_may_occur(code, size);
}

/* Entry code runs straight from the entry point, and makes a call or aligns sp. Older linkers give
 * libraries an entry point too, at code that does neither. */
bool code_shape_is_entry(const struct module *module, struct file_address address)
{
    uint64_t entry = module_entry(module).value, pc = entry;
    if (entry == 0 || address.value - entry >= ENTRY_CODE_LIMIT)
        return false;
    struct code_reader code = {.module = module};
    struct instruction instruction;
    bool starts_up = false;
    do {
        instruction = code_reader_next(&code, &pc);
        starts_up |= instruction_calls(instruction) || instruction.kind == INSTRUCTION_COMPUTE_SP;
    } while (instruction_falls_through(instruction) && !instruction_jumps(instruction) &&
             pc - entry < ENTRY_CODE_LIMIT);
    return starts_up && address.value < pc;
}

bool code_shape_ends_before(const struct module *module, const struct symbol *symbol,
                            struct file_address address)
{
    struct code_reader code = {.module = module};
    uint64_t start = symbol->start.value, limit = MIN(address.value, start + SYMBOL_CODE_LIMIT);
    for (uint64_t pc = start, furthest_target = start;;) {
        struct instruction instruction = code_reader_next(&code, &pc);
        if (instruction.length == 0 || pc > limit || instruction.kind == INSTRUCTION_INDIRECT_JUMP)
            return false;
        uint64_t target = pc + (uint64_t)instruction.operand;
        if (instruction_jumps(instruction) && target < symbol->end.value)
            furthest_target = MAX(furthest_target, target);
        if (!instruction_falls_through(instruction) && furthest_target < pc)
            return true;
    }
}

bool code_shape_preceding_calls(const struct module *module, struct file_address return_address,
                                struct preceding_calls *calls)
{
    unsigned char code[LONGEST_CALL];
    if (!module_read_all(module, (struct file_address){return_address.value - sizeof code}, code,
                         sizeof code))
        return false;
    *calls = instruction_preceding_calls(code, sizeof code);
    return true;
}
