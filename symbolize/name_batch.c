#include "symbolize/name_batch.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "base/array.h"
#include "base/isolate.h"

/* A crash may be one address's doing, so the rest get a few more tries. */
enum { MOST_WORKERS = 3 };

/* Few enough to fit a socket's buffer, so that asking never blocks. */
enum { MOST_QUESTIONS = 256 };

struct batch {
    struct module *module;
    const struct debug_search *search;
    const struct file_address *addresses;
    size_t next, count;
    name_receiver *receive;
    void *context;
};

/* An answer is the number of frames, and then each frame's struct followed by those of its strings
 * that are not NULL. */
#define TEXTS_OF(frame)                                                      \
    {                                                                        \
        &(frame).name, &(frame).system_name, &(frame).aliases, &(frame).file \
    }

static void write_answer(struct namer *namer, struct file_address address, FILE *out)
{
    const struct named_frame *frames;
    size_t count = namer_find(namer, address, &frames);
    fwrite(&count, sizeof count, 1, out);
    for (const struct named_frame *frame = frames; frame < frames + count; frame++) {
        fwrite(frame, sizeof *frame, 1, out);
        const char *const *texts[] = TEXTS_OF(*frame);
        for (size_t text = 0; text < COUNT_OF(texts); text++)
            if (*texts[text])
                fwrite(*texts[text], strlen(*texts[text]) + 1, 1, out);
    }
}

static void write_answers(void *context, FILE *out)
{
    const struct batch *batch = context;
    OWNED(namer) *namer = namer_create(batch->module, batch->search);
    for (size_t i = batch->next; i < batch->count; i++) {
        write_answer(namer, batch->addresses[i], out);
        isolate_checkpoint(out);
    }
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

static void name_by_offsets(struct batch *batch, size_t end)
{
    struct module *fileless = module_create(-1, module_path(batch->module));
    OWNED(namer) *namer = namer_create(fileless, NULL);
    module_release(fileless);
    for (; batch->next < end; batch->next++) {
        const struct named_frame *frames;
        size_t count = namer_find(namer, batch->addresses[batch->next], &frames);
        batch->receive(batch->context, batch->next, frames, count);
    }
}

static void name_the_rest(struct batch *batch)
{
    const struct warner *warner = batch->search ? batch->search->warner : NULL;
    if (module_was_overwritten(batch->module)) {
        warner_say(warner,
                   "%s was written over during the run, so its names are lost; replace a library "
                   "with mv or install, not cp",
                   module_path(batch->module));
        name_by_offsets(batch, batch->count);
    }
    for (int worker = 1; batch->next < batch->count; worker++) {
        struct isolated answers = isolate_run(write_answers, batch);
        read_answers(batch, (struct cursor){answers.bytes, answers.bytes + answers.size});
        free(answers.bytes);
        if (batch->next == batch->count)
            return;
        if (worker == 1)
            warner_say(
                warner,
                "%s or its debug file seems to be corrupt, and some of its frames have no names; "
                "reinstall it, or check it with 'readelf -aw'",
                module_path(batch->module));
        name_by_offsets(batch, worker == MOST_WORKERS || answers.timed_out ? batch->count
                                                                           : batch->next + 1);
    }
}

void name_batch(struct module *module, const struct debug_search *search,
                const struct file_address *addresses, size_t count, name_receiver *receive,
                void *context)
{
    struct batch batch = {module, search, addresses, 0, count, receive, context};
    name_the_rest(&batch);
}

/* Each answer follows its size. */
static void serve_answers(void *context, FILE *out)
{
    const struct batch *batch = context;
    OWNED(namer) *namer = namer_create(batch->module, batch->search);
    for (struct file_address address;
         recv(fileno(out), &address, sizeof address, MSG_WAITALL) == sizeof address;) {
        SCOPED(pointer_free) char *bytes = NULL;
        size_t size = 0;
        FILE *answer = open_memstream(&bytes, &size);
        if (!answer)
            memory_exhausted();
        write_answer(namer, address, answer);
        fclose(answer);
        fwrite(&size, sizeof size, 1, out);
        fwrite(bytes, 1, size, out);
        isolate_checkpoint(out);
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

static bool ask(int fd, struct batch *batch)
{
    size_t count = MIN(batch->count - batch->next, MOST_QUESTIONS), end = batch->next + count;
    size_t size = count * sizeof *batch->addresses;
    if (send(fd, batch->addresses + batch->next, size, MSG_NOSIGNAL) != (ssize_t)size)
        return false;
    for (size_t i = 0; i < count && receive_all(fd, &size, sizeof size); i++) {
        SCOPED(pointer_free) char *bytes = memory_allocate(size, 1);
        if (receive_all(fd, bytes, size))
            read_answers(batch, (struct cursor){bytes, bytes + size});
    }
    return batch->next == end;
}

void name_batch_with(struct isolate_server *worker, struct module *module,
                     const struct debug_search *search, const struct file_address *addresses,
                     size_t count, name_receiver *receive, void *context)
{
    struct batch batch = {module, search, addresses, 0, count, receive, context};
    if (module_was_overwritten(module))
        isolate_stop(worker);
    else if (!worker->pid)
        *worker = isolate_start(serve_answers, &batch);
    while (worker->pid && batch.next < count)
        if (!ask(worker->fd, &batch))
            isolate_stop(worker);
    name_the_rest(&batch);
}
