#include "unwind/expression.h"

#include <dwarf.h>

enum { STACK_LIMIT = 64, STEP_LIMIT = 1024, BRANCH_SIZE = 3 };

/* The first failure is kept, so that operations need not check each push and pop. */
struct machine {
    const struct expression_frame *frame;
    const Dwarf_Op *ops;
    size_t count, next;
    uint64_t stack[STACK_LIMIT];
    size_t depth;
    enum expression_status status;
    uint64_t missing_address;
};

static uint64_t fail(struct machine *machine, enum expression_status status)
{
    if (machine->status == EXPRESSION_OK)
        machine->status = status;
    return 0;
}

static void push(struct machine *machine, uint64_t value)
{
    if (machine->depth < STACK_LIMIT)
        machine->stack[machine->depth++] = value;
    else
        fail(machine, EXPRESSION_INVALID);
}

static uint64_t pop(struct machine *machine)
{
    return machine->depth ? machine->stack[--machine->depth] : fail(machine, EXPRESSION_INVALID);
}

static uint64_t peek(struct machine *machine, uint64_t below_top)
{
    if (below_top >= machine->depth)
        return fail(machine, EXPRESSION_INVALID);
    return machine->stack[machine->depth - 1 - below_top];
}

/* Moves the top entry under the `others` below it. */
static void move_top_down(struct machine *machine, size_t others)
{
    if (others >= machine->depth) {
        fail(machine, EXPRESSION_INVALID);
        return;
    }
    uint64_t *lowest = &machine->stack[machine->depth - 1 - others], top = lowest[others];
    memmove(lowest + 1, lowest, others * sizeof *lowest);
    *lowest = top;
}

static uint64_t read_register(struct machine *machine, uint64_t number)
{
    const struct registers *registers = machine->frame->registers;
    if (number >= REGISTER_COUNT || !registers_has(registers, (unsigned)number))
        return fail(machine, EXPRESSION_UNKNOWN_REGISTER);
    return registers->values[number];
}

static uint64_t read_memory(struct machine *machine, uint64_t address, uint64_t size)
{
    uint64_t value = 0;
    if (size == 0 || size > sizeof value)
        return fail(machine, EXPRESSION_INVALID);
    if (snapshot_read(machine->frame->memory, address, &value, size))
        return value;
    machine->missing_address = address;
    return fail(machine, EXPRESSION_UNREADABLE);
}

/* Branches count in bytes. libdw doesn't give the last operation's size, so any place after its
 * start is the end. */
static void branch(struct machine *machine, const Dwarf_Op *op)
{
    uint64_t target = op->offset + BRANCH_SIZE + (uint64_t)(int16_t)op->number;
    for (machine->next = 0; machine->next < machine->count; machine->next++)
        if (machine->ops[machine->next].offset == target)
            return;
    if ((int64_t)target < (int64_t)machine->ops[machine->count - 1].offset)
        fail(machine, EXPRESSION_INVALID);
}

static uint64_t divide(struct machine *machine, uint64_t left, uint64_t right)
{
    if (right == 0)
        return fail(machine, EXPRESSION_INVALID);
    return (int64_t)right == -1 ? -left : (uint64_t)((int64_t)left / (int64_t)right);
}

static uint64_t combine(struct machine *machine, unsigned atom)
{
    uint64_t right = pop(machine), left = pop(machine);
    switch (atom) {
    case DW_OP_and:
        return left & right;
    case DW_OP_or:
        return left | right;
    case DW_OP_xor:
        return left ^ right;
    case DW_OP_plus:
        return left + right;
    case DW_OP_minus:
        return left - right;
    case DW_OP_mul:
        return left * right;
    case DW_OP_div:
        return divide(machine, left, right);
    case DW_OP_mod:
        return right ? left % right : fail(machine, EXPRESSION_INVALID);
    case DW_OP_shl:
        return right < 64 ? left << right : 0;
    case DW_OP_shr:
        return right < 64 ? left >> right : 0;
    case DW_OP_shra:
        return (uint64_t)((int64_t)left >> (right < 64 ? right : 63));
    case DW_OP_eq:
        return left == right;
    case DW_OP_ne:
        return left != right;
    case DW_OP_lt:
        return (int64_t)left < (int64_t)right;
    case DW_OP_le:
        return (int64_t)left <= (int64_t)right;
    case DW_OP_gt:
        return (int64_t)left > (int64_t)right;
    case DW_OP_ge:
        return (int64_t)left >= (int64_t)right;
    default:
        return fail(machine, EXPRESSION_INVALID);
    }
}

/* The value that an operation pushes, once it has popped its operands. */
static uint64_t compute(struct machine *machine, const Dwarf_Op *op)
{
    switch (op->atom) {
    case DW_OP_lit0 ... DW_OP_lit31:
        return op->atom - DW_OP_lit0;
    case DW_OP_const1u ... DW_OP_consts:
        return op->number;
    case DW_OP_addr:
        return address_in_process((struct file_address){op->number}, machine->frame->bias);
    case DW_OP_breg0 ... DW_OP_breg31:
        return read_register(machine, op->atom - DW_OP_breg0) + op->number;
    case DW_OP_bregx:
        return read_register(machine, op->number) + op->number2;
    case DW_OP_call_frame_cfa:
        return machine->frame->cfa ? *machine->frame->cfa : fail(machine, EXPRESSION_INVALID);
    case DW_OP_dup:
        return peek(machine, 0);
    case DW_OP_over:
        return peek(machine, 1);
    case DW_OP_pick:
        return peek(machine, op->number);
    case DW_OP_deref:
        return read_memory(machine, pop(machine), WORD_SIZE);
    case DW_OP_deref_size:
        return read_memory(machine, pop(machine), op->number);
    case DW_OP_plus_uconst:
        return pop(machine) + op->number;
    case DW_OP_neg:
        return -pop(machine);
    case DW_OP_not:
        return ~pop(machine);
    case DW_OP_abs: {
        uint64_t value = pop(machine);
        return (int64_t)value < 0 ? -value : value;
    }
    default:
        return combine(machine, op->atom);
    }
}

static void execute(struct machine *machine, const Dwarf_Op *op)
{
    switch (op->atom) {
    case DW_OP_nop:
        break;
    case DW_OP_stack_value:
        machine->next = machine->count;
        break;
    case DW_OP_drop:
        pop(machine);
        break;
    case DW_OP_swap:
        move_top_down(machine, 1);
        break;
    case DW_OP_rot:
        move_top_down(machine, 2);
        break;
    case DW_OP_skip:
        branch(machine, op);
        break;
    case DW_OP_bra:
        if (pop(machine))
            branch(machine, op);
        break;
    default:
        push(machine, compute(machine, op));
    }
}

enum expression_status expression_evaluate(const Dwarf_Op *ops, size_t count,
                                           const struct expression_frame *frame, uint64_t *result)
{
    if (count > STEP_LIMIT)
        return EXPRESSION_INVALID;
    struct machine machine = {.frame = frame, .ops = ops, .count = count};
    for (size_t steps = 0; machine.next < count && machine.status == EXPRESSION_OK; steps++) {
        if (steps == STEP_LIMIT)
            return EXPRESSION_INVALID;
        execute(&machine, &ops[machine.next++]);
    }
    *result = machine.status == EXPRESSION_UNREADABLE ? machine.missing_address : pop(&machine);
    return machine.status;
}
