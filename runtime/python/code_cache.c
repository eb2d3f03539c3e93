#include "runtime/python/code_cache.h"

#include <sys/param.h>

#include "base/array.h"
#include "runtime/python/line_table.h"
#include "runtime/python/objects.h"

enum { LONGEST_NAME = 256, LONGEST_PATH = 1024, LARGEST_LINE_TABLE = 128 << 10 };

/* Past any, the cache starts over. */
enum { MOST_CODES = 1 << 16, MOST_LINES = 1 << 18, MOST_BYTES = 32 << 20 };

/* For one stack, since a corrupt one can have thousands of large tables. */
enum { MOST_NEW_BYTES = 8 << 20 };

enum { INSTRUCTION_SIZE = 2 };

struct python_code {
    const char *name, *file; /* NULL until it has been read */
    struct python_line_table lines;
};

/* A frame's place in its code. */
struct python_place {
    struct python_frame frame;
    uint64_t key; /* 0 if the frame is not shown */
    int64_t offset;
};

void python_code_cache_clear(struct python_code_cache *cache)
{
    interner_clear(&cache->keys);
    interner_clear(&cache->texts);
    interner_clear(&cache->instructions);
    arrfree(cache->lines);
    arrfree(cache->codes);
    arrfree(cache->places);
    *cache = (struct python_code_cache){0};
}

static uint32_t first_line_of(struct python_memory memory, uint64_t code)
{
    return (uint32_t)python_number(memory, code + memory.layout->at[PY_CODE_FIRST_LINE], 4);
}

/* Gives 0 if it has no name. */
static uint64_t key_of(struct python_memory memory, uint64_t code, char name[LONGEST_NAME])
{
    if (!python_text(memory, python_field(memory, code, PY_CODE_NAME), name, LONGEST_NAME))
        return 0;
    uint64_t parts[] = {code, python_field(memory, code, PY_CODE_FILE),
                        python_field(memory, code, PY_CODE_LINES), first_line_of(memory, code),
                        hash_bytes(name, strlen(name))};
    return hash_bytes(parts, sizeof parts) | 1;
}

/* False if the instruction is not in the frame's code. */
static bool find_offset(struct python_memory memory, struct python_place *place)
{
    const struct python_layout *layout = memory.layout;
    const struct python_frame *frame = &place->frame;
    place->offset = (int64_t)frame->instruction;
    if (layout->minor < 11)
        return true;
    uint64_t start = frame->code + layout->at[PY_CODE_INSTRUCTIONS];
    if (frame->copy) /* the list of copies begins with its length */
        start = python_word(memory, python_field(memory, frame->code, PY_CODE_COPIES) +
                                        (1 + frame->copy) * sizeof start);
    place->offset = (int64_t)(frame->instruction - start);
    int64_t first_shown =
        (int32_t)python_number(memory, frame->code + layout->at[PY_CODE_FIRST_SHOWN], 4);
    if (place->offset < first_shown * INSTRUCTION_SIZE)
        place->key = 0;
    return place->offset >= -INSTRUCTION_SIZE &&
           place->offset / INSTRUCTION_SIZE <= (int64_t)python_member(memory, frame->code, 0);
}

struct identification {
    struct python_layout layout;
    uint64_t code_type;
    bool is_sound;
};

static bool identify(struct python_memory memory, struct identification *state,
                     struct python_place *place)
{
    uint64_t type = python_type(memory, place->frame.code);
    if (!type || (type != state->code_type && !python_type_is(memory, type, "code")))
        return false;
    state->code_type = type;
    char name[LONGEST_NAME];
    place->key = key_of(memory, place->frame.code, name);
    return place->key && find_offset(memory, place);
}

static void identify_some(struct remote remote, struct remote_job *job)
{
    struct identification *state = job->head;
    struct python_place *places = job->items;
    for (size_t i = 0; state->is_sound && i < job->size / sizeof *places; i++)
        if (places[i].frame.code)
            state->is_sound =
                identify((struct python_memory){remote, &state->layout}, state, &places[i]);
}

