#include "runtime/v8/functions.h"

#include <stdio.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/scope.h"
#include "base/text.h"
#include "runtime/v8/strings.h"

enum { LONGEST_NAME = 256, LONGEST_PATH = 1024, LARGEST_CACHE = 64 << 20 };
enum { LONGEST_SOURCE = 64 << 20, SOURCE_PART = 64 << 10 };

/* Offsets that no version has changed. */
enum { WORD = 8, SCRIPT_SOURCE = 8, SCRIPT_NAME = 16, SCRIPT_FIRST_LINE = 24, SCRIPT_ID = 64 };
enum { SCOPE_VARIABLE_COUNT = 24, SCOPE_FIXED_START = 32, CONTEXT_PREVIOUS = 24 };
enum { DEBUG_INFO_SCRIPT = 24 };

void v8_functions_clear(struct v8_functions *functions)
{
    interner_clear(&functions->keys);
    interner_clear(&functions->texts);
    interner_clear(&functions->script_keys);
    arrfree(functions->known);
    array_free_arrays(&functions->line_ends);
    functions->size = 0;
}

/* A frame's context is its function's, or one that it made inside that. So another closure that has
 * taken the address is found out. */
static bool runs_in_context(struct v8_memory memory, uint64_t function, uint64_t context)
{
    enum { MOST_NESTED = 32 };
    uint64_t own = v8_field(memory, function, memory.layout->function_shared + WORD);
    context = v8_follow(memory, context);
    for (int i = 0; i < MOST_NESTED && v8_is_object(context) && context != own; i++)
        context = v8_field(memory, context, CONTEXT_PREVIOUS);
    return context == own;
}

/* 0 if it is no SharedFunctionInfo. The function's number in its script follows the flags. */
static uint64_t key_of(struct v8_memory memory, uint64_t shared)
{
    const struct v8_layout *layout = memory.layout;
    if (v8_type(memory, shared) != layout->shared_type)
        return 0;
    return hash_pair(hash_pair(shared, v8_number(memory, shared, layout->shared_flags + 4, 4)),
                     hash_pair(v8_number(memory, shared, layout->shared_scope, WORD),
                               v8_number(memory, shared, layout->shared_script, WORD)));
}

static void find_keys(struct remote remote, struct remote_job *job)
{
    struct v8_memory memory = {remote, job->head};
    struct v8_call *calls = job->items;
    for (struct v8_call *call = calls; call < calls + job->size / sizeof *calls; call++) {
        uint64_t function = v8_follow(memory, call->function);
        call->shared = v8_field(memory, function, memory.layout->function_shared);
        call->key =
            runs_in_context(memory, function, call->context) ? key_of(memory, call->shared) : 0;
    }
}

struct description {
    struct v8_layout layout;
    uint64_t shared, key;
    char name[LONGEST_NAME], file[LONGEST_PATH];
    bool has_script;
    uint64_t script_id;
    struct remote_text source;
    uint32_t start, first_line;
};

/* One with no name of its own may have one from its place, as in `cart.total = function`. */
static void read_scope(struct v8_memory memory, uint64_t scope, struct description *function)
{
    enum { MOST_NAMED_VARIABLES = 74, FIRST_VARIABLE_WITHOUT_PLACE = 3 };
    int64_t count = v8_small_integer(v8_number(memory, scope, SCOPE_VARIABLE_COUNT, WORD));
    int64_t names = count <= MOST_NAMED_VARIABLES ? count : 1;
    int64_t name = WORD * (1 + memory.layout->scope_variables + names + count);
    int64_t after = name + (int64_t)2 * WORD;
    uint64_t inferred = v8_field(memory, scope, after);
    v8_strings_read(memory, v8_field(memory, scope, name), function->name, sizeof function->name);
    if (!*function->name)
        v8_strings_read(memory, inferred, function->name, sizeof function->name);
    int64_t start = memory.layout->scope_variables > FIRST_VARIABLE_WITHOUT_PLACE
                        ? SCOPE_FIXED_START
                        : after + (v8_is_object(inferred) ? WORD : 0);
    function->start = v8_small_integer(v8_number(memory, scope, start, WORD));
}

static void describe(struct remote remote, struct remote_job *job)
{
    struct description *function = job->head;
    const struct v8_layout *layout = &function->layout;
    struct v8_memory memory = {remote, layout};
    uint64_t scope = v8_field(memory, function->shared, layout->shared_scope);
    bool is_compiled = v8_type(memory, scope) == layout->scope_type;
    if (is_compiled)
        read_scope(memory, scope, function);
    else
        v8_strings_read(memory, scope, function->name, sizeof function->name);
    uint64_t script = v8_field(memory, function->shared, layout->shared_script);
    if (v8_type(memory, script) == layout->debug_info_type)
        script = v8_field(memory, script, DEBUG_INFO_SCRIPT);
    function->has_script = v8_type(memory, script) == layout->script_type;
    if (function->has_script) {
        v8_strings_read(memory, v8_field(memory, script, SCRIPT_NAME), function->file,
                        sizeof function->file);
        function->source = v8_strings_locate(memory, v8_field(memory, script, SCRIPT_SOURCE));
        function->script_id = v8_number(memory, script, SCRIPT_ID, WORD);
        function->first_line = v8_small_integer(v8_number(memory, script, SCRIPT_FIRST_LINE, WORD));
    }
    /* A function with a scope has a script, unless it was read while that moved. */
    if (function->has_script || !is_compiled)
        function->key =
            key_of((struct v8_memory){remote_uncached(remote), layout}, function->shared);
}

