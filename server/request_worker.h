/* Works out one answer in a child process. The server thus stays responsive and small, and a
 * costly regex or range can be cut off. */
#pragma once

#include <event2/buffer.h>

#include "base/worker.h"
#include "server/handlers/handlers.h"

struct work {
    enum status (*handle)(struct response *response);
    struct query *query;
    struct memo *memo; /* may be NULL */
};

/* False if no process could be made. */
bool request_worker_start(struct worker *worker, struct work *work);

/* Given all that the worker wrote, leaves only the body in `output`. With STATUS_OK it sets
 * `memo`, which the caller frees, and otherwise the error. */
enum status request_worker_result(struct evbuffer *output, char **memo, struct error *error);
