#include "inspect/arguments/locate.h"

#include <dwarf.h>

#include "base/array.h"
#include "inspect/arguments/call_target.h"
#include "inspect/arguments/die.h"
#include "unwind/expression.h"

/* A value may be handed down through many callers; each takes an evaluation or two. */
enum { MOST_OPERATIONS = 64, MOST_EVALUATIONS = 64 };

/* Evaluation recurses through frame bases and callers, within `*budget`. */
/* NOLINTBEGIN(misc-no-recursion) */
static bool evaluate(const struct live_frame *frame, struct description description, int *budget,
                     uint64_t *result);

static bool names_register(struct description description, unsigned *number)
{
    if (description.count != 1)
        return false;
    const Dwarf_Op *op = description.ops;
    *number = op->atom == DW_OP_regx ? (unsigned)op->number : (unsigned)op->atom - DW_OP_reg0;
    return op->atom == DW_OP_regx || (op->atom >= DW_OP_reg0 && op->atom <= DW_OP_reg31);
}

static const uint64_t *cfa_of(const struct live_frame *frame)
{
    return frame->caller ? &frame->caller->state.registers.values[REGISTER_SP] : NULL;
}

/* A location given for a whole function assumes that its frame is set up. In an interrupted
 * prologue or epilogue sp may still be moving, and fp may be the caller's. */
static struct registers trusted_registers(const struct live_frame *frame, bool is_fixed)
{
    struct registers registers = frame->state.registers;
    if (!frame->state.interrupted) {
        registers.known &= PRESERVED_REGISTER_MASK | REGISTER_BIT(REGISTER_SP);
    } else if (is_fixed) {
        const uint64_t *cfa = cfa_of(frame);
        uint64_t fp = registers.values[REGISTER_FP];
        if (!cfa || fp >= *cfa || fp < registers.values[REGISTER_SP])
            registers.known &= ~REGISTER_BIT(REGISTER_FP);
        registers.known &= ~REGISTER_BIT(REGISTER_SP);
    }
    return registers;
}

static struct description describe_in(const struct live_frame *frame, Dwarf_Attribute *attribute)
{
    return description_at(attribute, address_in_file(frame->address, frame->region->bias));
}

/* False if the caller called some other function, which then jumped here. */
static bool was_called_directly(const struct live_frame *frame, int *budget)
{
    const struct live_frame *caller = frame->caller;
    if (!caller || caller->state.interrupted || !caller->site->call.addr ||
        !frame->site->is_entered_once)
        return false;
    Dwarf_Die call = caller->site->call;
    uint64_t entry = address_in_process(frame->site->entry, frame->region->bias), target;
    if (dwarf_hasattr(&call, DW_AT_call_origin) || dwarf_hasattr(&call, DW_AT_abstract_origin))
        return call_target_is(caller->region, caller->address + 1, entry, frame->memory->remote);
    Dwarf_Attribute storage;
    Dwarf_Attribute *pointer =
        die_either(&call, DW_AT_call_target, DW_AT_GNU_call_site_target, &storage);
    return evaluate(caller, describe_in(caller, pointer), budget, &target) && target == entry;
}

/* An argument is identified by its register, or by its DIE if gcc cloned the function without it.
 */
struct passed {
    unsigned number;
    const void *entry;
};

static bool is_argument(const struct live_frame *caller, Dwarf_Die *argument, struct passed wanted)
{
    Dwarf_Attribute storage;
    Dwarf_Die parameter;
    unsigned number;
    if (wanted.entry)
        return dwarf_formref_die(
                   die_either(argument, DW_AT_call_parameter, DW_AT_abstract_origin, &storage),
                   &parameter) &&
               parameter.addr == wanted.entry;
    return names_register(describe_in(caller, dwarf_attr(argument, DW_AT_location, &storage)),
                          &number) &&
           number == wanted.number;
}

static bool find_passed(const struct live_frame *frame, struct passed wanted, int *budget,
                        uint64_t *result)
{
    if (!was_called_directly(frame, budget))
        return false;
    Dwarf_Die call = frame->caller->site->call;
    die_each_child(argument, &call)
    {
        if (!is_argument(frame->caller, &argument, wanted))
            continue;
        Dwarf_Attribute storage;
        Dwarf_Attribute *value =
            die_either(&argument, DW_AT_call_value, DW_AT_GNU_call_site_value, &storage);
        return evaluate(frame->caller, describe_in(frame->caller, value), budget, result);
    }
    return false;
}

static bool find_entry_value(const struct live_frame *frame, Dwarf_Attribute *attribute,
                             const Dwarf_Op *op, int *budget, uint64_t *result)
{
    Dwarf_Attribute inner;
    struct passed wanted = {0};
    return dwarf_getlocation_attr(attribute, op, &inner) == 0 &&
           names_register(describe_in(frame, &inner), &wanted.number) &&
           find_passed(frame, wanted, budget, result);
}

