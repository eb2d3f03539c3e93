#include "unwind/frame_size.h"

#include "arch/instruction.h"
#include "base/array.h"
#include "base/scope.h"

enum { VISITS_PER_BYTE = 4 };

enum reach { UNREACHED, WITHOUT_FRAME, WITH_FRAME };

struct state {
    enum reach reach;
    struct frame_size size;
};

struct flow {
    const unsigned char *code;
    size_t size;
    struct state *states; /* before the instruction at each offset */
    size_t *pending;      /* array of offsets whose state has changed */
    struct state at_indirect_jumps;
    size_t visits_left;
};

static const struct frame_size unknown_size = {0, FRAME_SIZE_UNBOUNDED};

/* A frame outranks none, which may only have fallen out of a call that never returns. Sizes that
 * differ lose their upper bound at once, so that loops settle. Gives whether `into` changed. */
static bool merge(struct state *into, struct state state)
{
    if (state.reach > into->reach) {
        *into = state;
        return true;
    }
    struct frame_size old = into->size;
    if (state.reach != WITH_FRAME || (state.size.least >= old.least && state.size.most <= old.most))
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
        return (struct state){.reach = WITH_FRAME};
    case INSTRUCTION_LEAVE_FRAME:
        return (struct state){.reach = WITHOUT_FRAME};
    case INSTRUCTION_MOVE_SP:
        return (struct state){state.reach, grow(state.size, -operand, -operand)};
    case INSTRUCTION_SP_FROM_FP:
        return (struct state){state.reach, grow((struct frame_size){0}, -operand, -operand)};
    case INSTRUCTION_ALIGN_SP:
        return (struct state){state.reach, grow(state.size, 0, operand)};
    case INSTRUCTION_COMPUTE_SP:
        return (struct state){state.reach, {state.size.least, FRAME_SIZE_UNBOUNDED}};
    default:
        return state;
    }
}

static struct instruction decode_at(const struct flow *flow, size_t offset)
{
    return instruction_decode(flow->code + offset, flow->size - offset);
}

static bool settle(struct flow *flow)
{
    while (arrlenu(flow->pending)) {
        size_t offset = arrpop(flow->pending);
        struct instruction instruction = decode_at(flow, offset);
        if (instruction.length == 0 || flow->visits_left-- == 0)
            return false;
        struct state state = apply(flow->states[offset], instruction);
        size_t next = offset + instruction.length;
        enum instruction_kind kind = instruction.kind;
        if (kind == INSTRUCTION_JUMP || kind == INSTRUCTION_BRANCH)
            arrive(flow, next + (size_t)instruction.operand, state);
        if (kind == INSTRUCTION_INDIRECT_JUMP)
            merge(&flow->at_indirect_jumps, state);
        else if (kind != INSTRUCTION_JUMP && kind != INSTRUCTION_STOP)
            arrive(flow, next, state);
    }
    return true;
}

/* Code that no direct path reaches is taken for the cases of a jump table, if there is one. */
static bool settle_jump_tables(struct flow *flow)
{
    if (flow->at_indirect_jumps.reach != WITH_FRAME)
        return true;
    for (size_t offset = 0; offset < flow->size; offset += decode_at(flow, offset).length) {
        if (flow->states[offset].reach == UNREACHED)
            arrive(flow, offset, flow->at_indirect_jumps);
        if (!settle(flow))
            return false;
    }
    return true;
}

static struct frame_size size_at(const struct flow *flow, size_t offset)
{
    size_t start = offset;
    while (flow->states[start].reach == UNREACHED)
        start--;
    bool covers = offset - start < decode_at(flow, start).length;
    struct state state = flow->states[start];
    return covers && state.reach == WITH_FRAME ? state.size : unknown_size;
}

struct frame_size frame_size_at(const unsigned char *code, size_t size, size_t offset)
{
    if (offset >= size)
        return unknown_size;
    SCOPED(pointer_free) struct state *states = memory_allocate(size, sizeof *states);
    struct flow flow = {code, size, states, .visits_left = size * VISITS_PER_BYTE};
    arrive(&flow, 0, (struct state){.reach = WITHOUT_FRAME});
    bool settled = settle(&flow) && settle_jump_tables(&flow);
    arrfree(flow.pending);
    return settled ? size_at(&flow, offset) : unknown_size;
}
