#include "unwind/call_link.h"

#include <libelf.h>

#include "arch/instruction.h"
#include "base/array.h"
#include "base/id_index.h"
#include "symbolize/elf/function_ranges.h"

enum {
    FACT_SLOTS = 4096,
    FUNCTION_SIZE_LIMIT = 256 * 1024,
    TAIL_CALL_LIMIT = 16, /* functions searched for one link */
};

struct module_functions {
    struct module *module;
    struct function_ranges *ranges;
};

struct size_fact {
    struct code_place place;
    struct frame_size size;
};

struct link_fact {
    struct code_place caller, callee;
    enum call_link link;
};

struct code_facts {
    struct rule_source rules;
    struct module_functions *modules; /* array */
    struct size_fact sizes[FACT_SLOTS];
    struct link_fact links[FACT_SLOTS];
};

struct code_facts *code_facts_create(struct rule_source rules)
{
    struct code_facts *facts = NEW(struct code_facts);
    facts->rules = rules;
    return facts;
}

void code_facts_destroy(struct code_facts *facts)
{
    array_each(functions, facts->modules) {
        function_ranges_destroy(functions->ranges);
        module_release(functions->module);
    }
    arrfree(facts->modules);
    free(facts);
}

static struct function_ranges *open_ranges(struct code_facts *facts, struct module *module)
{
    array_each(functions, facts->modules)
        if (functions->module == module)
            return functions->ranges;
    Elf *elf = module_open_elf(module);
    struct module_functions opened = {module_retain(module), function_ranges_create(elf)};
    elf_end(elf);
    arrput(facts->modules, opened);
    return opened.ranges;
}

static bool find_function(struct code_facts *facts, struct code_place place,
                          struct function_range *range)
{
    return function_ranges_find(open_ranges(facts, place.module), place.address, range);
}

/* NULL, with a size of 0, if the function is too large or not all in the file. */
static unsigned char *read_function(const struct module *module, struct function_range range,
                                    size_t *size)
{
    uint64_t wanted = range.end.value - range.start.value;
    *size = 0;
    if (wanted > FUNCTION_SIZE_LIMIT)
        return NULL;
    SCOPED(pointer_free) unsigned char *code = memory_allocate(wanted, 1);
    if (!module_read_all(module, range.start, code, wanted))
        return NULL;
    *size = wanted;
    return TAKE(code);
}

static uint64_t hash_place(struct code_place place)
{
    return hash_pair((uintptr_t)place.module, place.address.value);
}

static bool same_place(struct code_place one, struct code_place other)
{
    return one.module == other.module && one.address.value == other.address.value;
}

static bool range_holds(struct function_range range, uint64_t address)
{
    return address >= range.start.value && address < range.end.value;
}

bool code_facts_frame_size(struct code_facts *facts, struct code_place place,
                           struct frame_size *size)
{
    struct size_fact *fact = &facts->sizes[hash_place(place) % FACT_SLOTS];
    if (!same_place(fact->place, place)) {
        struct function_range range;
        if (!find_function(facts, place, &range))
            return false;
        size_t length;
        SCOPED(pointer_free) unsigned char *code = read_function(place.module, range, &length);
        *fact = (struct size_fact){
            place, frame_size_at(code, length, place.address.value - range.start.value)};
    }
    *size = fact->size;
    return true;
}

/* A search from a call's target, through jumps between functions, for the callee. */
struct search {
    struct code_facts *facts;
    struct module *module;
    struct function_range callee; /* empty if it is in another module */
    struct function_range functions[TAIL_CALL_LIMIT];
    size_t function_count;
    enum call_link link;
};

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
    struct code_place place = {search->module, {target}};
    if (search->function_count < TAIL_CALL_LIMIT &&
        find_function(search->facts, place, &search->functions[search->function_count]))
        search->function_count++;
    else
        strengthen(search, LINK_POSSIBLE);
}

