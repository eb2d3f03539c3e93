#include "profile/formats/folded_stacks.h"

#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "profile/view.h"

/* Deep stacks end a batch early, so that it stays in the cache. */
enum { BATCH_FRAMES = 4096 };

enum { COMPARED_AT_ONCE = 16 };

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

/* The length of the common prefix, rounded down to a multiple of COMPARED_AT_ONCE. */
static size_t count_shared_bytes(const char *left, const char *right, size_t most)
{
    size_t size = 0;
    while (size + COMPARED_AT_ONCE <= most &&
           memcmp(left + size, right + size, COMPARED_AT_ONCE) == 0)
        size += COMPARED_AT_ONCE;
    return size;
}

/* A line mostly starts as the previous one did, and comparing is faster than interning each name
 * (`make bench ONLY=svg`). Leaves the shared callers in `path`, and returns the size of their
 * text. */
static size_t keep_shared_callers(struct folded_stacks *stacks, const char *text, size_t size)
{
    size_t shared =
        count_shared_bytes(text, stacks->last_text, MIN(size, arrlenu(stacks->last_text)));
    size_t kept = 0, used = 0;
    for (size_t depth = arrlenu(stacks->path); kept < depth; kept++) {
        size_t next = used + stacks->names.entries[stacks->path[kept]].size + 1;
        if (next > shared)
            break;
        used = next;
    }
    arrsetlen(stacks->path, kept);
    arrsetlen(stacks->last_text, size);
    if (size > shared)
        memcpy(stacks->last_text + shared, text + shared, size - shared);
    return used;
}

static void read_path(struct folded_stacks *stacks, const char *start, const char *end)
{
    start += keep_shared_callers(stacks, start, (size_t)(end - start));
    while (start <= end) {
        struct interned names[INTERNER_BATCH];
        size_t count = 0;
        for (; count < INTERNER_BATCH && start <= end; count++) {
            const char *semicolon = memchr(start, ';', (size_t)(end - start));
            names[count] =
                (struct interned){start, (size_t)((semicolon ? semicolon : end) - start)};
            start += names[count].size + 1;
        }
        interner_add_batch(&stacks->names, names, count, arraddnptr(stacks->path, count));
    }
    for (size_t id = arrlenu(stacks->locations); id < interner_count(&stacks->names); id++)
        arrput(stacks->locations, add_location(stacks->profile, stacks->names.entries[id]));
}

static void append_stack(struct folded_stacks *stacks, const char *start, const char *end)
{
    read_path(stacks, start, end);
    size_t depth = arrlenu(stacks->path);
    uint32_t *stack = arraddnptr(stacks->stacks, depth);
    for (size_t i = 0; i < depth; i++)
        stack[i] = stacks->locations[stacks->path[depth - 1 - i]];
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
    if (start <= end)
        append_stack(stacks, start, end);
    stacks->count++;
    stacks->samples[stacks->waiting++] = sample;
    stacks->starts[stacks->waiting] = arrlenu(stacks->stacks);
    if (stacks->waiting == INTERNER_BATCH || arrlenu(stacks->stacks) >= BATCH_FRAMES)
        folded_stacks_flush(stacks);
}

void folded_stacks_flush(struct folded_stacks *stacks)
{
    uint32_t ids[INTERNER_BATCH];
    size_t count = stacks->waiting;
    interner_add_lists(&stacks->profile->stacks, stacks->stacks, stacks->starts, count, ids);
    for (size_t i = 0; i < count; i++) {
        stacks->samples[i].stack = ids[i];
        profile_add_sample(stacks->profile, stacks->samples[i]);
    }
    stacks->waiting = 0;
    array_clear(stacks->stacks);
}

void folded_stacks_clear(struct folded_stacks *stacks)
{
    interner_clear(&stacks->names);
    arrfree(stacks->locations);
    arrfree(stacks->last_text);
    arrfree(stacks->path);
    arrfree(stacks->stacks);
}
