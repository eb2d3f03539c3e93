#include "unwind/frame_size.h"

#include "base/array.h"
#include "base/scope.h"

enum { VISITS_PER_BYTE = 4 };

enum frame_status { UNREACHED, WITHOUT_FRAME, WITH_FRAME };

struct state {
    enum frame_status status;
    struct frame_size size;
};

struct flow {
    struct code_reader *code;
    uint64_t start; /* of the function */
    size_t size;
    struct state *states; /* before the instruction at each offset */
    size_t *pending;      /* array of offsets whose state has changed */
    struct state at_indirect_jumps;
    size_t visits_left;
};

static const struct frame_size unknown_size = {0, FRAME_SIZE_UNBOUNDED};

/* A state with a frame replaces one without, which may come from running past a call that never
 * returns. Sizes that differ lose their upper bound at once, so that a loop is visited only a few
 * times. Gives whether `into` changed. */
static bool merge(struct state *into, struct state state)
{
    if (state.status > into->status) {
        *into = state;
        return true;
    }
    struct frame_size old = into->size;
    if (state.status != WITH_FRAME ||
        (state.size.least >= old.least && state.size.most <= old.most))
        return false;
    into->size.least = state.size.least < old.least ? state.size.least : old.least;
    into->size.most = FRAME_SIZE_UNBOUNDED;
    return true;
}

static void arrive(struct flow *flow, size_t offset, struct state state)
{
    if (offset < flow->size && merge(&flow->states[offset], state))
        arrput(flow->pending, offset);
}

static struct frame_size grow(struct frame_size size, int64_t at_least, int64_t at_most)
{
    int64_t least = size.least + at_least, most = size.most + at_most;
    if (least < 0 || least >= FRAME_SIZE_UNBOUNDED)
        return unknown_size;
    bool bounded = size.most != FRAME_SIZE_UNBOUNDED && most < FRAME_SIZE_UNBOUNDED;
    return (struct frame_size){(uint32_t)least, bounded ? (uint32_t)most : FRAME_SIZE_UNBOUNDED};
}

static struct state apply(struct state state, struct instruction instruction)
{
    int64_t operand = instruction.operand;
    switch (instruction.kind) {
    case INSTRUCTION_ENTER_FRAME:
        return (struct state){WITH_FRAME, grow((struct frame_size){0}, operand, operand)};
    case INSTRUCTION_LEAVE_FRAME:
        return (struct state){.status = WITHOUT_FRAME};
    case INSTRUCTION_MOVE_SP:
        return (struct state){state.status, grow(state.size, -operand, -operand)};
    case INSTRUCTION_SP_FROM_FP:
        return (struct state){state.status, grow((struct frame_size){0}, -operand, -operand)};
    case INSTRUCTION_ALIGN_SP:
        return (struct state){state.status, grow(state.size, 0, operand)};
    case INSTRUCTION_COMPUTE_SP:
        return (struct state){state.status, {state.size.least, FRAME_SIZE_UNBOUNDED}};
    default:
        return state;
    }
}

static struct instruction decode_at(const struct flow *flow, size_t offset)
{
    return code_reader_at(flow->code, flow->start + offset);
}

static bool propagate(struct flow *flow)
{
    while (arrlenu(flow->pending)) {
        size_t offset = arrpop(flow->pending);
        struct instruction instruction = decode_at(flow, offset);
        if (instruction.length == 0 || instruction.length > flow->size - offset ||
            flow->visits_left-- == 0)
            return false;
        struct state state = apply(flow->states[offset], instruction);
        size_t next = offset + instruction.length;
        if (instruction_jumps(instruction))
            arrive(flow, next + (size_t)instruction.operand, state);
        if (instruction_falls_through(instruction))
            arrive(flow, next, state);
        if (instruction.kind == INSTRUCTION_INDIRECT_JUMP)
            merge(&flow->at_indirect_jumps, state);
    }
    return true;
}

/* Code that no direct path reaches is taken for the cases of a jump table, if there is one. */
static bool propagate_jump_tables(struct flow *flow)
{
    if (flow->at_indirect_jumps.status != WITH_FRAME)
        return true;
    for (size_t offset = 0; offset < flow->size; offset += decode_at(flow, offset).length) {
        if (flow->states[offset].status == UNREACHED)
            arrive(flow, offset, flow->at_indirect_jumps);
        if (!propagate(flow))
            return false;
    }
    return true;
}

static struct frame_size size_at(const struct flow *flow, size_t offset)
{
    size_t start = offset;
    while (flow->states[start].status == UNREACHED)
        start--;
    bool covers = offset - start < decode_at(flow, start).length;
    struct state state = flow->states[start];
    return covers && state.status == WITH_FRAME ? state.size : unknown_size;
}

struct frame_size frame_size_at(struct code_reader *code, struct function_range function,
                                struct file_address address)
{
    size_t size = function.end.value - function.start.value;
    size_t offset = address.value - function.start.value;
    if (offset >= size || size > FUNCTION_SIZE_LIMIT)
        return unknown_size;
    SCOPED(pointer_free) struct state *states = memory_allocate(size, sizeof *states);
    struct flow flow = {code, function.start.value, size, states,
                        .visits_left = size * VISITS_PER_BYTE};
    arrive(&flow, 0, (struct state){.status = WITHOUT_FRAME});
    bool complete = propagate(&flow) && propagate_jump_tables(&flow);
    arrfree(flow.pending);
    return complete ? size_at(&flow, offset) : unknown_size;
}
