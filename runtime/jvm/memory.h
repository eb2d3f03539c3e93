/* Reads HotSpot's structures. Any address may be wild: a read that fails gives 0 or "".
 *
 * These make many small reads, so call them inside jvm_run(). */
#pragma once

#include "base/duration.h"
#include "runtime/jvm/layout.h"

/* In bytes, for a process's methods and for its blobs. A cache that is half full starts afresh. */
enum { JVM_LARGEST_CACHE = 128 << 20 };

/* Nothing that ran is freed, replaced and run again in less. Threads of one tick share a check. */
#define JVM_CONFIRMATION_AGE (2 * MILLISECOND)

struct jvm_memory {
    struct remote remote;
    const struct jvm_layout *layout;
};

/* remote_run(), for a function that needs the layout too. */
typedef void jvm_function(struct jvm_memory memory, struct remote_job *job);
bool jvm_run(struct jvm_memory memory, jvm_function *function, struct remote_job *job);

/* For a job with no items. */
#define JVM_RUN(memory, function, head) \
    jvm_run(memory, function, &(struct remote_job){head, .head_size = sizeof *(head)})

/* An unsigned number of `size` bytes. */
uint64_t jvm_number(struct jvm_memory memory, uint64_t address, size_t size);

static inline uint64_t jvm_word(struct jvm_memory memory, uint64_t address)
{
    return jvm_number(memory, address, sizeof(uint64_t));
}

static inline uint64_t jvm_global(struct jvm_memory memory, enum jvm_field field)
{
    return jvm_number(memory, memory.layout->at[field], memory.layout->width[field]);
}

static inline uint64_t jvm_get(struct jvm_memory memory, uint64_t structure, enum jvm_field field)
{
    return structure ? jvm_number(memory, structure + memory.layout->at[field],
                                  memory.layout->width[field])
                     : 0;
}

uint64_t jvm_pool_symbol(struct jvm_memory memory, uint64_t pool, uint64_t index);

/* Each cuts the text to fit. */
void jvm_c_text(struct jvm_memory memory, uint64_t address, char *text, size_t size);
void jvm_pool_text(struct jvm_memory memory, uint64_t pool, uint64_t index, char *text,
                   size_t size);

/* As Java writes it, with dots. A generated class's address is left out, so that runs compare. */
void jvm_class_name(struct jvm_memory memory, uint64_t class, char *text, size_t size);

/* Bytes that have been copied, and hold numbers in HotSpot's compressed form. */
struct jvm_stream {
    const unsigned char *bytes;
    size_t size, position; /* the latter passes the former once a read has run out */
    unsigned release;
};

unsigned jvm_stream_byte(struct jvm_stream *stream);
uint32_t jvm_stream_number(struct jvm_stream *stream);

static inline bool jvm_stream_has_failed(const struct jvm_stream *stream)
{
    return stream->position > stream->size;
}
