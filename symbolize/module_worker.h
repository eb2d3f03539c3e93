/* A parse worker for one module's file. */
#pragma once

#include "base/parse_worker.h"
#include "symbolize/debug_files/debug_search.h"
#include "symbolize/elf/module.h"

/* Whether it is no use to start a worker, given what module_check() said. The lack of a proxy is no
 * reason: starting the worker will then tell the cause. */
bool module_worker_is_futile(const struct module *module, enum module_state state);

enum { MODULE_WORKER_DESCRIPTORS = 2 };

/* Completes a job for `module`, whose `open` must call module_open() or debug_files_open(). The job
 * points into `kept`. `search` may be NULL. */
struct parse_job module_worker_job(struct parse_job job, const struct module *module,
                                   const struct debug_search *search,
                                   int kept[MODULE_WORKER_DESCRIPTORS]);

/* parse_worker_ask() with such a job, unless the module's mount is known to hang. */
enum parse_result module_worker_ask(struct parse_worker *worker, struct parse_job job,
                                    const struct module *module, const struct debug_search *search,
                                    const void *question, size_t size);
