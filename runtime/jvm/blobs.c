#include "runtime/jvm/blobs.h"

#include <sys/param.h>

#include "base/duration.h"
#include "base/id_index.h"
#include "base/sorted.h"

enum { LARGEST_TABLES = 8 << 20, LARGEST_FRAME = 1 << 20, FREE_SEGMENT = 0xff };

struct jvm_known_blob {
    uint64_t start;
    struct jvm_blob *blob;
};

/* A PcDesc. */
struct described_pc {
    int32_t offset;
    uint32_t scope, objects, flags;
};

static void read_heaps(struct jvm_memory memory, struct remote_job *job)
{
    const struct jvm_layout *layout = memory.layout;
    struct jvm_code_heap *heaps = job->head;
    uint64_t vector = jvm_global(memory, JVM_CODE_HEAPS);
    uint64_t items = vector ? jvm_get(memory, vector, JVM_VECTOR_ITEMS) : layout->at[JVM_CODE_HEAP];
    size_t count = vector ? jvm_get(memory, vector, JVM_VECTOR_LENGTH) : 1;
    /* The first stub is made after the last heap. */
    if (!jvm_global(memory, JVM_ENTRY_RETURN))
        return;
    for (size_t i = 0; i < MIN(count, (size_t)JVM_MOST_CODE_HEAPS); i++) {
        uint64_t heap = jvm_word(memory, items + i * sizeof heap);
        uint64_t space = heap + layout->at[JVM_CODE_HEAP_MEMORY];
        heaps[i] = (struct jvm_code_heap){
            jvm_get(memory, space, JVM_SPACE_START), jvm_get(memory, space, JVM_SPACE_END),
            jvm_get(memory, heap + layout->at[JVM_CODE_HEAP_MAP], JVM_SPACE_START),
            jvm_get(memory, heap, JVM_CODE_HEAP_SEGMENT_BITS) % 32};
    }
}

/* Each segment's byte in the map says how far back to look for the start of its block. */
static uint64_t find_start(struct jvm_memory memory, struct jvm_code_heap heap, uint64_t address)
{
    enum { MOST_HOPS = 4096 };
    uint64_t segment = (address - heap.start) >> heap.segment_bits;
    uint8_t back;
    for (int hops = 0;
         hops < MOST_HOPS && remote_read(memory.remote, heap.map + segment, &back, 1) &&
         back != FREE_SEGMENT && back <= segment;
         hops++, segment -= back)
        if (!back)
            return heap.start + (segment << heap.segment_bits) +
                   memory.layout->at[JVM_SIZE_OF_BLOCK];
    return 0;
}

/* 0 if the block is free. No two compilations have the same id. */
static uint64_t fingerprint_of(struct jvm_memory memory, uint64_t start, enum jvm_blob_kind kind)
{
    if (!jvm_get(memory, start - memory.layout->at[JVM_SIZE_OF_BLOCK], JVM_BLOCK_IS_USED))
        return 0;
    bool is_method = kind == BLOB_COMPILED || kind == BLOB_NATIVE_WRAPPER;
    return hash_pair(
        hash_pair(jvm_get(memory, start, JVM_BLOB_NAME), jvm_get(memory, start, JVM_BLOB_SIZE)),
        is_method ? jvm_get(memory, start, JVM_NMETHOD_ID) : 0);
}

static struct jvm_extent between(uint64_t start, uint64_t end)
{
    return (struct jvm_extent){start, end - start <= LARGEST_TABLES ? end - start : 0};
}

