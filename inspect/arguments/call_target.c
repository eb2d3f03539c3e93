#include "inspect/arguments/call_target.h"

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
    struct instruction jump = code_reader_next(&code, &pc.value);
    if (jump.is_landing_pad)
        jump = code_reader_next(&code, &pc.value);
    *slot = address_in_process(pc, region->bias) + (uint64_t)jump.operand;
    return jump.kind == INSTRUCTION_INDIRECT_JUMP && jump.uses_global;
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
