/* Reads every thread of some processes once, and puts them in a dump with their frames named.
 * A process can have only one tracer (see tracer.h), so no sampler may exist at the same time. */
#pragma once

#include "inspect/inspected_process.h"
#include "sampler/capture/reader.h"
#include "symbolize/debug_files/debug_files.h"

/* What to do about a sampler of ours, in another process, that reads the same threads. */
enum concurrent_sampler {
    CONCURRENT_SAMPLER_NONE,     /* there is none */
    CONCURRENT_SAMPLER_RETRY,    /* read a thread again if the sampler had it stopped */
    CONCURRENT_SAMPLER_NO_STOPS, /* also stop no thread, so that the sampler can always attach */
};

struct thread_snapshot;

/* The options need no callback and no period. `dump` and `search` must outlive it. */
struct thread_snapshot *thread_snapshot_create(struct dump *dump, struct reader_options options,
                                               enum concurrent_sampler concurrent_sampler,
                                               const struct debug_search *search,
                                               struct error *error);
void thread_snapshot_destroy(struct thread_snapshot *snapshots);
DECLARE_OWNED(thread_snapshot);

/* Adds a process to the dump, to be read. If it cannot be, its entry says why, and so does `error`.
 * Only the threads of a target are ever stopped. */
bool thread_snapshot_add(struct thread_snapshot *snapshots, pid_t pid, bool is_target,
                         struct error *error);

/* Reads the processes that were added since the last call. It adds and reads those that hold locks
 * which they wait for, while the dump has fewer than `most_processes`. */
bool thread_snapshot_read(struct thread_snapshot *snapshots, size_t most_processes,
                          struct error *error);

/* The dump's process at `index`, once read. Borrowed until the next thread_snapshot_add(). */
const struct inspected_process *thread_snapshot_process(struct thread_snapshot *snapshots,
                                                        size_t index);

/* How many of the targets' calls our stops have made fail. */
int64_t thread_snapshot_failed_calls(const struct thread_snapshot *snapshots);
