#include "server/request_worker.h"

#include "base/array.h"
#include "base/memory.h"
#include "base/sandbox.h"
#include "profile/pattern.h"

enum { MOST_MEMORY_MIB = 2048, MOST_PATTERN_MIB = 64, MOST_BODY_MIB = 128 };

/* A worker writes this, then the memo, then the body. */
struct preamble {
    enum status status;
    size_t memo_size, body_size;
    struct error error;
};

/* A regex of a few bytes can compile to gigabytes, so it is tried first with less to spend. */
static enum status handle_within_limits(const struct work *work, struct response *response)
{
    struct rlimit inherited = {0};
    getrlimit(RLIMIT_AS, &inherited);
    const char *patterns[] = {work->query->view.focus, work->query->view.thread};
    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        if (!patterns[i])
            continue;
        sandbox_limit_memory((size_t)MOST_PATTERN_MIB << 20, inherited.rlim_cur);
        if (!pattern_check(patterns[i], &response->error))
            return STATUS_BAD_REQUEST;
    }
    sandbox_limit_memory((size_t)MOST_MEMORY_MIB << 20, inherited.rlim_cur);
    return work->handle(response);
}

static void run(void *context, FILE *out)
{
    const struct work *work = context;
    worker_close_descriptors(out, NULL, 0);

    struct preamble preamble = {0};
    SCOPED(pointer_free) char *body = NULL;
    SCOPED(pointer_free) char *memo = NULL;
    struct response response = {
        .query = work->query,
        .memo = work->memo,
        .body = memory_open_stream(&body, &preamble.body_size),
        .next_memo = memory_open_stream(&memo, &preamble.memo_size),
    };
    preamble.status = handle_within_limits(work, &response);
    memory_close_stream(response.body);
    memory_close_stream(response.next_memo);
    if (preamble.body_size > (size_t)MOST_BODY_MIB << 20)
        preamble.status = response_refuse(&response, STATUS_BAD_REQUEST,
                                          "the answer is over %d MiB; ask for less", MOST_BODY_MIB);
    if (preamble.status != STATUS_OK)
        preamble.body_size = 0;
    preamble.error = response.error;
    fwrite(&preamble, sizeof preamble, 1, out);
    fwrite(memo, 1, preamble.memo_size, out);
    fwrite(body, 1, preamble.body_size, out);
}

bool request_worker_start(struct worker *worker, struct work *work)
{
    return worker_start(worker, run, work);
}

enum status request_worker_result(struct evbuffer *output, char **memo, struct error *error)
{
    struct preamble preamble;
    if (evbuffer_remove(output, &preamble, sizeof preamble) != sizeof preamble ||
        evbuffer_get_length(output) != preamble.memo_size + preamble.body_size) {
        error_format(error,
                     "the work ended early, perhaps at its limit of %d MiB; "
                     "try a shorter range or a simpler regex",
                     MOST_MEMORY_MIB);
        return STATUS_FAILED;
    }
    *error = preamble.error;
    if (preamble.status == STATUS_OK) {
        *memo = memory_allocate(preamble.memo_size + 1, 1);
        evbuffer_remove(output, *memo, preamble.memo_size);
    }
    return preamble.status;
}
