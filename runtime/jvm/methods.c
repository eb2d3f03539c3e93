#include "runtime/jvm/methods.h"

#include <stdio.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/duration.h"

enum { LONGEST_NAME = 512, LARGEST_LINE_TABLE = 32 << 10, HAS_LINE_TABLE = 1 };

struct description {
    uint64_t address, fingerprint, code;
    uint32_t code_size;
    char class[LONGEST_NAME], name[LONGEST_NAME], file[LONGEST_NAME];
};

struct line_start {
    uint32_t index, line;
};

static uint32_t signed_number(struct jvm_stream *stream)
{
    uint32_t number = jvm_stream_number(stream);
    return (number >> 1) ^ -(number & 1);
}

/* A byte holds both steps, unless they are too large for five bits and three. */
static bool next_line(struct jvm_stream *stream, struct line_start *start)
{
    enum { LONG_FORM = 0xff, LINE_BITS = 3 };
    unsigned byte = jvm_stream_byte(stream);
    start->index += byte == LONG_FORM ? signed_number(stream) : byte >> LINE_BITS;
    start->line += byte == LONG_FORM ? signed_number(stream) : byte % (1 << LINE_BITS);
    return byte && !jvm_stream_has_failed(stream);
}

uint32_t jvm_method_line(const struct jvm_method *method, unsigned release, uint32_t index)
{
    struct jvm_stream stream = {method->lines.bytes, method->lines.size, 0, release};
    struct line_start start = {0}, best = {0};
    while (next_line(&stream, &start)) {
        if (start.index == index)
            return start.line;
        if (start.index < index && start.index >= best.index)
            best = start;
    }
    return best.line;
}

/* The table follows the bytecodes, and only its last byte tells its size. */
static void copy_line_table(struct jvm_memory memory, uint64_t address, struct remote_job *job)
{
    for (size_t size = 256; size <= job->room; size *= 2) {
        struct jvm_stream stream = {job->items,
                                    remote_read(memory.remote, address, job->items, size), 0,
                                    memory.layout->release};
        for (struct line_start start = {0}; next_line(&stream, &start);)
            continue;
        if (!jvm_stream_has_failed(&stream)) {
            job->size = stream.position;
            return;
        }
    }
}

/* Names are interned, so their addresses stand for them. */
static uint64_t fingerprint_of(struct jvm_memory memory, uint64_t method)
{
    uint64_t part = jvm_get(memory, method, JVM_METHOD_CONSTANT_PART);
    uint64_t pool = jvm_get(memory, part, JVM_METHOD_POOL);
    uint64_t name = jvm_pool_symbol(memory, pool, jvm_get(memory, part, JVM_METHOD_NAME));
    uint64_t class_name = jvm_get(memory, jvm_get(memory, pool, JVM_POOL_CLASS), JVM_CLASS_NAME);
    return hash_pair(hash_pair(part, jvm_get(memory, part, JVM_METHOD_CODE_SIZE)),
                     hash_pair(name, class_name));
}

static void describe(struct jvm_memory memory, struct remote_job *job)
{
    struct description *method = job->head;
    uint64_t part = jvm_get(memory, method->address, JVM_METHOD_CONSTANT_PART);
    uint64_t pool = jvm_get(memory, part, JVM_METHOD_POOL);
    uint64_t class = jvm_get(memory, pool, JVM_POOL_CLASS);
    method->fingerprint = fingerprint_of(memory, method->address);
    method->code = part + memory.layout->at[JVM_SIZE_OF_METHOD_CONSTANT_PART];
    method->code_size = (uint32_t)jvm_get(memory, part, JVM_METHOD_CODE_SIZE);
    jvm_class_name(memory, class, method->class, sizeof method->class);
    jvm_pool_text(memory, pool, jvm_get(memory, part, JVM_METHOD_NAME), method->name,
                  sizeof method->name);
    jvm_pool_text(memory, pool,
                  jvm_get(memory, pool, JVM_POOL_SOURCE_FILE)
                      ?: jvm_get(memory, class, JVM_CLASS_SOURCE_FILE),
                  method->file, sizeof method->file);
    if (jvm_get(memory, part, JVM_METHOD_FLAGS) & HAS_LINE_TABLE)
        copy_line_table(memory, method->code + method->code_size, job);
}

static struct interned keep(struct jvm_methods *methods, const void *bytes, size_t size)
{
    size_t count = interner_count(&methods->texts);
    uint32_t id = interner_add(&methods->texts, bytes, size);
    methods->size += id == count ? size : 0;
    return methods->texts.entries[id];
}

