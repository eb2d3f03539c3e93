#include "sampler/inspect/waits.h"

#include "base/memory.h"
#include "sampler/inspect/locks.h"

struct waits {
    struct dump *dump;
    struct locks *locks;
};

struct waits *waits_create(struct dump *dump, const struct debug_search *search)
{
    struct waits *waits = NEW(struct waits);
    *waits = (struct waits){dump, locks_create(dump, search)};
    return waits;
}

void waits_destroy(struct waits *waits)
{
    locks_destroy(waits->locks);
    free(waits);
}

struct dump_wait waits_describe(struct waits *waits, const struct observed_process *process,
                                const struct observed_thread *thread)
{
    struct system_call call = system_call_original(thread->entry->tid, &thread->call);
    const char *name = system_call_traits(call.number)->name;
    struct dump_wait wait = {.kind = system_call_wait_kind(thread->entry->tid, &call),
                             .is_timed = true};
    if (wait.kind == WAIT_FUTEX)
        wait = locks_describe(waits->locks, process, thread, &call);
    else
        wait.phrase = dump_text(waits->dump, "in %s", name ? name : "the kernel");
    wait.call = name;
    return wait;
}
