#include "report/slow/main_path.h"

#include "base/array.h"

static double *weights_by_name(const struct profile *profile)
{
    return memory_allocate(interner_count(&profile->strings), sizeof(double));
}

struct main_path main_path_find(struct own_stacks *stacks, const struct weighted_stack *parts,
                                double least_share)
{
    SCOPED(pointer_free) double *weights = weights_by_name(stacks->profile);
    double total = 0, heaviest = 0, in_call = 0;
    array_each(part, parts) {
        struct own_stack stack = own_stacks_get(stacks, part->stack);
        for (size_t i = 0; i < stack.depth; i++)
            weights[stack.names[i]] += part->weight;
        total += part->weight;
    }
    struct main_path path = {0};
    size_t most_shared = 0;
    array_each(part, parts) {
        struct own_stack stack = own_stacks_get(stacks, part->stack);
        size_t shared = 0, depth = 0;
        for (size_t i = 0; i < stack.depth; i++)
            if (weights[stack.names[i]] >= least_share * total)
                shared++, depth = i + 1;
        if (shared > most_shared || (shared && shared == most_shared && part->weight > heaviest)) {
            most_shared = shared;
            heaviest = part->weight;
            stack.call = depth == stack.depth ? stack.call : 0;
            stack.depth = depth;
            path = (struct main_path){stack, weights[stack.names[depth - 1]] / total, part->stack};
        }
    }
    array_each(part, parts) {
        struct own_stack stack = own_stacks_get(stacks, part->stack);
        if (stack.call == path.stack.call &&
            own_stack_innermost(stack) == own_stack_innermost(path.stack))
            in_call += part->weight;
    }
    if (in_call < least_share * total)
        path.stack.call = 0;
    return path;
}

char *main_path_text(const struct profile *profile, struct main_path path)
{
    return own_stacks_text(profile, path.stack, path.stack.depth > 2 ? path.stack.depth - 2 : 0);
}

/* Outermost first. The caller frees the array. */
static string_id *kernel_names(const struct profile *profile, uint32_t id)
{
    string_id *names = NULL;
    struct profile_stack stack = profile_stack(profile, id);
    size_t depth = 0;
    while (depth < stack.depth && depth < OWN_STACK_DEPTH &&
           profile->mappings[profile->locations[stack.locations[depth]].mapping].kind ==
               CODE_KERNEL)
        depth++;
    while (depth-- > 0) {
        struct profile_lines lines = profile_lines(profile, stack.locations[depth]);
        string_id name = lines.count ? profile->functions[lines.lines[0].function].name : 0;
        if (name &&
            !own_stack_has((struct own_stack){.names = names, .depth = arrlenu(names)}, name))
            arrput(names, name);
    }
    return names;
}

string_id main_path_in_kernel(const struct profile *profile, const struct weighted_stack *parts,
                              double least_share)
{
    SCOPED(pointer_free) double *weights = weights_by_name(profile);
    double total = 0;
    array_each(part, parts) {
        SCOPED(array_free) string_id *names = kernel_names(profile, part->stack);
        array_each(name, names)
            weights[*name] += part->weight;
        total += names ? part->weight : 0;
    }
    string_id deepest = 0;
    size_t most_depth = 0;
    array_each(part, parts) {
        SCOPED(array_free) string_id *names = kernel_names(profile, part->stack);
        for (size_t i = most_depth; i < arrlenu(names); i++)
            if (weights[names[i]] >= least_share * total)
                deepest = names[i], most_depth = i + 1;
    }
    return deepest;
}
