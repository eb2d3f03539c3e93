#include "symbolize/module_worker.h"

bool module_worker_is_futile(const struct module *module, enum module_state state)
{
    return state == MODULE_UNREACHABLE &&
           blockage_exists(BLOCKAGE_MOUNT, module_blockage(module).id);
}

struct parse_job module_worker_job(struct parse_job job, const struct module *module,
                                   const struct debug_search *search,
                                   int kept[MODULE_WORKER_DESCRIPTORS])
{
    kept[0] = module_descriptor(module);
    kept[1] = root_descriptor(module_root(module));
    job.kept = kept;
    job.kept_count = MODULE_WORKER_DESCRIPTORS;
    job.place = module_place(module);
    job.warner = search ? search->warner : NULL;
    return job;
}

enum parse_result module_worker_ask(struct parse_worker *worker, struct parse_job job,
                                    const struct module *module, const struct debug_search *search,
                                    const void *question, size_t size)
{
    if (!worker->process.pid && module_worker_is_futile(module, module_check(module)))
        return PARSE_UNAVAILABLE;
    int kept[MODULE_WORKER_DESCRIPTORS];
    job = module_worker_job(job, module, search, kept);
    return parse_worker_ask(worker, &job, question, size);
}