/* They follow the code. JDK 23 moved two of them out of the blob, and JDK 25 the third. */
static void locate_tables(struct jvm_memory memory, struct jvm_blob *blob)
{
    uint64_t start = blob->start, pcs = jvm_get(memory, start, JVM_NMETHOD_PCS);
    uint64_t scopes = jvm_get(memory, start, JVM_NMETHOD_SCOPES_OFFSET);
    uint64_t methods = jvm_get(memory, start, JVM_NMETHOD_METADATA);
    if (!jvm_layout_has(memory.layout, JVM_NMETHOD_IMMUTABLE_DATA)) {
        blob->scopes =
            between(jvm_get(memory, start, JVM_NMETHOD_SCOPES) ?: start + scopes, start + pcs);
        blob->pcs = between(start + pcs, start + jvm_get(memory, start, JVM_NMETHOD_DEPENDENCIES));
        blob->methods = between(start + methods, blob->scopes.start);
        return;
    }
    uint64_t fixed = jvm_get(memory, start, JVM_NMETHOD_IMMUTABLE_DATA);
    uint64_t changing = jvm_get(memory, start, JVM_BLOB_MUTABLE_DATA);
    blob->pcs = between(fixed + pcs, fixed + scopes);
    blob->scopes =
        between(fixed + scopes, fixed + jvm_get(memory, start, JVM_NMETHOD_IMMUTABLE_SIZE));
    blob->methods =
        changing
            ? between(changing + jvm_get(memory, start, JVM_BLOB_RELOCATION_SIZE),
                      changing + jvm_get(memory, start, JVM_BLOB_MUTABLE_SIZE))
            : between(start + jvm_get(memory, start, JVM_BLOB_DATA_OFFSET) + methods, blob->end);
}

struct lookup {
    struct jvm_code_heap heap;
    uint64_t address;
    struct jvm_blob blob;
};

static void look_up(struct jvm_memory memory, struct remote_job *job)
{
    struct lookup *lookup = job->head;
    struct jvm_blob *blob = &lookup->blob;
    uint64_t start = blob->start = find_start(memory, lookup->heap, lookup->address);
    jvm_c_text(memory, jvm_get(memory, start, JVM_BLOB_NAME), blob->name, sizeof blob->name);
    blob->kind = strcmp(blob->name, "nmethod") == 0          ? BLOB_COMPILED
                 : strcmp(blob->name, "native nmethod") == 0 ? BLOB_NATIVE_WRAPPER
                 : strcmp(blob->name, "Interpreter") == 0    ? BLOB_INTERPRETER
                                                             : BLOB_STUB;
    blob->fingerprint = fingerprint_of(memory, start, blob->kind);
    blob->end = start + jvm_get(memory, start, JVM_BLOB_SIZE);
    blob->code = jvm_get(memory, start, JVM_BLOB_CODE)
                     ?: start + jvm_get(memory, start, JVM_BLOB_CODE_OFFSET);
    uint64_t frame_size = jvm_get(memory, start, JVM_BLOB_FRAME_SIZE) * sizeof(uint64_t);
    blob->frame_size = frame_size <= LARGEST_FRAME ? frame_size : 0;
    /* It is -1 if the frame is never complete. */
    int16_t prologue = (int16_t)jvm_get(memory, start, JVM_BLOB_FRAME_COMPLETE);
    blob->frame_complete = blob->code + (uint64_t)MAX(prologue, 0);
    blob->entry_return = jvm_global(memory, JVM_ENTRY_RETURN);
    if (blob->kind != BLOB_COMPILED && blob->kind != BLOB_NATIVE_WRAPPER)
        return;
    blob->method = jvm_get(memory, start, JVM_NMETHOD_METHOD);
    if (blob->kind == BLOB_NATIVE_WRAPPER)
        return;
    blob->stubs = start + jvm_get(memory, start, JVM_NMETHOD_STUBS);
    blob->original_pc = jvm_get(memory, start, JVM_NMETHOD_ORIGINAL_PC);
    locate_tables(memory, blob);
}

static size_t size_of_tables(const struct jvm_blob *blob)
{
    return blob->pcs.size + blob->scopes.size + blob->methods.size;
}

static void destroy_blob(struct jvm_blob *blob)
{
    free(blob->tables);
    free(blob);
}

static bool copy_tables(struct jvm_blob *blob, struct remote remote)
{
    const struct jvm_extent extents[] = {blob->pcs, blob->scopes, blob->methods};
    unsigned char *next = blob->tables = memory_resize(NULL, size_of_tables(blob) + 1);
    for (size_t i = 0; i < COUNT_OF(extents); next += extents[i++].size)
        if (!remote_read_all(remote, extents[i].start, next, extents[i].size))
            return false;
    return true;
}

