#include "profile/profile.h"

#include <math.h>
#include <stddef.h>
#include <string.h>

#include "base/array.h"

/* Finds `record` in `records` by its first `key_size` bytes, or appends it; gives its position.
 * No key has padding, so equal keys have equal bytes. */
#define INTERN(records, index, record, key_size) \
    INTERN_BY_HASH(records, index, record, key_size, hash_bytes(&(record), key_size))

#define INTERN_BY_HASH(records, index, record, key_size, hash)                                \
    ({                                                                                        \
        uint32_t count_ = (uint32_t)arrlenu(records);                                         \
        uint32_t id_ =                                                                        \
            find_or_claim(index, records, sizeof(record), count_, &(record), key_size, hash); \
        if (id_ == count_)                                                                    \
            arrput(records, record);                                                          \
        id_;                                                                                  \
    })

#define SIZE_THROUGH(record, field) (offsetof(__typeof__(record), field) + sizeof((record).field))

static inline uint32_t find_or_claim(struct id_index *index, const void *records, size_t stride,
                                     uint32_t count, const void *key, size_t key_size,
                                     uint64_t hash)
{
    struct id_probe probe = id_index_probe(index, hash);
    for (uint32_t id; count && id_index_next(index, &probe, &id);)
        if (memcmp((const char *)records + id * stride, key, key_size) == 0)
            return id;
    id_index_insert(index, &probe, count);
    return count;
}

struct profile *profile_create(void)
{
    struct profile *profile = NEW(struct profile);
    profile_add_string(profile, "");
    profile_add_mapping(profile, (struct profile_mapping){0});
    profile_add_lines(profile, NULL, 0);
    profile_add_stack(profile, NULL, 0);
    profile_add_blame(profile, (struct profile_blame){0});
    return profile;
}

void profile_destroy(struct profile *profile)
{
    arrfree(profile->mappings);
    arrfree(profile->functions);
    arrfree(profile->locations);
    arrfree(profile->blames);
    arrfree(profile->samples);
    arrfree(profile->resources);
    timeline_clear(&profile->timeline);
    interner_clear(&profile->strings);
    interner_clear(&profile->line_lists);
    interner_clear(&profile->stacks);
    id_index_clear(&profile->mapping_index);
    id_index_clear(&profile->function_index);
    id_index_clear(&profile->location_index);
    id_index_clear(&profile->blame_index);
    id_index_clear(&profile->sample_index);
    free(profile);
}

string_id profile_add_string(struct profile *profile, const char *text)
{
    return profile_add_bytes(profile, text, text ? strlen(text) : 0);
}

string_id profile_add_bytes(struct profile *profile, const char *bytes, size_t size)
{
    return interner_add(&profile->strings, bytes, size);
}

uint32_t profile_add_mapping(struct profile *profile, struct profile_mapping mapping)
{
    return INTERN(profile->mappings, &profile->mapping_index, mapping, SIZE_THROUGH(mapping, kind));
}

uint32_t profile_add_function(struct profile *profile, struct profile_function function)
{
    return INTERN(profile->functions, &profile->function_index, function, sizeof function);
}

uint32_t profile_add_lines(struct profile *profile, const struct profile_line *lines, size_t count)
{
    return interner_add(&profile->line_lists, lines, count * sizeof *lines);
}

uint32_t profile_add_location(struct profile *profile, struct profile_location location)
{
    return INTERN(profile->locations, &profile->location_index, location, sizeof location);
}

uint32_t profile_add_stack(struct profile *profile, const uint32_t *locations, size_t depth)
{
    return interner_add(&profile->stacks, locations, depth * sizeof *locations);
}

uint32_t profile_add_blame(struct profile *profile, struct profile_blame blame)
{
    return INTERN(profile->blames, &profile->blame_index, blame, sizeof blame);
}

uint32_t profile_add_named_location(struct profile *profile, uint32_t mapping, string_id name)
{
    struct profile_line line = {
        .function = profile_add_function(profile, (struct profile_function){.name = name}),
    };
    return profile_add_location(profile, (struct profile_location){
                                             .mapping = mapping,
                                             .lines = profile_add_lines(profile, &line, 1),
                                         });
}

uint32_t *profile_copy_stacks(struct profile *profile, const struct profile *from,
                              const uint32_t *locations)
{
    uint32_t *ids = NULL;
    SCOPED(array_free) uint32_t *copy = NULL;
    for (uint32_t id = 0, count = (uint32_t)interner_count(&from->stacks); id < count; id++) {
        struct profile_stack stack = profile_stack(from, id);
        array_clear(copy);
        for (size_t i = 0; i < stack.depth; i++)
            arrput(copy, locations[stack.locations[i]]);
        arrput(ids, profile_add_stack(profile, copy, stack.depth));
    }
    return ids;
}