/* Turns an operation that needs more than registers and memory into a constant. */
static bool resolve(const struct live_frame *frame, Dwarf_Attribute *attribute, const Dwarf_Op *op,
                    int *budget, Dwarf_Op *resolved)
{
    Dwarf_Attribute inner;
    Dwarf_Die parameter;
    *resolved = (Dwarf_Op){.atom = DW_OP_const8u, .offset = op->offset};
    switch (op->atom) {
    case DW_OP_fbreg:
        if (!evaluate(frame, frame->site->frame_base, budget, &resolved->number))
            return false;
        resolved->number += op->number;
        return true;
    case DW_OP_entry_value:
    case DW_OP_GNU_entry_value:
        return find_entry_value(frame, attribute, op, budget, &resolved->number);
    case DW_OP_GNU_parameter_ref:
        return dwarf_getlocation_die(attribute, op, &parameter) == 0 &&
               find_passed(frame, (struct passed){.entry = parameter.addr}, budget,
                           &resolved->number);
    case DW_OP_addrx:
    case DW_OP_GNU_addr_index:
        resolved->atom = DW_OP_addr;
        return dwarf_getlocation_attr(attribute, op, &inner) == 0 &&
               dwarf_formaddr(&inner, &resolved->number) == 0;
    default:
        *resolved = *op;
        return true;
    }
}

/* A register location evaluates to the register's contents. */
static bool evaluate(const struct live_frame *frame, struct description description, int *budget,
                     uint64_t *result)
{
    if (--*budget < 0 || description.count == 0 || description.count > MOST_OPERATIONS)
        return false;
    Dwarf_Op ops[MOST_OPERATIONS];
    for (size_t i = 0; i < description.count; i++)
        if (!resolve(frame, &description.attribute, &description.ops[i], budget, &ops[i]))
            return false;
    unsigned number;
    if (names_register(description, &number))
        ops[0] = (Dwarf_Op){.atom = DW_OP_bregx, .number = number};
    struct registers registers = trusted_registers(frame, description.is_fixed);
    struct expression_frame context = {&registers, frame->memory->snapshot, frame->region->bias,
                                       cfa_of(frame)};
    return expression_evaluate(ops, description.count, &context, result) == EXPRESSION_OK;
}
/* NOLINTEND(misc-no-recursion) */

static bool read_implicit(struct description piece, unsigned char *bytes, size_t size)
{
    Dwarf_Block block;
    if (dwarf_getlocation_implicit_value(&piece.attribute, piece.ops, &block) != 0 ||
        block.length < size)
        return false;
    memcpy(bytes, block.data, size);
    return true;
}

static bool read_piece(const struct live_frame *frame, const struct site_function *function,
                       struct description piece, unsigned char *bytes, size_t size)
{
    if (piece.count == 1 && piece.ops->atom == DW_OP_implicit_value)
        return read_implicit(piece, bytes, size);
    int budget = MOST_EVALUATIONS;
    uint64_t result;
    unsigned number;
    if (!evaluate(frame, piece, &budget, &result))
        return false;
    if (names_register(piece, &number) || piece.ops[piece.count - 1].atom == DW_OP_stack_value) {
        if (size > sizeof result)
            return false;
        memcpy(bytes, &result, size);
        return true;
    }
    /* A prologue may call a profiler's hook, but an inlined call's does not. */
    bool is_inlined = function != &arrlast(frame->site->functions);
    bool is_unwritten =
        piece.is_fixed && function->is_in_prologue && (frame->state.interrupted || !is_inlined);
    bool is_abandoned = result + RED_ZONE_SIZE < frame->state.registers.values[REGISTER_SP];
    return !is_unwritten && !is_abandoned &&
           snapshot_read(frame->memory->snapshot, result, bytes, size);
}

bool locate_value(const struct live_frame *frame, const struct site_function *function,
                  const struct parameter *parameter, union value *value)
{
    *value = parameter->constant;
    if (parameter->is_constant)
        return true;
    struct description whole = parameter->location, piece = whole;
    size_t size = parameter->type.size, filled = 0;
    for (size_t i = 0; i < whole.count; i++) {
        Dwarf_Op *op = &whole.ops[i];
        if (op->atom != DW_OP_piece)
            continue;
        piece.count = (size_t)(op - piece.ops);
        if (op->number > size - filled ||
            !read_piece(frame, function, piece, value->bytes + filled, op->number))
            return false;
        filled += op->number;
        piece.ops = op + 1;
    }
    return filled ? filled == size : read_piece(frame, function, whole, value->bytes, size);
}

bool locate_entry_value(const struct live_frame *frame, const struct parameter *parameter,
                        union value *value)
{
    int budget = MOST_EVALUATIONS;
    struct passed wanted = {0};
    uint64_t result;
    if (parameter->type.size > sizeof result ||
        !names_register(parameter->entry_location, &wanted.number) ||
        !find_passed(frame, wanted, &budget, &result))
        return false;
    *value = (union value){0};
    memcpy(value->bytes, &result, parameter->type.size);
    return true;
}