static struct jvm_blob *read_blob(struct jvm_memory memory, struct jvm_code_heap heap,
                                  uint64_t address)
{
    struct lookup lookup = {heap, .address = address};
    if (!JVM_RUN(memory, look_up, &lookup) || !lookup.blob.fingerprint ||
        address < lookup.blob.code || address >= lookup.blob.end || lookup.blob.end > heap.end)
        return NULL;
    struct jvm_blob *blob = NEW(struct jvm_blob);
    *blob = lookup.blob;
    blob->read_at = clock_now();
    if (copy_tables(blob, memory.remote))
        return blob;
    destroy_blob(blob);
    return NULL;
}

/* Takes out those that overlap the range, and gives the position for one that starts there. */
static size_t remove_range(struct jvm_blobs *blobs, uint64_t start, uint64_t end)
{
    const struct jvm_known_blob *last = array_last_up_to(blobs->known, start, end - 1);
    size_t position = last ? (size_t)(last - blobs->known) + 1 : 0;
    for (; position > 0 && blobs->known[position - 1].blob->end > start; position--) {
        arrput(blobs->replaced, blobs->known[position - 1].blob);
        arrdel(blobs->known, position - 1);
    }
    return position;
}

static struct jvm_blob *add_blob(struct jvm_blobs *blobs, struct jvm_memory memory,
                                 uint64_t address)
{
    struct jvm_blob *blob = NULL;
    for (size_t i = 0; !blob && i < JVM_MOST_CODE_HEAPS; i++)
        if (blobs->heaps[i].start <= address && address < blobs->heaps[i].end)
            blob = read_blob(memory, blobs->heaps[i], address);
    if (!blob)
        return NULL;
    size_t position = remove_range(blobs, blob->start, blob->end);
    arrput(blobs->known, (struct jvm_known_blob){0});
    memmove(blobs->known + position + 1, blobs->known + position,
            (arrlenu(blobs->known) - 1 - position) * sizeof *blobs->known);
    blobs->known[position] = (struct jvm_known_blob){blob->start, blob};
    blobs->size += sizeof *blob + size_of_tables(blob);
    return blob;
}

static struct jvm_blob *known_at(const struct jvm_blobs *blobs, uint64_t address)
{
    const struct jvm_known_blob *known = array_last_up_to(blobs->known, start, address);
    return known && address < known->blob->end ? known->blob : NULL;
}

const struct jvm_blob *jvm_blobs_find(struct jvm_blobs *blobs, struct jvm_memory memory,
                                      uint64_t address)
{
    struct jvm_blob *blob = known_at(blobs, address);
    if (!blob && blobs->size < JVM_LARGEST_CACHE)
        blob = add_blob(blobs, memory, address);
    if (blob && !blob->is_listed && blobs->now - blob->confirmed_at > JVM_CONFIRMATION_AGE) {
        blob->is_listed = true;
        arrput(blobs->unconfirmed, blob);
    }
    return blob;
}

struct check {
    uint64_t start, fingerprint;
    enum jvm_blob_kind kind;
};

static void take_fingerprints(struct jvm_memory memory, struct remote_job *job)
{
    struct check *checks = job->items;
    for (size_t i = 0; i < job->size / sizeof *checks; i++)
        checks[i].fingerprint = fingerprint_of(memory, checks[i].start, checks[i].kind);
}

/* An old return address may lead to a blob that the compiler is still filling. */
static void keep_only_walked(struct jvm_blobs *blobs, const struct walk *walk)
{
    for (size_t i = 0; i < walk->depth; i++) {
        struct jvm_blob *blob = known_at(blobs, walk->frames[i].address);
        if (blob)
            blob->has_run = true;
    }
    array_each(blob, blobs->unconfirmed)
        if (!(*blob)->has_run && known_at(blobs, (*blob)->start) == *blob)
            remove_range(blobs, (*blob)->start, (*blob)->end);
}