/* New stacks get consecutive ids, and their samples come in that order. Giving neighbours adjacent
 * slots of the index saves cache misses (`make bench ONLY=svg`). */
static uint64_t hash_sample(const struct profile_sample *sample)
{
    enum { NEIGHBOURS = 8 };
    uint64_t labels = hash_bytes(&sample->labels, sizeof sample->labels);
    return hash_pair(labels, sample->stack / NEIGHBOURS) + sample->stack % NEIGHBOURS;
}

static uint32_t intern_sample(struct profile *profile, struct profile_sample empty)
{
    struct id_index *index = &profile->sample_index;
    uint32_t count = (uint32_t)arrlenu(profile->samples);
    /* While each sample has a later stack than the last, none can repeat, so the index can wait
     * (`make bench ONLY=svg`). */
    if (index->used == 0 && (count == 0 || empty.stack > arrlast(profile->samples).stack)) {
        arrput(profile->samples, empty);
        return count;
    }
    for (uint32_t id = (uint32_t)index->used; id < count; id++) {
        struct id_probe probe = id_index_probe(index, hash_sample(&profile->samples[id]));
        id_index_insert(index, &probe, id);
    }
    return INTERN_BY_HASH(profile->samples, index, empty, SIZE_THROUGH(empty, labels),
                          hash_sample(&empty));
}

uint32_t profile_add_sample(struct profile *profile, struct profile_sample sample)
{
    uint32_t id = intern_sample(
        profile, (struct profile_sample){.stack = sample.stack, .labels = sample.labels});
    int64_t *count = &profile->samples[id].count;
    if (__builtin_add_overflow(*count, sample.count, count))
        *count = INT64_MAX;
    profile->samples[id].weight += sample.weight;
    profile->samples[id].earlier += sample.earlier;
    return id;
}

struct profile_sample *profile_take_samples(struct profile *profile)
{
    id_index_clear(&profile->sample_index);
    return TAKE(profile->samples);
}

void profile_rewrite_samples(struct profile *profile,
                             bool (*rewrite)(void *context, struct profile_sample *sample),
                             void *context)
{
    SCOPED(array_free) struct profile_sample *old = profile_take_samples(profile);
    SCOPED(pointer_free) uint32_t *ids = memory_allocate(arrlenu(old), sizeof *ids);
    array_each(sample, old)
        ids[sample - old] =
            rewrite(context, sample) ? profile_add_sample(profile, *sample) : TIMELINE_NO_SAMPLE;
    timeline_renumber(&profile->timeline, ids);
}

struct profile_sample profile_blamed_sample(const struct profile *profile,
                                            struct profile_sample sample)
{
    const struct profile_blame *blame = &profile->blames[sample.labels.blame];
    sample.stack = blame->stack;
    sample.labels.thread = blame->thread;
    sample.labels.walk_end = blame->walk_end;
    return sample;
}

bool profile_counts_queued_as_running(const struct profile *profile)
{
    /* Only our own recorder numbers blocks. */
    return !profile->has_queued && profile->period && arrlenu(profile->samples) &&
           profile->samples[0].labels.block;
}

void profile_adopt_period(struct profile *profile, int64_t period)
{
    profile->unit = (struct unit){0};
    profile->period = period;
    array_each(sample, profile->samples)
        sample->count = llround(fmin(profile_count_of(profile, sample->weight), 0x1p62));
}

static bool is_thread_time(const struct profile *profile)
{
    return profile->period || unit_is_thread_time(&profile->unit);
}

bool profile_units_agree(const struct profile *left, const struct profile *right)
{
    return (is_thread_time(left) && is_thread_time(right)) ||
           (left->event == right->event && unit_equals(&left->unit, &right->unit));
}

struct unit_text profile_describe_unit(const struct profile *profile)
{
    if (profile->event == EVENT_FAULTS)
        return (struct unit_text){"page faults"};
    if (profile->unit.kind)
        return unit_describe(&profile->unit);
    return profile->period ? (struct unit_text){"time"} : (struct unit_text){"plain counts"};
}

bool profile_is_unnamed(const struct profile *profile, uint32_t location)
{
    struct profile_lines list = profile_lines(profile, location);
    if (!list.count)
        return true;
    const struct profile_function *outermost =
        &profile->functions[list.lines[list.count - 1].function];
    return !outermost->system_name && strstr(profile_string(profile, outermost->name), "+0x");
}
