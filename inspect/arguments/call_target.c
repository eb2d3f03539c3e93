#include "inspect/arguments/call_target.h"

#include "arch/instruction.h"

enum { DIRECT_CALL = 0xe8, GOT_CALL_LENGTH = 6, STUB_SIZE = 16 };

/* Each instruction here ends in a distance from its own end. */
static uint64_t operand_of(const unsigned char *end, uint64_t end_address)
{
    int32_t distance;
    memcpy(&distance, end - sizeof distance, sizeof distance);
    return end_address + (uint64_t)distance;
}

static bool slot_holds(struct remote remote, uint64_t slot, uint64_t wanted)
{
    uint64_t word;
    return remote_read_all(remote, slot, &word, sizeof word) && word == wanted;
}

static bool read_code(const struct code_region *region, uint64_t address, void *bytes, size_t size)
{
    return module_read_all(region->module, address_in_file(address, region->bias), bytes, size);
}

static bool stub_leads_to(const struct code_region *region, uint64_t stub, uint64_t entry,
                          struct remote remote)
{
    static const unsigned char endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa};
    unsigned char code[STUB_SIZE] = {0};
    module_read(region->module, address_in_file(stub, region->bias), code, sizeof code);
    size_t at = memcmp(code, endbr64, sizeof endbr64) == 0 ? sizeof endbr64 : 0;
    struct instruction jump = instruction_decode(code + at, sizeof code - at);
    at += jump.length;
    return jump.kind == INSTRUCTION_INDIRECT_JUMP && jump.uses_global &&
           slot_holds(remote, operand_of(code + at, stub + at), entry);
}

bool call_target_is(const struct code_region *region, uint64_t return_address, uint64_t entry,
                    struct remote remote)
{
    unsigned char code[GOT_CALL_LENGTH];
    if (!read_code(region, return_address - sizeof code, code, sizeof code))
        return false;
    uint64_t operand = operand_of(code + sizeof code, return_address);
    if (code[1] == DIRECT_CALL)
        return operand == entry || stub_leads_to(region, operand, entry, remote);
    struct instruction call = instruction_decode(code, sizeof code);
    return call.kind == INSTRUCTION_INDIRECT_CALL && call.uses_global &&
           slot_holds(remote, operand, entry);
}