static bool identify_all(struct python_code_cache *cache, const struct python_layout *layout,
                         struct remote remote)
{
    enum { BATCH = REMOTE_MOST_ITEM_BYTES / sizeof *cache->places };
    struct identification state = {*layout, cache->code_type, true};
    for (size_t done = 0; state.is_sound && done < arrlenu(cache->places); done += BATCH) {
        size_t size = MIN(arrlenu(cache->places) - done, (size_t)BATCH) * sizeof *cache->places;
        struct remote_job job = {&state, sizeof state, cache->places + done, size, size};
        if (!remote_run(remote, identify_some, &job))
            return false;
    }
    cache->code_type = state.code_type;
    return state.is_sound;
}

struct description {
    struct python_layout layout;
    uint64_t code, key;
    uint32_t first_line;
    char name[LONGEST_NAME], file[LONGEST_PATH];
};

static void describe(struct remote remote, struct remote_job *job)
{
    struct description *it = job->head;
    struct python_memory memory = {remote, &it->layout};
    it->key = key_of(memory, it->code, it->name);
    it->first_line = first_line_of(memory, it->code);
    python_text(memory, python_field(memory, it->code, PY_CODE_FILE), it->file, sizeof it->file);
    job->size =
        python_bytes(memory, python_field(memory, it->code, PY_CODE_LINES), job->items, job->room);
}

static bool learn(struct python_code_cache *cache, const struct python_layout *layout,
                  struct remote remote, const struct python_place *place, struct python_code *code)
{
    struct description it = {*layout, .code = place->frame.code};
    SCOPED(pointer_free) unsigned char *table = memory_resize(NULL, LARGEST_LINE_TABLE);
    struct remote_job job = {&it, sizeof it, table, .room = LARGEST_LINE_TABLE};
    if (!remote_run(remote, describe, &job) || it.key != place->key)
        return false;
    uint32_t id = interner_add(&cache->texts, table, job.size);
    code->lines = (struct python_line_table){layout->minor, it.first_line,
                                             cache->texts.entries[id].bytes, job.size};
    code->name = interner_keep(&cache->texts, it.name);
    code->file = interner_keep(&cache->texts, it.file);
    cache->size += job.size + strlen(it.name) + strlen(it.file);
    return true;
}

/* A table is read from its start, so a stack's lookups have a `budget` of bytes. */
static uint32_t line_of(struct python_code_cache *cache, const struct python_place *place,
                        const struct python_code *code, size_t *budget)
{
    uint64_t key[] = {place->key, (uint64_t)place->offset};
    uint32_t id = interner_add(&cache->instructions, key, sizeof key);
    if (id >= arrlenu(cache->lines))
        arrput(cache->lines, 0);
    if (!cache->lines[id] && code->lines.size <= *budget) {
        *budget -= code->lines.size;
        cache->lines[id] = python_line_table_find(code->lines, place->offset);
    }
    return cache->lines[id];
}

bool python_code_cache_name(struct python_code_cache *cache, const struct python_layout *layout,
                            struct remote remote, struct python_copy copy,
                            struct language_frame *named)
{
    if (arrlenu(cache->codes) > MOST_CODES || arrlenu(cache->lines) > MOST_LINES ||
        cache->size > MOST_BYTES)
        python_code_cache_clear(cache);
    array_clear(cache->places);
    for (size_t i = 0; i < copy.count; i++)
        arrput(cache->places, (struct python_place){.frame = copy.frames[i]});
    if (!identify_all(cache, layout, remote))
        return false;
    size_t most_size = cache->size + MOST_NEW_BYTES, budget = MOST_NEW_BYTES;
    array_each(place, cache->places) {
        struct language_frame *frame = &named[place - cache->places];
        *frame = (struct language_frame){0};
        if (!place->key)
            continue;
        uint32_t id = interner_add(&cache->keys, &place->key, sizeof place->key);
        if (id >= arrlenu(cache->codes))
            arrput(cache->codes, (struct python_code){0});
        struct python_code *code = &cache->codes[id];
        if (!code->name && (cache->size > most_size || !learn(cache, layout, remote, place, code)))
            return false;
        *frame =
            (struct language_frame){code->name, code->file, line_of(cache, place, code, &budget),
                                    .first_line = code->lines.first_line};
    }
    return true;
}
