#include "inspect/arguments/call_target.h"

#include "arch/elf_machine.h"
#include "symbolize/code_reader.h"
#include "symbolize/code_shape.h"

static bool slot_holds(struct remote remote, uint64_t slot, uint64_t wanted)
{
    uint64_t word;
    return remote_read_all(remote, slot, &word, sizeof word) && word == wanted;
}

/* The GOT slot that the PLT stub at `stub` jumps through. False if the code is no such stub. */
static bool find_got_slot(const struct code_region *region, uint64_t stub, uint64_t *slot)
{
    struct code_reader code = {.module = region->module};
    struct file_address pc = address_in_file(stub, region->bias);
    struct instruction first = code_reader_at(&code, pc.value);
    pc.value += first.is_landing_pad ? first.length : 0;
    unsigned char bytes[MACHINE_PLT_STUB_SIZE];
    size_t size = module_read(region->module, pc, bytes, sizeof bytes);
    if (!instruction_find_global(bytes, size, address_in_process(pc, region->bias), slot))
        return false;
    for (int i = 0; i < MACHINE_PLT_STEPS; i++)
        if (code_reader_next(&code, &pc.value).kind == INSTRUCTION_INDIRECT_JUMP)
            return true;
    return false;
}

bool call_target_is(const struct code_region *region, uint64_t return_address, uint64_t entry,
                    struct remote remote)
{
    struct preceding_calls calls;
    if (!code_shape_preceding_calls(region->module, address_in_file(return_address, region->bias),
                                    &calls))
        return false;
    uint64_t target = return_address + (uint64_t)calls.distance, slot;
    if (!calls.direct)
        return calls.uses_global && slot_holds(remote, target, entry);
    return target == entry ||
           (find_got_slot(region, target, &slot) && slot_holds(remote, slot, entry));
}
