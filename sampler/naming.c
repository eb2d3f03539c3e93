#include "sampler/naming.h"

#include <inttypes.h>

#include "base/array.h"
#include "profile/futex_function.h"
#include "profile/language.h"
#include "sampler/naming_request.h"

static void name_kernel_code(struct naming_request *request, const struct stack_counts *counts)
{
    array_each(address, request->addresses) {
        string_id name = profile_add_string(
            request->profile, profile_string(counts->profile, (string_id)address->value));
        arrput(request->locations,
               profile_add_named_location(request->profile, request->mapping, name));
    }
}

/* They were named as they were read. `ids` has one for each of the request's addresses. */
static void copy_language_frames(struct naming_request *request, const struct stack_counts *counts,
                                 const uint32_t *ids)
{
    for (size_t i = 0; i < arrlenu(request->addresses); i++) {
        struct language_frame frame = stack_counts_language_frame(counts, ids[i]);
        struct named_frame named = {.name = frame.name,
                                    .system_name = frame.name,
                                    .file = frame.file,
                                    .line = frame.line,
                                    .start_line = frame.first_line};
        naming_request_answer(request, i, &named, 1);
    }
}

/* Gives each counted location its id in the profile. Module by module, so that only one's
 * tables are in memory at a time. */
static uint32_t *name_locations(struct profile *profile, const struct stack_counts *counts,
                                const struct debug_search *search, struct name_cache *cache)
{
    struct profile_location *locations = counts->profile->locations;
    size_t count = arrlenu(locations);
    uint32_t *ids = memory_allocate(count, sizeof *ids);
    SCOPED(pointer_free) uint32_t *order = naming_order_locations(counts->profile);

    for (size_t i = 0; i < count;) {
        size_t first = i;
        const struct stack_counts_source *source =
            &counts->sources[locations[order[first]].mapping];
        SCOPED(naming_request_clear)
        struct naming_request request = {
            .profile = profile,
            .mapping = naming_add_mapping(profile, source->module, source->kind)};
        uint64_t mark = locations[order[first]].address & STACK_COUNTS_ANYWHERE;
        request.wants_only_functions = mark;
        for (; i < count && locations[order[i]].mapping == locations[order[first]].mapping &&
               (locations[order[i]].address & STACK_COUNTS_ANYWHERE) == mark;
             i++)
            arrput(request.addresses, (struct file_address){locations[order[i]].address - mark});
        if (source->kind == CODE_KERNEL)
            name_kernel_code(&request, counts);
        else if (language_name(source->kind))
            copy_language_frames(&request, counts, order + first);
        else if (source->kind == CODE_JIT)
            perf_map_source_name(source->jit, request.addresses, search ? search->warner : NULL,
                                 naming_request_answer, &request);
        else
            name_cache_find(cache, source->module, search, request.addresses, i - first,
                            naming_request_answer, &request);
        array_each(location, request.locations)
            ids[order[first++]] = *location;
    }
    return ids;
}

/* An array, by the locks' numbers in the counts' blames. */
static string_id *name_locks(struct profile *profile, const struct stack_counts *counts,
                             const struct debug_search *search, struct name_cache *cache)
{
    OWNED(name_cache) *own_cache = cache ? NULL : name_cache_create(0);
    string_id *names = NULL;
    arrput(names, 0);
    array_each(lock, counts->locks) {
        const char *variable =
            lock->is_in_module
                ? name_cache_variable(cache ?: own_cache, counts->sources[lock->source].module,
                                      search, lock->in_file)
                : NULL;
        SCOPED(pointer_free) char *address = memory_format("%#" PRIx64, lock->address);
        arrput(names, profile_add_string(profile, lock->name ? profile_string(counts->profile, lock->name) : variable ?: address));
    }
    return names;
}

/* What has been named so far. */
struct naming {
    struct profile *profile;
    const struct stack_counts *counts;
    /* By their ids in the counts. A stack's is 0 until it is needed. */
    uint32_t *locations, *stacks;
    string_id *locks;  /* array */
    uint32_t *scratch; /* array */
};

static void naming_clear(struct naming *naming)
{
    free(naming->locations);
    free(naming->stacks);
    arrfree(naming->locks);
    arrfree(naming->scratch);
}

static uint32_t name_stack(struct naming *naming, uint32_t id)
{
    if (!naming->stacks[id]) {
        struct profile_stack stack = profile_stack(naming->counts->profile, id);
        array_clear(naming->scratch);
        for (size_t i = 0; i < stack.depth; i++)
            arrput(naming->scratch, naming->locations[stack.locations[i]]);
        naming->stacks[id] = profile_add_stack(naming->profile, naming->scratch, stack.depth);
    }
    return naming->stacks[id];
}

static string_id copy_string(struct naming *naming, string_id id)
{
    return profile_add_string(naming->profile, profile_string(naming->counts->profile, id));
}

static enum wait_kind name_wait(const struct naming *naming, enum wait_kind kind, uint32_t stack)
{
    return kind == WAIT_FUTEX ? futex_function_classify_stack(naming->profile, stack) : kind;
}

static uint32_t name_blame(struct naming *naming, uint32_t id)
{
    struct profile_blame blame = naming->counts->profile->blames[id];
    blame.lock = naming->locks[blame.lock];
    blame.stack = name_stack(naming, blame.stack);
    blame.thread = copy_string(naming, blame.thread);
    blame.wait = name_wait(naming, blame.wait, blame.stack);
    return profile_add_blame(naming->profile, blame);
}

static uint32_t name_sample(struct naming *naming, struct profile_sample sample)
{
    struct labels *labels = &sample.labels;
    sample.stack = name_stack(naming, sample.stack);
    labels->thread = copy_string(naming, labels->thread);
    labels->process = copy_string(naming, labels->process);
    labels->wait = name_wait(naming, labels->wait, sample.stack);
    /* Only the names tell some other futexes from locks. */
    labels->blame =
        labels->blame && wait_kind_is_lock(labels->wait) ? name_blame(naming, labels->blame) : 0;
    return profile_add_sample(naming->profile, sample);
}

struct profile *naming_name_counts(const struct stack_counts *counts,
                                   const struct debug_search *search, struct name_cache *cache)
{
    const struct profile *unnamed = counts->profile;
    struct profile *profile = profile_create();
    profile->period = unnamed->period;
    profile->start_time = unnamed->start_time;
    profile->duration = unnamed->duration;
    profile->event = unnamed->event;
    profile->has_queued = unnamed->has_queued;
    profile->kernel_lacked_queued = unnamed->kernel_lacked_queued;
    array_extend(profile->resources, unnamed->resources);

    SCOPED(naming_clear)
    struct naming naming = {
        .profile = profile,
        .counts = counts,
        .locations = name_locations(profile, counts, search, cache),
        .stacks = memory_allocate(interner_count(&unnamed->stacks), sizeof(uint32_t)),
        .locks = name_locks(profile, counts, search, cache),
    };
    if (cache)
        name_cache_sweep(cache);
    SCOPED(array_free) uint32_t *ids = NULL;
    array_each(counted, unnamed->samples)
        arrput(ids, name_sample(&naming, *counted));
    profile->timeline.grain = unnamed->timeline.grain;
    array_extend(profile->timeline.runs, unnamed->timeline.runs);
    timeline_renumber(&profile->timeline, ids);
    return profile;
}
