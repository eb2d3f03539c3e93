#include "unwind/missing_caller.h"

#include <sys/param.h>

#include "symbolize/code_reader.h"
#include "symbolize/code_shape.h"

enum { LARGEST_FUNCTION = 16 << 10, MOST_FUNCTIONS = 8, MOST_CALLS = 64 };

/* A function, and those that it goes on to by jumps. */
struct functions {
    struct function_range all[MOST_FUNCTIONS];
    size_t count;
};

/* Without CFI, as in musl, a function ends where no branch leads further. */
static struct function_range find_extent(struct cfi *cfi, struct code_reader *code, uint64_t start)
{
    struct function_range extent;
    if (cfi_find_function(cfi, (struct file_address){start}, &extent)) {
        extent.end.value = MIN(extent.end.value, extent.start.value + LARGEST_FUNCTION);
        return extent;
    }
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

static struct functions reach_from(struct cfi *cfi, struct code_reader *code, uint64_t start)
{
    struct functions reached = {{find_extent(cfi, code, start)}, 1};
    for (size_t i = 0; i < reached.count; i++) {
        struct instruction next = {.length = 1};
        for (uint64_t pc = reached.all[i].start.value;
             next.length && pc < reached.all[i].end.value;) {
            next = code_reader_next(code, &pc);
            uint64_t target = pc + (uint64_t)next.operand;
            if (next.kind == INSTRUCTION_JUMP && reached.count < MOST_FUNCTIONS &&
                !holds(&reached, target))
                reached.all[reached.count++] = find_extent(cfi, code, target);
        }
    }
    return reached;
}

struct file_address missing_caller_find(struct cfi *cfi, struct code_place caller,
                                        struct code_place leaf)
{
    struct file_address found = {0}, return_address = {caller.address.value + 1};
    struct preceding_calls calls;
    if (!code_shape_preceding_calls(caller.module, return_address, &calls) || !calls.direct)
        return found;
    struct code_reader code = {.module = caller.module};
    struct functions called =
        reach_from(cfi, &code, return_address.value + (uint64_t)calls.distance);
    for (size_t i = 0, tried = 0; i < called.count; i++) {
        struct instruction next = {.length = 1};
        for (uint64_t pc = called.all[i].start.value;
             next.length && pc < called.all[i].end.value;) {
            next = code_reader_next(&code, &pc);
            if (next.kind != INSTRUCTION_CALL)
                continue;
            struct functions callees = reach_from(cfi, &code, pc + (uint64_t)next.operand);
            bool leads_to_leaf = holds(&callees, leaf.address.value);
            if (++tried > MOST_CALLS || (leads_to_leaf && found.value))
                return (struct file_address){0};
            found.value = leads_to_leaf ? pc : found.value;
        }
    }
    return found;
}