/* An array of positions, which ends with that of the last character read. */
static uint32_t *find_line_ends(struct remote remote, struct remote_text source, size_t room)
{
    uint32_t *ends = NULL;
    SCOPED(pointer_free) uint16_t *part = memory_resize(NULL, SOURCE_PART * sizeof *part);
    size_t done = 0, length = MIN(source.length, (size_t)LONGEST_SOURCE);
    for (size_t count; done < length && arrlenu(ends) * sizeof *ends < room; done += count) {
        count = MIN(length - done, (size_t)SOURCE_PART);
        if (!remote_read_all(remote, source.address + (done << source.is_wide), part,
                             count << source.is_wide))
            break;
        for (size_t i = 0; i < count; i++)
            if ((source.is_wide ? part[i] : ((unsigned char *)part)[i]) == '\n')
                arrput(ends, (uint32_t)(done + i));
    }
    arrput(ends, (uint32_t)done);
    return ends;
}

/* 0 if it is unknown. */
static uint32_t line_of(struct v8_functions *functions, struct remote remote,
                        const struct description *function)
{
    if (!function->source.length)
        return 0;
    uint64_t key[] = {function->script_id, function->source.length,
                      hash_bytes(function->file, strlen(function->file))};
    uint32_t id = interner_add(&functions->script_keys, key, sizeof key);
    if (id == arrlenu(functions->line_ends))
        arrput(functions->line_ends, NULL);
    if (!functions->line_ends[id]) {
        functions->line_ends[id] = find_line_ends(remote, function->source, LARGEST_CACHE / 4);
        functions->size += arrlenu(functions->line_ends[id]) * sizeof(uint32_t);
    }
    const uint32_t *ends = functions->line_ends[id];
    size_t low = 0;
    for (size_t high = arrlenu(ends), middle; low < high;)
        if (ends[middle = low + (high - low) / 2] < function->start)
            low = middle + 1;
        else
            high = middle;
    return low < arrlenu(ends) ? function->first_line + (uint32_t)low + 1 : 0;
}

static bool read_once(struct v8_memory memory, const struct v8_call *call,
                      struct description *function)
{
    *function = (struct description){*memory.layout, .shared = call->shared};
    struct remote_job job = {function, .head_size = sizeof *function};
    return remote_run(memory.remote, describe, &job) && function->key == call->key;
}

static bool is_same(const struct description *one, const struct description *other)
{
    return strcmp(one->name, other->name) == 0 && strcmp(one->file, other->file) == 0 &&
           one->start == other->start && one->source.address == other->source.address;
}

static struct language_frame read_function(struct v8_functions *functions, struct v8_memory memory,
                                           const struct v8_call *call)
{
    struct description function, again;
    if (functions->size >= LARGEST_CACHE || !read_once(memory, call, &function))
        return (struct language_frame){0};
    size_t scripts = arrlenu(functions->line_ends);
    uint32_t line = line_of(functions, memory.remote, &function);
    /* The key does not cover its strings, which may have been moving. */
    if (!read_once(memory, call, &again) || !is_same(&function, &again)) {
        if (arrlenu(functions->line_ends) > scripts)
            arrfree(arrlast(functions->line_ends));
        return (struct language_frame){0};
    }
    /* With their lines, those of one file stay apart in a graph. */
    if (!*function.name && function.has_script)
        snprintf(function.name, sizeof function.name, line ? "(anonymous:%u)" : "(anonymous)",
                 line);
    static const char scheme[] = "file://";
    const char *file = function.file + text_starts_with(function.file, scheme) * strlen(scheme);
    functions->size += sizeof(struct language_frame) + strlen(function.name) + strlen(file);
    return (struct language_frame){interner_keep(&functions->texts, function.name),
                                   interner_keep(&functions->texts, file), line,
                                   .first_line = line};
}

void v8_functions_name(struct v8_functions *functions, struct v8_memory memory,
                       struct v8_call *calls, struct language_frame *named)
{
    enum { BATCH = 256 };
    if (functions->size > LARGEST_CACHE / 2)
        v8_functions_clear(functions);
    for (size_t done = 0; done < arrlenu(calls); done += BATCH) {
        struct v8_layout layout = *memory.layout;
        size_t size = MIN(arrlenu(calls) - done, (size_t)BATCH) * sizeof *calls;
        remote_run(memory.remote, find_keys,
                   &(struct remote_job){&layout, sizeof layout, calls + done, size, size});
    }
    array_each(call, calls) {
        uint32_t id = interner_add(&functions->keys, &call->key, sizeof call->key);
        if (id == arrlenu(functions->known)) {
            arrput(functions->known, (struct language_frame){0});
            functions->size += sizeof *functions->known;
        }
        if (call->key && !functions->known[id].name)
            functions->known[id] = read_function(functions, memory, call);
        named[call - calls] = functions->known[id];
        named[call - calls].position = call->position;
    }
}