/* A jump through a pointer with a frame still on the stack is a `switch`, not a tail call. */
static bool may_be_tail_call(const struct search *search, uint64_t address)
{
    struct rule_source rules = search->facts->rules;
    const struct unwind_rule *rule =
        rules.find(rules.context, search->module, (struct file_address){address});
    return rule->kind != RULE_COMPACT ||
           (rule->cfa_register == REGISTER_SP && rule->cfa_offset == WORD_SIZE);
}

/* Direct jumps count whatever the frame: those that are no tail calls lead to a .cold part. */
static void follow_jumps(struct search *search, struct function_range function)
{
    size_t size, offset = 0;
    SCOPED(pointer_free) unsigned char *code = read_function(search->module, function, &size);
    while (offset < size) {
        struct instruction instruction = instruction_decode(code + offset, size - offset);
        if (instruction.length == 0)
            break;
        uint64_t address = function.start.value + offset;
        if (instruction.kind == INSTRUCTION_JUMP || instruction.kind == INSTRUCTION_BRANCH)
            follow(search, address + instruction.length + (uint64_t)instruction.operand);
        else if (instruction.kind == INSTRUCTION_INDIRECT_JUMP && search->link == LINK_IMPOSSIBLE &&
                 may_be_tail_call(search, address))
            strengthen(search, LINK_POSSIBLE);
        offset += instruction.length;
    }
    if (!code || offset < size)
        strengthen(search, LINK_POSSIBLE);
}

static enum call_link link_from_target(struct code_facts *facts, struct code_place target,
                                       struct code_place callee)
{
    struct search search = {.facts = facts, .module = target.module};
    if (callee.module == target.module && !find_function(facts, callee, &search.callee))
        return LINK_POSSIBLE;
    follow(&search, target.address.value);
    for (size_t i = 0; i < search.function_count && search.link != LINK_DIRECT; i++)
        follow_jumps(&search, search.functions[i]);
    return search.link;
}

/* A walk moves such a frame on by a byte, to give it the right name. */
static bool starts_coroutine(const struct code_facts *facts, struct code_place place)
{
    for (uint64_t back = 0; back < 2; back++) {
        struct file_address address = {place.address.value - back};
        if (facts->rules.find(facts->rules.context, place.module, address)->kind ==
            RULE_BEFORE_ROOT)
            return true;
    }
    return false;
}

static enum call_link find_link(struct code_facts *facts, struct code_place caller,
                                struct code_place callee)
{
    if (starts_coroutine(facts, caller))
        return LINK_POSSIBLE;
    uint64_t return_address = caller.address.value + 1;
    unsigned char bytes[LONGEST_CALL];
    if (!module_read_all(caller.module, (struct file_address){return_address - sizeof bytes}, bytes,
                         sizeof bytes))
        return LINK_POSSIBLE;
    struct preceding_calls calls = instruction_preceding_calls(bytes, sizeof bytes);

    struct code_place target = {caller.module, {return_address + (uint64_t)calls.distance}};
    struct module_code code = module_code(caller.module);
    if (calls.direct &&
        range_holds((struct function_range){code.start, code.end}, target.address.value))
        return link_from_target(facts, target, callee);
    bool possible = calls.indirect || unwind_rule_is_signal_frame(facts->rules.find(
                                          facts->rules.context, caller.module, caller.address));
    return possible ? LINK_POSSIBLE : LINK_IMPOSSIBLE;
}

enum call_link code_facts_link(struct code_facts *facts, struct code_place caller,
                               struct code_place callee)
{
    struct link_fact *fact =
        &facts->links[hash_pair(hash_place(caller), hash_place(callee)) % FACT_SLOTS];
    if (!same_place(fact->caller, caller) || !same_place(fact->callee, callee)) {
        /* Both modules are retained, so that no later one takes the place of a key. */
        open_ranges(facts, caller.module);
        open_ranges(facts, callee.module);
        *fact = (struct link_fact){caller, callee, find_link(facts, caller, callee)};
    }
    return fact->link;
}

bool code_facts_same_function(struct code_facts *facts, struct code_place one,
                              struct code_place other)
{
    struct function_range range;
    return one.module == other.module && find_function(facts, one, &range) &&
           range_holds(range, other.address.value);
}
