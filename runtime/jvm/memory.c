#include "runtime/jvm/memory.h"

#include <string.h>
#include <sys/param.h>

/* A proxy is a fork, so the function is at the same address there. */
struct call {
    struct jvm_layout layout;
    jvm_function *function;
    _Alignas(uint64_t) unsigned char head[REMOTE_MOST_HEAD_BYTES / 2];
};

_Static_assert(sizeof(struct call) <= REMOTE_MOST_HEAD_BYTES, "a call must fit a job's head");

static void make_call(struct remote remote, struct remote_job *job)
{
    struct call *call = job->head;
    struct remote_job inner = *job;
    inner.head = call->head;
    call->function((struct jvm_memory){remote, &call->layout}, &inner);
    job->size = inner.size;
}

bool jvm_run(struct jvm_memory memory, jvm_function *function, struct remote_job *job)
{
    struct call call;
    call.layout = *memory.layout;
    call.function = function;
    memcpy(call.head, job->head, job->head_size);
    struct remote_job outer = *job;
    outer.head = &call;
    outer.head_size = offsetof(struct call, head) + job->head_size;
    bool is_done = remote_run(memory.remote, make_call, &outer);
    if (is_done)
        memcpy(job->head, call.head, job->head_size);
    job->size = outer.size;
    return is_done;
}

uint64_t jvm_number(struct jvm_memory memory, uint64_t address, size_t size)
{
    uint64_t number = 0;
    return remote_read_all(memory.remote, address, &number, size) ? number : 0;
}

void jvm_c_text(struct jvm_memory memory, uint64_t address, char *text, size_t size)
{
    text[remote_read(memory.remote, address, text, size - 1)] = '\0';
}

static void symbol_text(struct jvm_memory memory, uint64_t symbol, char *text, size_t size)
{
    size_t length = MIN(jvm_get(memory, symbol, JVM_SYMBOL_LENGTH), size - 1);
    jvm_c_text(memory, symbol + memory.layout->at[JVM_SYMBOL_BYTES], text, length + 1);
}

uint64_t jvm_pool_symbol(struct jvm_memory memory, uint64_t pool, uint64_t index)
{
    uint64_t entry = pool + memory.layout->at[JVM_SIZE_OF_POOL] + index * sizeof entry;
    return index && index < jvm_get(memory, pool, JVM_POOL_LENGTH) ? jvm_word(memory, entry) : 0;
}

void jvm_pool_text(struct jvm_memory memory, uint64_t pool, uint64_t index, char *text, size_t size)
{
    symbol_text(memory, jvm_pool_symbol(memory, pool, index), text, size);
}

void jvm_class_name(struct jvm_memory memory, uint64_t class, char *text, size_t size)
{
    symbol_text(memory, jvm_get(memory, class, JVM_CLASS_NAME), text, size);
    char *address = strstr(text, "+0x");
    if (address)
        *address = '\0';
    for (char *slash = text; (slash = strchr(slash, '/'));)
        *slash = '.';
}

unsigned jvm_stream_byte(struct jvm_stream *stream)
{
    return stream->position++ < stream->size ? stream->bytes[stream->position - 1] : 0;
}

/* UNSIGNED5, from Pack200: a byte under 192 is the last, and each counts 64 times the one before.
 */
uint32_t jvm_stream_number(struct jvm_stream *stream)
{
    enum { LONGEST = 5, FIRST_CONTINUING = 192, BITS = 6, FIRST_WITHOUT_ZERO = 20 };
    uint32_t number = 0, excluded = stream->release >= FIRST_WITHOUT_ZERO;
    for (unsigned i = 0, byte = FIRST_CONTINUING; i < LONGEST && byte >= FIRST_CONTINUING; i++) {
        byte = jvm_stream_byte(stream);
        number += (byte - excluded) << (BITS * i);
    }
    return number;
}
