#include "symbolize/name_batch.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "base/array.h"
#include "base/worker.h"

/* A crash may be one address's doing, so the rest get a few more tries. */
enum { MOST_CRASHES = 3 };

/* Few enough to fit a socket's buffer, so that asking never blocks. */
enum { MOST_QUESTIONS = 256 };

struct batch {
    struct module *module;
    const struct debug_search *search;
    const struct file_address *addresses;
    size_t next, count;
    name_receiver *receive;
    void *context;
    bool is_early; /* there are no addresses yet */
};

/* A message is its size and its bytes: addresses one way, and their answers the other.
 * An answer is the number of frames, and then each frame's struct followed by those of its strings
 * that are not NULL. */
#define TEXTS_OF(frame)                                                      \
    {                                                                        \
        &(frame).name, &(frame).system_name, &(frame).aliases, &(frame).file \
    }

static void write_answer(struct symbolizer *symbolizer, struct file_address address, FILE *out)
{
    const struct named_frame *frames;
    size_t count = symbolizer_find(symbolizer, address, &frames);
    fwrite(&count, sizeof count, 1, out);
    for (const struct named_frame *frame = frames; frame < frames + count; frame++) {
        fwrite(frame, sizeof *frame, 1, out);
        const char *const *texts[] = TEXTS_OF(*frame);
        for (size_t text = 0; text < COUNT_OF(texts); text++)
            if (*texts[text])
                fwrite(*texts[text], strlen(*texts[text]) + 1, 1, out);
    }
}

static bool receive_all(int fd, void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, (char *)bytes + done, size - done));
        if (got <= 0)
            return false;
        done += (size_t)got;
    }
    return true;
}

/* NULL if the other side has ended. The caller frees it. */
static void *receive_message(int fd, size_t *size)
{
    if (!receive_all(fd, size, sizeof *size))
        return NULL;
    SCOPED(pointer_free) void *bytes = memory_allocate(*size, 1);
    return receive_all(fd, bytes, *size) ? TAKE(bytes) : NULL;
}

static bool answer_message(struct symbolizer *symbolizer, FILE *out)
{
    size_t asked = 0, size = 0;
    SCOPED(pointer_free) struct file_address *addresses = receive_message(fileno(out), &asked);
    if (!addresses || symbolizer_is_stale(symbolizer))
        return false;
    SCOPED(pointer_free) char *bytes = NULL;
    FILE *answers = memory_open_stream(&bytes, &size);
    for (size_t i = 0; i < asked / sizeof *addresses; i++) {
        write_answer(symbolizer, addresses[i], answers);
        worker_checkpoint(out);
    }
    memory_close_stream(answers);
    fwrite(&size, sizeof size, 1, out);
    fwrite(bytes, 1, size, out);
    return fflush(out) == 0;
}

static void serve(void *context, FILE *out)
{
    const struct batch *batch = context;
    module_open(batch->module);
    OWNED(symbolizer) *symbolizer = symbolizer_create(batch->module, batch->search);
    if (batch->is_early)
        symbolizer_open_dwarf(symbolizer);
    while (answer_message(symbolizer, out))
        continue;
}

struct cursor {
    const char *at, *end;
};

static bool take_bytes(struct cursor *cursor, void *bytes, size_t size)
{
    if ((size_t)(cursor->end - cursor->at) < size)
        return false;
    memcpy(bytes, cursor->at, size);
    cursor->at += size;
    return true;
}

static bool take_frame(struct cursor *cursor, struct named_frame *frame)
{
    if (!take_bytes(cursor, frame, sizeof *frame))
        return false;
    const char **texts[] = TEXTS_OF(*frame);
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        if (!*texts[i])
            continue;
        const char *end = memchr(cursor->at, '\0', (size_t)(cursor->end - cursor->at));
        if (!end)
            return false;
        *texts[i] = cursor->at;
        cursor->at = end + 1;
    }
    return true;
}

