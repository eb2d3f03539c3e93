#include "symbolize/code_shape.h"

#include <sys/param.h>

#include "arch/instruction.h"
#include "arch/x86_64/elf_machine.h"

enum { LONGEST_SWEEP = 16 << 10 };

bool code_shape_ends_signal(const struct module *module, struct file_address address)
{
    enum { SIZE = sizeof MACHINE_SIGNAL_RETURN - 1 };
    unsigned char code[2 * SIZE];
    size_t size =
        module_read(module, (struct file_address){address.value + 1 - SIZE}, code, sizeof code);
    return memmem(code, size, MACHINE_SIGNAL_RETURN, SIZE) != NULL;
}

bool code_shape_ends_before(const struct module *module, const struct symbol *symbol,
                            struct file_address address)
{
    unsigned char code[LONGEST_SWEEP];
    uint64_t wanted = address.value - symbol->start.value;
    uint64_t room = symbol->end.value - symbol->start.value;
    size_t size = module_read(module, symbol->start, code, MIN(wanted, sizeof code));
    for (uint64_t next = 0, furthest_target = 0;;) {
        struct instruction instruction = instruction_decode(code + next, size - next);
        enum instruction_kind kind = instruction.kind;
        if (instruction.length == 0 || kind == INSTRUCTION_INDIRECT_JUMP)
            return false;
        next += instruction.length;
        uint64_t target = next + (uint64_t)instruction.operand;
        if ((kind == INSTRUCTION_JUMP || kind == INSTRUCTION_BRANCH) && target < room)
            furthest_target = MAX(furthest_target, target);
        if ((kind == INSTRUCTION_JUMP || kind == INSTRUCTION_STOP) && furthest_target < next)
            return true;
    }
}
