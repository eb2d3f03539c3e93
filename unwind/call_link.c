#include "unwind/call_link.h"

#include "symbolize/code_reader.h"
#include "symbolize/code_shape.h"
#include "unwind/call_graph.h"
#include "unwind/frame_size.h"

enum { TAIL_CALL_LIMIT = 16 }; /* functions in one search */

/* A search from a call's target, through jumps between functions, for the callee. */
struct search {
    struct cfi *cfi;
    struct code_reader code;
    struct function_range callee; /* empty if it is in another module */
    struct function_range functions[TAIL_CALL_LIMIT];
    size_t function_count;
    enum call_link link;
};

static bool range_holds(struct function_range range, uint64_t address)
{
    return address >= range.start.value && address < range.end.value;
}

static void strengthen(struct search *search, enum call_link link)
{
    if (link > search->link)
        search->link = link;
}

static void follow(struct search *search, uint64_t target)
{
    if (range_holds(search->callee, target)) {
        strengthen(search, LINK_DIRECT);
        return;
    }
    for (size_t i = 0; i < search->function_count; i++)
        if (range_holds(search->functions[i], target))
            return;
    if (search->function_count < TAIL_CALL_LIMIT &&
        cfi_find_function(search->cfi, (struct file_address){target},
                          &search->functions[search->function_count]))
        search->function_count++;
    else
        strengthen(search, LINK_POSSIBLE);
}

/* Direct jumps count whatever the frame: those that are no tail calls lead to a .cold part. False
 * if the function could not be read to its end. */
static bool follow_jumps(struct search *search, struct function_range function)
{
    if (function.end.value - function.start.value > FUNCTION_SIZE_LIMIT)
        return false;
    for (uint64_t pc = function.start.value; pc < function.end.value;) {
        struct instruction instruction = code_reader_next(&search->code, &pc);
        if (instruction.length == 0 || pc > function.end.value)
            return false;
        if (instruction_jumps(instruction))
            follow(search, pc + (uint64_t)instruction.operand);
        else if (instruction.kind == INSTRUCTION_INDIRECT_JUMP && search->link == LINK_IMPOSSIBLE &&
                 call_graph_may_be_tail_call(search->cfi,
                                             (struct file_address){pc - instruction.length}))
            strengthen(search, LINK_POSSIBLE);
    }
    return true;
}

enum call_link call_link_find(struct cfi *cfi, struct code_place caller, struct code_place callee)
{
    struct file_address return_address = {caller.address.value + 1};
    struct preceding_calls calls;
    if (!code_shape_preceding_calls(caller.module, return_address, &calls))
        return LINK_POSSIBLE;
    uint64_t target = return_address.value + (uint64_t)calls.distance;
    struct module_code code = module_code(caller.module);
    if (!calls.direct || !range_holds((struct function_range){code.start, code.end}, target))
        return calls.indirect ? LINK_POSSIBLE : LINK_IMPOSSIBLE;

    struct search search = {cfi, .code.module = caller.module};
    if (callee.module == caller.module && !cfi_find_function(cfi, callee.address, &search.callee))
        return LINK_POSSIBLE;
    follow(&search, target);
    for (size_t i = 0; i < search.function_count && search.link != LINK_DIRECT; i++)
        if (!follow_jumps(&search, search.functions[i]))
            strengthen(&search, LINK_POSSIBLE);
    return search.link;
}
