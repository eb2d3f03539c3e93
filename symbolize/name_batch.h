/* Names many addresses of one module, in a process of its own: a file that crashes or hangs libdw,
 * libbfd or the demangler then costs its own names, and never the samples. */
#pragma once

#include "base/parse_worker.h"
#include "symbolize/symbolizer.h"

/* Called once for each address, in order. The frames are as from symbolizer_find(), and borrowed.
 */
typedef void name_receiver(void *context, size_t index, const struct named_frame *frames,
                           size_t count);

/* Addresses that could not be looked up are named by their offsets, with a warning. */
void name_batch(struct module *module, const struct debug_search *search,
                const struct file_address *addresses, size_t count, name_receiver *receive,
                void *context);

/* The same through a worker that stays, with the module's debug data open, until
 * parse_worker_stop(). `worker` starts zeroed and serves one module. False if a later call may give
 * better names, as when a mount has hung. */
bool name_batch_with(struct parse_worker *worker, struct module *module,
                     const struct debug_search *search, const struct file_address *addresses,
                     size_t count, name_receiver *receive, void *context);

/* Starts such a worker, which opens the debug data while we do something else. */
void name_batch_start_early(struct parse_worker *worker, struct module *module,
                            const struct debug_search *search);
