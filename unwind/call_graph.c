#include "unwind/call_graph.h"

#include <sys/param.h>

#include "symbolize/code_reader.h"
#include "symbolize/code_shape.h"

enum { LARGEST_FUNCTION = 16 << 10, MOST_FUNCTIONS = 8 };

/* A function, and those that it goes on to by jumps. */
struct functions {
    struct function_range all[MOST_FUNCTIONS];
    size_t count, import_count;
    struct exits exits;
};

/* Without CFI, as in musl, a function ends where no branch leads further. */
static struct function_range find_extent(struct cfi *cfi, struct code_reader *code, uint64_t start)
{
    struct function_range extent;
    if (cfi_find_function(cfi, (struct file_address){start}, &extent))
        return extent;
    uint64_t pc = start, furthest = start;
    for (bool goes_on = true; goes_on && pc - start < LARGEST_FUNCTION;) {
        struct instruction next = code_reader_next(code, &pc);
        if (next.kind == INSTRUCTION_BRANCH)
            furthest = MAX(furthest, pc + (uint64_t)next.operand);
        goes_on = next.length && (instruction_falls_through(next) || furthest >= pc);
    }
    return (struct function_range){{start}, {pc}};
}

static bool holds(const struct functions *functions, uint64_t address)
{
    for (size_t i = 0; i < functions->count; i++)
        if (address >= functions->all[i].start.value && address < functions->all[i].end.value)
            return true;
    return false;
}

static void add(struct functions *reached, struct cfi *cfi, struct code_reader *code,
                uint64_t start)
{
    uint32_t import = linkage_import_at(cfi_linkage(cfi), (struct file_address){start});
    if (import) {
        bool has_room = reached->import_count < MOST_IMPORTS;
        if (has_room)
            reached->exits.imports[reached->import_count++] = import;
        reached->exits.has_others |= !has_room;
        return;
    }
    struct function_range extent = find_extent(cfi, code, start);
    if (reached->count < MOST_FUNCTIONS && extent.end.value - extent.start.value < LARGEST_FUNCTION)
        reached->all[reached->count++] = extent;
    else
        reached->exits.has_others = true;
}

bool call_graph_may_be_tail_call(struct cfi *cfi, struct file_address jump)
{
    SCOPED(unwind_rule_clear) struct unwind_rule rule = cfi_find(cfi, jump);
    return rule.kind != RULE_COMPACT ||
           (rule.cfa_register == REGISTER_SP && rule.cfa_offset == CALL_PUSH_SIZE);
}

/* Also gives the call of that `number`, if `call` is not NULL. */
static struct functions reach_from(struct cfi *cfi, struct code_place function, unsigned number,
                                   struct direct_call *call)
{
    struct code_reader code = {.module = function.module};
    struct functions reached = {0};
    unsigned calls = 0;
    add(&reached, cfi, &code, function.address.value);
    for (size_t i = 0; i < reached.count; i++) {
        struct instruction next = {.length = 1};
        for (uint64_t pc = reached.all[i].start.value;
             next.length && pc < reached.all[i].end.value;) {
            /* Some compilers' CFI leaves out epilogues. */
            bool has_popped = next.kind == INSTRUCTION_MOVE_SP && next.operand > 0;
            struct file_address address = {pc};
            next = code_reader_next(&code, &pc);
            reached.exits.has_others |=
                !next.length || (next.kind == INSTRUCTION_INDIRECT_JUMP &&
                                 (has_popped || call_graph_may_be_tail_call(cfi, address)));
            uint64_t target = pc + (uint64_t)next.operand;
            if (instruction_jumps(next) && !holds(&reached, target))
                add(&reached, cfi, &code, target);
            if (call && next.kind == INSTRUCTION_CALL && calls++ == number)
                *call = (struct direct_call){{pc}, {target}};
        }
    }
    return reached;
}

struct direct_call call_graph_call_at(struct code_place caller)
{
    struct file_address next = {caller.address.value + 1};
    struct preceding_calls calls;
    if (!code_shape_preceding_calls(caller.module, next, &calls) || !calls.direct)
        return (struct direct_call){0};
    return (struct direct_call){next, {next.value + (uint64_t)calls.distance}};
}

struct direct_call call_graph_call_from(struct cfi *cfi, struct code_place function,
                                        unsigned number)
{
    struct direct_call call = {0};
    reach_from(cfi, function, number, &call);
    return call;
}

struct exits call_graph_exits(struct cfi *cfi, struct code_place function)
{
    return reach_from(cfi, function, 0, NULL).exits;
}

bool call_graph_holds(struct cfi *cfi, struct code_place function, struct file_address address)
{
    struct functions reached = reach_from(cfi, function, 0, NULL);
    return holds(&reached, address.value);
}