static void read_answers(struct batch *batch, struct cursor cursor)
{
    SCOPED(array_free) struct named_frame *frames = NULL;
    for (size_t count; batch->next < batch->count && take_bytes(&cursor, &count, sizeof count);) {
        array_clear(frames);
        while (arrlenu(frames) < count)
            if (!take_frame(&cursor, arraddnptr(frames, 1)))
                return;
        batch->receive(batch->context, batch->next++, frames, count);
    }
}

static bool ask(int fd, struct batch *batch, size_t most)
{
    size_t count = MIN(batch->count - batch->next, most), end = batch->next + count;
    size_t size = count * sizeof *batch->addresses;
    struct iovec parts[] = {{&size, sizeof size}, {(void *)(batch->addresses + batch->next), size}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = COUNT_OF(parts)};
    if (sendmsg(fd, &message, MSG_NOSIGNAL) != (ssize_t)(sizeof size + size))
        return false;
    SCOPED(pointer_free) char *bytes = receive_message(fd, &size);
    if (bytes)
        read_answers(batch, (struct cursor){bytes, bytes + size});
    return batch->next == end;
}

static void name_here(struct batch *batch, struct module *module, size_t end)
{
    OWNED(symbolizer) *symbolizer = symbolizer_create(module, batch->search);
    for (; batch->next < end; batch->next++) {
        const struct named_frame *frames;
        size_t count = symbolizer_find(symbolizer, batch->addresses[batch->next], &frames);
        batch->receive(batch->context, batch->next, frames, count);
    }
}

static void name_by_offsets(struct batch *batch, size_t end)
{
    struct module *fileless = module_create(-1, module_path(batch->module));
    name_here(batch, fileless, end);
    module_release(fileless);
}

enum outcome { ALL_NAMED, WORKER_ENDED, WORKER_HUNG };

/* Asks for `most` addresses at a time. Where no process can be made, names them in this one. */
static enum outcome name_through(struct worker *worker, struct batch *batch, size_t most)
{
    if (!worker->pid && batch->next < batch->count && !worker_start(worker, serve, batch))
        name_here(batch, batch->module, batch->count);
    while (batch->next < batch->count) {
        if (!ask(worker->fd, batch, most)) {
            worker_stop(worker);
            return worker->timed_out ? WORKER_HUNG : WORKER_ENDED;
        }
    }
    return ALL_NAMED;
}

struct worker name_batch_start_early(struct module *module, const struct debug_search *search)
{
    struct worker worker = {0};
    worker_start(&worker, serve, &(struct batch){module, search, .is_early = true});
    return worker;
}

void name_batch_with(struct worker *worker, struct module *module,
                     const struct debug_search *search, const struct file_address *addresses,
                     size_t count, name_receiver *receive, void *context)
{
    struct batch batch = {module, search, addresses, 0, count, receive, context, false};
    const struct warner *warner = search ? search->warner : NULL;
    if (module_check(module) == MODULE_OVERWRITTEN) {
        warner_say(warner,
                   "%s was written over during the run, so its names are lost; replace a library "
                   "with mv or install, not cp",
                   module_path(module));
        worker_stop(worker);
        name_by_offsets(&batch, count);
        return;
    }
    /* The first to end may only have been stale. Asking one by one shows which address kills. */
    enum outcome outcome = name_through(worker, &batch, MOST_QUESTIONS);
    if (outcome == WORKER_ENDED)
        outcome = name_through(worker, &batch, 1);
    if (outcome != ALL_NAMED)
        warner_say(warner,
                   "%s or its debug file seems to be corrupt, and some of its frames have no "
                   "names; reinstall it, or check it with 'readelf -aw'",
                   module_path(module));
    for (int crashes = 1; outcome == WORKER_ENDED && crashes < MOST_CRASHES; crashes++) {
        name_by_offsets(&batch, batch.next + 1);
        outcome = name_through(worker, &batch, 1);
    }
    if (outcome != ALL_NAMED)
        name_by_offsets(&batch, count);
}

void name_batch(struct module *module, const struct debug_search *search,
                const struct file_address *addresses, size_t count, name_receiver *receive,
                void *context)
{
    struct worker worker = {0};
    name_batch_with(&worker, module, search, addresses, count, receive, context);
    worker_stop(&worker);
}