bool jvm_blobs_confirm(struct jvm_blobs *blobs, struct jvm_memory memory, const struct walk *walk)
{
    enum { BATCH = 128 };
    keep_only_walked(blobs, walk);
    bool all_hold = true;
    while (arrlenu(blobs->unconfirmed)) {
        struct check checks[BATCH];
        size_t count = MIN(arrlenu(blobs->unconfirmed), (size_t)BATCH);
        struct jvm_blob **batch = blobs->unconfirmed + arrlenu(blobs->unconfirmed) - count;
        for (size_t i = 0; i < count; i++)
            checks[i] = (struct check){batch[i]->start, 0, batch[i]->kind};
        struct remote_job job = {checks, 0, checks, count * sizeof *checks, sizeof checks};
        bool is_read = jvm_run(memory, take_fingerprints, &job);
        for (size_t i = 0; i < count; i++) {
            /* Blocked is not changed. */
            bool holds = !is_read || checks[i].fingerprint == batch[i]->fingerprint;
            batch[i]->is_listed = false;
            batch[i]->confirmed_at = blobs->now;
            if (!holds && known_at(blobs, batch[i]->start) == batch[i])
                remove_range(blobs, batch[i]->start, batch[i]->end);
            all_hold &= holds;
        }
        arrsetlen(blobs->unconfirmed, arrlenu(blobs->unconfirmed) - count);
    }
    return all_hold;
}

static void free_replaced(struct jvm_blobs *blobs)
{
    keep_only_walked(blobs, &(struct walk){0});
    array_each(blob, blobs->unconfirmed)
        (*blob)->is_listed = false;
    array_clear(blobs->unconfirmed);
    array_each(blob, blobs->replaced) {
        blobs->size -= sizeof **blob + size_of_tables(*blob);
        destroy_blob(*blob);
    }
    array_clear(blobs->replaced);
}

void jvm_blobs_begin(struct jvm_blobs *blobs, struct jvm_memory memory)
{
    free_replaced(blobs);
    blobs->now = clock_now();
    if (!blobs->heaps[0].start)
        JVM_RUN(memory, read_heaps, &blobs->heaps);
}

void jvm_blobs_clear(struct jvm_blobs *blobs)
{
    free_replaced(blobs);
    array_each(known, blobs->known)
        destroy_blob(known->blob);
    arrfree(blobs->known);
    arrfree(blobs->unconfirmed);
    arrfree(blobs->replaced);
    *blobs = (struct jvm_blobs){0};
}

uint32_t jvm_blob_scope_at(const struct jvm_blob *blob, uint64_t pc, bool *is_exact)
{
    const struct described_pc *pcs = (const void *)blob->tables;
    size_t count = blob->pcs.size / sizeof *pcs;
    int64_t offset = (int64_t)(pc - blob->code);
    const struct described_pc *before = sorted_last_up_to(pcs, count, offset, offset - 1);
    size_t next = before ? (size_t)(before - pcs) + 1 : 0;
    *is_exact = next < count && pcs[next].offset == offset;
    return next < count ? pcs[next].scope : 0;
}

bool jvm_blob_read_scope(const struct jvm_blob *blob, unsigned release, uint32_t offset,
                         struct jvm_scope *scope)
{
    const unsigned char *scopes = blob->tables + blob->pcs.size;
    struct jvm_stream stream = {scopes, blob->scopes.size, offset, release};
    scope->caller = jvm_stream_number(&stream);
    uint64_t position = (uint32_t)(jvm_stream_number(&stream) - 1) * sizeof scope->method;
    /* It counts from -1, which stands for the method's entry. */
    uint32_t index = jvm_stream_number(&stream);
    scope->index = index ? index - 1 : 0;
    /* A caller is written before its callee, so the chain cannot loop. */
    if (jvm_stream_has_failed(&stream) || scope->caller >= offset ||
        position + sizeof scope->method > blob->methods.size)
        return false;
    memcpy(&scope->method, scopes + blob->scopes.size + position, sizeof scope->method);
    return true;
}
