#include "symbolize/name_batch.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/text.h"
#include "symbolize/module_worker.h"
#include "symbolize/name_answer.h"

/* A crash may be one address's doing, so the rest get a few more tries. */
enum { MOST_CRASHES = 3 };

enum { MOST_QUESTIONS = 256, LARGEST_ANSWER = 64 << 20 };

struct batch {
    struct module *module;
    const struct debug_search *search;
    const struct file_address *addresses;
    size_t next, count;
    name_receiver *receive;
    void *context;
    bool is_early; /* there are no addresses yet */

    /* In the worker. */
    struct debug_files *files;
    struct symbolizer *symbolizer;
};

static void open_files(void *context)
{
    struct batch *batch = context;
    batch->files = debug_files_open(batch->module, batch->search, DEBUG_NEED_DWARF);
}

static void prepare(void *context)
{
    struct batch *batch = context;
    batch->symbolizer = symbolizer_create_from(batch->module, batch->files);
    if (batch->is_early)
        symbolizer_open_dwarf(batch->symbolizer);
}

static bool answer(void *context, const void *question, size_t size, FILE *out)
{
    struct symbolizer *symbolizer = ((struct batch *)context)->symbolizer;
    const struct file_address *addresses = question;
    if (symbolizer_is_stale(symbolizer))
        return false;
    for (size_t i = 0; i < size / sizeof *addresses; i++) {
        const struct named_frame *frames;
        size_t count = symbolizer_find(symbolizer, addresses[i], &frames);
        name_answer_write(out, frames, count);
    }
    return true;
}

static struct parse_job job_of(struct batch *batch, int kept[MODULE_WORKER_DESCRIPTORS])
{
    struct parse_job job = {open_files, prepare, answer, batch, .largest_answer = LARGEST_ANSWER};
    return module_worker_job(job, batch->module, batch->search, kept);
}

/* Passes on all of an answer for `count` addresses, or none of it. */
static bool take_answer(struct batch *batch, struct message *message, size_t count)
{
    SCOPED(array_free) struct named_frame *frames = NULL;
    size_t depths[MOST_QUESTIONS];
    for (size_t i = 0; i < count; i++)
        depths[i] = name_answer_read(message, &frames);
    if (!message_is_done(message))
        return false;
    for (size_t i = 0, first = 0; i < count; first += depths[i++])
        batch->receive(batch->context, batch->next++, frames + first, depths[i]);
    return true;
}

static void name_by_offsets(struct batch *batch, size_t end)
{
    for (; batch->next < end; batch->next++) {
        SCOPED(pointer_free)
        char *name = memory_format("%s+0x%" PRIx64, text_base_name(module_path(batch->module)),
                                   batch->addresses[batch->next].value);
        batch->receive(batch->context, batch->next, &(struct named_frame){.name = name}, 1);
    }
}

/* Asks for `most` addresses at a time. */
static enum parse_result name_through(struct parse_worker *worker, struct batch *batch, size_t most)
{
    int kept[MODULE_WORKER_DESCRIPTORS];
    struct parse_job job = job_of(batch, kept);
    while (batch->next < batch->count) {
        size_t count = MIN(batch->count - batch->next, most);
        enum parse_result result = parse_worker_ask(worker, &job, batch->addresses + batch->next,
                                                    count * sizeof *batch->addresses);
        if (result != PARSE_ANSWERED)
            return result;
        if (!take_answer(batch, &worker->answer, count)) {
            parse_worker_stop(worker);
            return PARSE_CRASHED;
        }
    }
    return PARSE_ANSWERED;
}

void name_batch_start_early(struct parse_worker *worker, struct module *module,
                            const struct debug_search *search)
{
    int kept[MODULE_WORKER_DESCRIPTORS];
    struct batch batch = {module, search, .is_early = true};
    struct parse_job job = job_of(&batch, kept);
    if (module_check(module) == MODULE_INTACT)
        parse_worker_start(worker, &job);
}

static enum parse_result name_despite_crashes(struct parse_worker *worker, struct batch *batch)
{
    /* The first to end may only have been stale. Asking one by one shows which address kills. */
    enum parse_result result = name_through(worker, batch, MOST_QUESTIONS);
    if (result == PARSE_CRASHED)
        result = name_through(worker, batch, 1);
    if (result == PARSE_CRASHED || result == PARSE_TIMED_OUT)
        warner_say(batch->search ? batch->search->warner : NULL,
                   "%s or its debug file seems to be corrupt, and some of its frames have no "
                   "names; reinstall it, or check it with 'readelf -aw'",
                   module_path(batch->module));
    for (int crashes = 1; result == PARSE_CRASHED && crashes < MOST_CRASHES; crashes++) {
        name_by_offsets(batch, batch->next + 1);
        result = name_through(worker, batch, 1);
    }
    return result;
}

bool name_batch_with(struct parse_worker *worker, struct module *module,
                     const struct debug_search *search, const struct file_address *addresses,
                     size_t count, name_receiver *receive, void *context)
{
    struct batch batch = {module, search, addresses, 0, count, receive, .context = context};
    enum module_state state = module_check(module);
    bool has_nothing = !module_is_readable(module) && !*module_build_id(module);
    bool is_final = !module_worker_is_futile(module, state);
    if (state == MODULE_OVERWRITTEN)
        warner_say(search ? search->warner : NULL,
                   "%s was written over during the run, so its names are lost; replace a library "
                   "with mv or install, not cp",
                   module_path(module));
    else if (is_final && !has_nothing)
        is_final = name_despite_crashes(worker, &batch) != PARSE_UNAVAILABLE && !worker->is_partial;
    if (!is_final || state == MODULE_OVERWRITTEN)
        parse_worker_stop(worker);
    name_by_offsets(&batch, count);
    return is_final;
}

void name_batch(struct module *module, const struct debug_search *search,
                const struct file_address *addresses, size_t count, name_receiver *receive,
                void *context)
{
    SCOPED(parse_worker_stop) struct parse_worker worker = {0};
    name_batch_with(&worker, module, search, addresses, count, receive, context);
}
