/* Turns a snapshot into frames, after the thread has been released. It keeps each module's unwind
 * table and a cache of rules, and never touches a process. Use it from one thread. */
#pragma once

#include "base/scope.h"
#include "unwind/code_map.h"
#include "unwind/generated_code.h"

struct debug_search;
struct unwinder;

/* The first has files parsed by a proxy. The second parses them itself, so the worker must have
 * called module_open() for each. */
struct unwinder *unwinder_create(void);
struct unwinder *unwinder_create_in_worker(void);
void unwinder_destroy(struct unwinder *unwinder);
DECLARE_OWNED(unwinder);

/* A .debug_frame may be in a separate file. The first kind of unwinder looks for that itself, and
 * can borrow more places to look in. The second must be shown the file before its first walk. */
void unwinder_set_search(struct unwinder *unwinder, const struct debug_search *search);
void unwinder_add_debug_file(struct unwinder *unwinder, struct module *module, int fd);

/* Retains each module that it meets until it is destroyed. */
struct walk unwinder_walk(struct unwinder *unwinder, struct code_map code,
                          const struct snapshot *snapshot);

/* The same, for a process whose runtime knows the frames of its generated code. */
struct walk unwinder_walk_generated(struct unwinder *unwinder, struct code_map code,
                                    const struct snapshot *snapshot,
                                    struct generated_code *generated);

/* Sets `address` to the first that a walk needs and the snapshot lacks, or to 0. In a signal
 * handler, it goes by the rules that are cached, and gives false if it lacked one. */
bool unwinder_find_missing(struct unwinder *unwinder, struct code_map code,
                           const struct snapshot *snapshot, bool is_in_handler, uint64_t *address);

/* Makes later walks fill in `states`, beside their frames. It has room for UNWIND_MAX_DEPTH. */
void unwinder_keep_states(struct unwinder *unwinder, struct frame_state *states);

/* Whether the pc has no rule, so that the snapshot should include the `code` there. */
bool unwinder_wants_code(struct unwinder *unwinder, struct code_map code, uint64_t pc);

/* The last module whose tables could not be parsed in the time and memory allowed; or NULL. */
const struct module *unwinder_failed_module(const struct unwinder *unwinder);

struct unwinder_counts {
    uint64_t rule_lookups, rule_misses;
};
struct unwinder_counts unwinder_counts(const struct unwinder *unwinder);
