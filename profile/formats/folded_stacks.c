#include "profile/formats/folded_stacks.h"

#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "profile/view.h"

enum { LONG_STEP = 128, SHORT_STEP = 8 };

/* Marks other than the kernel's stay in the name, where the view finds them. */
static uint32_t add_location(struct profile *profile, struct interned spelled)
{
    const char *name = spelled.bytes;
    size_t size = spelled.size;
    struct profile_mapping mapping = {0};
    if (size > 4 && memcmp(name + size - 4, "_[k]", 4) == 0) {
        mapping.kind = CODE_KERNEL;
        size -= 4;
    }
    return profile_add_named_location(profile, profile_add_mapping(profile, mapping),
                                      profile_add_bytes(profile, name, size));
}

/* The length of the common prefix, rounded down to a multiple of SHORT_STEP. */
static size_t count_shared_bytes(const char *left, const char *right, size_t most)
{
    size_t size = 0;
    while (size + LONG_STEP <= most && memcmp(left + size, right + size, LONG_STEP) == 0)
        size += LONG_STEP;
    while (size + SHORT_STEP <= most && memcmp(left + size, right + size, SHORT_STEP) == 0)
        size += SHORT_STEP;
    return size;
}

/* A line mostly starts as the previous one did, and comparing is faster than interning each name
 * (`make bench ONLY=svg`). Leaves the shared callers in `last_ends`, and returns the size of
 * their text. */
static size_t keep_shared_callers(struct folded_stacks *stacks, const char *text, size_t size)
{
    struct interned last = stacks->last_text;
    size_t shared = count_shared_bytes(text, last.bytes, MIN(size, last.size));
    size_t kept = arrlenu(stacks->last_ends);
    while (kept > 0 && stacks->last_ends[kept - 1] > shared)
        kept--;
    arrsetlen(stacks->last_ends, kept);
    stacks->last_text = (struct interned){text, size};
    return kept ? stacks->last_ends[kept - 1] : 0;
}

static void split_frames(struct folded_stacks *stacks, const char *text, size_t size)
{
    size_t used = keep_shared_callers(stacks, text, size);
    stacks->shared[stacks->waiting] = arrlenu(stacks->last_ends);
    while (used <= size) {
        const char *name = text + used, *semicolon = memchr(name, ';', size - used);
        size_t length = semicolon ? (size_t)(semicolon - name) : size - used;
        used += length + 1;
        arrput(stacks->unshared, ((struct interned){name, length}));
        arrput(stacks->last_ends, (uint32_t)used);
    }
    stacks->depths[stacks->waiting] = arrlenu(stacks->last_ends);
}

void folded_stacks_add(struct folded_stacks *stacks, const char *start, const char *end,
                       struct profile_sample sample)
{
    while (end > start && end[-1] == ';') /* some tools end every frame with one */
        end--;
    size_t mark_size = strlen(VIEW_TRUNCATED_NAME), size = (size_t)(end - start);
    if (size >= mark_size && memcmp(start, VIEW_TRUNCATED_NAME, mark_size) == 0 &&
        (size == mark_size || start[mark_size] == ';')) {
        sample.labels.walk_end = WALK_NO_RULE; /* the text does not say why */
        start += mark_size + 1;
    }
    if (start <= end) {
        split_frames(stacks, start, (size_t)(end - start));
    } else {
        array_clear(stacks->last_ends);
        stacks->shared[stacks->waiting] = stacks->depths[stacks->waiting] = 0;
    }
    stacks->count++;
    stacks->samples[stacks->waiting++] = sample;
    if (stacks->waiting == INTERNER_BATCH)
        folded_stacks_flush(stacks);
}

/* Fills `locations` with that of each unshared frame, the last first. */
static void locate_unshared(struct folded_stacks *stacks, uint32_t *locations)
{
    uint32_t ids[INTERNER_BATCH];
    for (size_t done = 0, all = arrlenu(stacks->unshared); done < all; done += INTERNER_BATCH) {
        size_t count = MIN(all - done, INTERNER_BATCH);
        interner_add_batch(&stacks->names, stacks->unshared + done, count, ids);
        for (size_t id = arrlenu(stacks->locations); id < interner_count(&stacks->names); id++)
            arrput(stacks->locations, add_location(stacks->profile, stacks->names.entries[id]));
        for (size_t i = 0; i < count; i++)
            locations[all - 1 - done - i] = stacks->locations[ids[i]];
    }
}

void folded_stacks_flush(struct folded_stacks *stacks)
{
    size_t count = stacks->waiting, starts[INTERNER_BATCH + 1] = {0};
    for (size_t i = 0; i < count; i++)
        starts[i + 1] = starts[i] + stacks->depths[i];
    size_t left = arrlenu(stacks->unshared);
    SCOPED(pointer_free)
    uint32_t *lists = memory_resize(NULL, (starts[count] + left) * sizeof *lists);
    uint32_t *unshared = lists + starts[count];
    locate_unshared(stacks, unshared);
    /* Lists are leaf first, so each ends with the shared callers, as the one before it does. */
    for (size_t i = 0; i < count; i++) {
        size_t shared = stacks->shared[i], own = stacks->depths[i] - shared;
        left -= own;
        memcpy(lists + starts[i], unshared + left, own * sizeof *lists);
        memcpy(lists + starts[i] + own, lists + starts[i] - shared, shared * sizeof *lists);
    }
    uint32_t ids[INTERNER_BATCH];
    interner_add_lists(&stacks->profile->stacks, lists, starts, count, ids);
    for (size_t i = 0; i < count; i++) {
        stacks->samples[i].stack = ids[i];
        profile_add_sample(stacks->profile, stacks->samples[i]);
    }
    stacks->waiting = 0;
    stacks->last_text = (struct interned){0};
    array_clear(stacks->unshared);
}

void folded_stacks_clear(struct folded_stacks *stacks)
{
    interner_clear(&stacks->names);
    arrfree(stacks->locations);
    arrfree(stacks->last_ends);
    arrfree(stacks->unshared);
}