/* A class file has only the base name. Its package gives the folders. */
static const char *keep_path(struct jvm_methods *methods, const struct description *method)
{
    char path[2 * LONGEST_NAME];
    const char *dot = strrchr(method->class, '.');
    int length = dot && *method->file ? (int)(dot + 1 - method->class) : 0;
    snprintf(path, sizeof path, "%.*s%s", length, method->class, method->file);
    for (int i = 0; i < length; i++)
        if (path[i] == '.')
            path[i] = '/';
    return keep(methods, path, strlen(path)).bytes;
}

static bool read_method(struct jvm_methods *methods, struct jvm_memory memory,
                        struct jvm_method *method)
{
    struct description found = {.address = method->address};
    unsigned char lines[LARGEST_LINE_TABLE];
    struct remote_job job = {&found, sizeof found, lines, 0, sizeof lines};
    method->confirmed_at = clock_now();
    if (!jvm_run(memory, describe, &job) || !*found.class || !*found.name)
        return false;
    char name[2 * LONGEST_NAME];
    snprintf(name, sizeof name, "%s.%s", found.class, found.name);
    method->fingerprint = found.fingerprint;
    method->code = found.code;
    method->code_size = found.code_size;
    method->name = keep(methods, name, strlen(name)).bytes;
    method->file = keep_path(methods, &found);
    method->lines = keep(methods, lines, job.size);
    return true;
}

/* Leaves `probe` where a new one goes. */
static struct jvm_method *known_at(const struct jvm_methods *methods, uint64_t address,
                                   struct id_probe *probe)
{
    *probe = id_index_probe(&methods->index, hash_pair(address, 0));
    for (uint32_t id; id_index_next(&methods->index, probe, &id);)
        if (methods->all[id].address == address)
            return &methods->all[id];
    return NULL;
}

const struct jvm_method *jvm_methods_find(struct jvm_methods *methods, struct jvm_memory memory,
                                          uint64_t address, int64_t since)
{
    struct id_probe probe;
    struct jvm_method *known = known_at(methods, address, &probe), method = {.address = address};
    if (known && known->confirmed_at && known->confirmed_at >= since)
        return known;
    if (!address || address % sizeof address || methods->size >= JVM_LARGEST_CACHE ||
        !read_method(methods, memory, &method))
        return NULL;
    if (!known) {
        id_index_insert(&methods->index, &probe, (uint32_t)arrlenu(methods->all));
        known = arraddnptr(methods->all, 1);
        methods->size += sizeof method;
    }
    *known = method;
    return known;
}

const struct jvm_method *jvm_methods_presume(struct jvm_methods *methods, struct jvm_memory memory,
                                             uint64_t address, int64_t since)
{
    struct id_probe probe;
    struct jvm_method *known = known_at(methods, address, &probe);
    if (!known || !known->confirmed_at)
        return jvm_methods_find(methods, memory, address, since);
    if (known->confirmed_at < since && !known->is_listed) {
        known->is_listed = true;
        arrput(methods->unconfirmed, (uint32_t)(known - methods->all));
    }
    return known;
}

/* In place of each address. */
static void take_fingerprints(struct jvm_memory memory, struct remote_job *job)
{
    uint64_t *words = job->items;
    for (size_t i = 0; i < job->size / sizeof *words; i++)
        words[i] = fingerprint_of(memory, words[i]);
}

bool jvm_methods_confirm(struct jvm_methods *methods, struct jvm_memory memory)
{
    enum { BATCH = 128 };
    bool all_hold = true;
    for (size_t done = 0; done < arrlenu(methods->unconfirmed); done += BATCH) {
        uint64_t words[BATCH];
        size_t count = MIN(arrlenu(methods->unconfirmed) - done, (size_t)BATCH);
        for (size_t i = 0; i < count; i++)
            words[i] = methods->all[methods->unconfirmed[done + i]].address;
        int64_t now = clock_now();
        bool is_read =
            jvm_run(memory, take_fingerprints,
                    &(struct remote_job){words, 0, words, count * sizeof *words, sizeof words});
        for (size_t i = 0; i < count; i++) {
            struct jvm_method *method = &methods->all[methods->unconfirmed[done + i]];
            method->is_listed = false;
            if (is_read)
                method->confirmed_at = words[i] == method->fingerprint ? now : 0;
            all_hold &= method->confirmed_at != 0;
        }
    }
    array_clear(methods->unconfirmed);
    return all_hold;
}

void jvm_methods_clear(struct jvm_methods *methods)
{
    arrfree(methods->all);
    arrfree(methods->unconfirmed);
    id_index_clear(&methods->index);
    interner_clear(&methods->texts);
    methods->size = 0;
}
