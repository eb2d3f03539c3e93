#include "unwind/link_register_search.h"

#include "unwind/frame_pointer_search.h"

/* gcc and Go save it at the bottom of a frame, and clang at the top. */
enum { SCAN_LIMIT = 2048, CANDIDATE_LIMIT = 8 };
enum { MOST_CALLS = 64, MOST_CALLERS = 4 };

/* A function that calls the leaf. */
struct caller {
    const struct code_region *region;
    struct code_place call; /* the last byte of one such call */
    bool has_other_calls;
};

struct search {
    const struct walker *walker; /* where it ended */
    struct code_cache *cache;
    const struct code_region *leaf_region;
    struct code_place leaf;
    struct caller callers[MOST_CALLERS]; /* for the present candidate */
    size_t caller_count;
};

/* Where a function that was called may be by now, with no frame in between. */
struct reach {
    struct code_place functions[1 + MOST_IMPORTS]; /* itself, then some in the leaf's module */
    size_t count;
    bool is_whole; /* else it may be elsewhere too */
};

static struct reach reach_of(const struct search *search, struct code_place function)
{
    struct module *module = search->leaf.module;
    struct exits exits = code_cache_exits(search->cache, function);
    struct reach reach = {{function}, 1, !exits.has_others};
    for (size_t i = 0; i < MOST_IMPORTS && exits.imports[i]; i++) {
        struct code_place found = {module,
                                   code_cache_export(search->cache, module, exits.imports[i])};
        if (!found.address.value) {
            reach.is_whole = false;
            continue;
        }
        struct exits further = code_cache_exits(search->cache, found);
        reach.is_whole &= !further.has_others && !further.imports[0];
        reach.functions[reach.count++] = found;
    }
    return reach;
}

static bool leads_to_leaf(const struct search *search, struct code_place function)
{
    struct reach reach = reach_of(search, function);
    for (size_t i = 0; i < reach.count; i++)
        if (code_cache_holds(search->cache, reach.functions[i], search->leaf))
            return true;
    return false;
}

static bool add_caller(struct search *search, struct caller caller)
{
    for (size_t i = 0; i < search->caller_count; i++)
        if (code_cache_same_function(search->cache, search->callers[i].call, caller.call))
            return search->callers[i].has_other_calls = true;
    if (search->caller_count == MOST_CALLERS)
        return false;
    search->callers[search->caller_count++] = caller;
    return true;
}

/* False if there is too much to be sure of having them all. */
static bool add_callers_from(struct search *search, const struct code_region *region,
                             struct code_place function)
{
    for (unsigned number = 0; number < MOST_CALLS; number++) {
        struct direct_call call = code_cache_call_from(search->cache, function, number);
        struct code_place place = {function.module, {call.return_address.value - 1}};
        if (!call.target.value)
            return true;
        if (leads_to_leaf(search, (struct code_place){function.module, call.target}) &&
            !add_caller(search, (struct caller){region, place, false}))
            return false;
    }
    return false;
}

/* Those that the call at `address` may have started. */
static bool find_callers(struct search *search, const struct code_region *region, uint64_t address)
{
    struct code_place function = code_region_place(region, address);
    function.address = code_cache_call_at(search->cache, function).target;
    search->caller_count = 0;
    struct reach reach = function.address.value ? reach_of(search, function) : (struct reach){0};
    for (size_t i = 0; reach.is_whole && i < reach.count; i++)
        if (!add_callers_from(search, i ? search->leaf_region : region, reach.functions[i]))
            return false;
    return reach.is_whole;
}

/* Walks on from `caller`. It fits if its own frame returns to the call at `address`, and the frames
 * above are joined by calls, which those that earlier calls left seldom are. */
static bool fits(const struct search *search, const struct caller *caller, uint64_t address,
                 struct walker *trial, enum walk_end *end)
{
    size_t depth = search->walker->depth;
    *trial = *search->walker;
    *end = walker_resume(trial, REGISTER_LINK,
                         address_in_process(caller->call.address, caller->region->bias) + 1);
    if (*end == WALK_UNKNOWN_REGISTER)
        *end = frame_pointer_search_resume(trial);
    if (trial->depth < depth + 2 || trial->frames[depth + 1].address != address ||
        !walker_frames_are_linked(trial, depth + 2, &(bool){false}))
        return false;
    if (caller->has_other_calls) {
        struct function_range function = code_cache_function(search->cache, caller->call);
        trial->frames[depth].address = address_in_process(function.start, caller->region->bias);
        trial->frames[depth].is_caller = false;
        trial->frames[depth].is_anywhere = true;
    }
    return *end == WALK_ROOT || *end == WALK_UNREADABLE;
}

/* Trials share their frames, so the one that fits is walked again unless it was the last. */
static bool only_one_fits(const struct search *search, uint64_t address, struct walker *trial,
                          enum walk_end *end)
{
    size_t fitting = 0, chosen = 0;
    for (size_t i = 0; i < search->caller_count; i++) {
        if (fits(search, &search->callers[i], address, trial, end)) {
            fitting++;
            chosen = i;
        }
    }
    return fitting == 1 && (chosen + 1 == search->caller_count ||
                            fits(search, &search->callers[chosen], address, trial, end));
}

enum walk_end link_register_search_resume(struct walker *walker)
{
    const struct walk_frame leaf = walker->frames[walker->depth - 1];
    const struct code_region *leaf_region = &walker->code.regions[leaf.region];
    struct search search = {walker, walker->rules.cache, leaf_region,
                            .leaf = code_region_place(leaf_region, leaf.address)};
    unsigned candidates = 0;
    uint64_t word;
    for (uint64_t at = leaf.sp; !leaf.is_caller && at - leaf.sp < SCAN_LIMIT &&
                                snapshot_read(walker->snapshot, at, &word, sizeof word);
         at += WORD_SIZE) {
        uint64_t address = plain_code_address(word) - 1;
        const struct code_region *region = code_map_find(walker->code, address);
        if (!region || !module_is_readable(region->module))
            continue;
        if (candidates++ == CANDIDATE_LIMIT)
            break;
        struct walker trial;
        enum walk_end end;
        if (!find_callers(&search, region, address) ||
            !only_one_fits(&search, address, &trial, &end))
            continue;
        if (end == WALK_ROOT)
            *walker = trial;
        walker->missing_address = trial.missing_address;
        return end;
    }
    return WALK_UNKNOWN_REGISTER;
}
