/* Reads every thread of some processes once, and puts them in a dump with their frames named.
 * It has the process's one tracer (see tracer.h), so no sampler may exist beside it. */
#pragma once

#include "inspect/observed.h"
#include "sampler/capture/reader.h"
#include "symbolize/debug_files/debug_files.h"

/* Whether a sampler of ours, in another process, is at work on the same threads. */
enum company {
    COMPANY_NONE,
    COMPANY_SHARING,  /* a thread that it holds just then is read again */
    COMPANY_YIELDING, /* the same, and no thread is stopped, so that it is never refused one */
};

struct observer;

/* Only `stop` and `kernel` are used of the options. `dump` and `search` must outlive it. */
struct observer *observer_create(struct dump *dump, struct reader_options options,
                                 enum company company, const struct debug_search *search,
                                 struct error *error);
void observer_destroy(struct observer *observer);
DECLARE_OWNED(observer);

/* Adds a process to the dump, to be read. If it cannot be, its entry says why, and so does `error`.
 * Only the threads of a target are ever stopped. */
bool observer_add(struct observer *observer, pid_t pid, bool is_target, struct error *error);

/* Reads those that were added since the last time. */
bool observer_read(struct observer *observer, struct error *error);

/* The dump's process at `index`, once read. Borrowed until the next observer_add(). */
const struct observed_process *observer_process(struct observer *observer, size_t index);

/* Whether the thread is blocked just as it was when read; `mark` then shows if it runs later. */
bool observer_is_still_blocked(const struct observed_thread *thread, struct run_mark *mark);
