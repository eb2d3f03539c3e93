/* Where a process's code is, kept true through dlopen, dlclose and execve. */
#pragma once

#include "profile/profile.h"
#include "target/code_proof.h"
#include "target/live/perf_map_source.h"
#include "target/module_set.h"
#include "unwind/unwinder.h"

struct address_space;

/* Empty until refreshed. `modules` must outlive it. */
struct address_space *address_space_create(struct module_set *modules, pid_t pid);

struct fixed_region {
    struct code_region code;
    enum code_kind kind;
};

/* One that must not be refreshed, as of a core. `regions` is a sorted array, whose references to
 * modules it takes. What `remote` refers to must outlive it. */
struct address_space *address_space_create_fixed(const struct fixed_region *regions,
                                                 struct remote remote);

void address_space_destroy(struct address_space *space);
DECLARE_OWNED(address_space);

/* Borrowed until the next refresh. */
struct code_map address_space_code(const struct address_space *space);
/* The same for a signal handler. False if that has interrupted a refresh. */
bool address_space_peek_code(const struct address_space *space, struct code_map *code);

enum code_kind address_space_kind(const struct address_space *space, uint32_t region);
struct perf_map_source *
address_space_jit(const struct address_space *space); /* NULL with no CODE_JIT */

/* For reading the process through its thread `tid`. Good until the next refresh. */
struct remote address_space_remote(const struct address_space *space, pid_t tid);

/* Reads the maps again, through a live thread; true if the code in them changed. */
bool address_space_refresh(struct address_space *space, pid_t tid);

/* The same, unless refreshes that found nothing have cost too much of late. */
bool address_space_refresh_sparingly(struct address_space *space, pid_t tid);

/* Whether the mapped code has changed since `moment`, when a walk met unknown code. Refreshes
 * sparingly if there has been no refresh since then. */
bool address_space_changed_since(struct address_space *space, pid_t tid, int64_t moment);

/* Whether the files that `walk` went through are still where they were. A file is checked once in
 * each `round`. Those that need a proof are left to address_space_is_proven(). */
bool address_space_confirms(struct address_space *space, pid_t tid, const struct walk *walk,
                            int64_t round);

/* Checks the files that recent walks went through, before this round's walks need that. */
void address_space_confirm_ahead(struct address_space *space, pid_t tid, int64_t round);

/* The files at addresses from which one was unloaded a moment ago. Mostly there are none. */
struct code_proof address_space_plan_proof(const struct address_space *space);

/* Whether `proof`, which may be NULL, shows all such files that `walk` went through. */
bool address_space_is_proven(const struct address_space *space, const struct walk *walk,
                             const struct code_proof *proof);

/* When a refresh last found any change in the code; or 0. */
int64_t address_space_changed_at(const struct address_space *space);

/* When a refresh last found that a file's code had gone, as after dlclose or execve; or 0. */
int64_t address_space_unmapped_at(const struct address_space *space);

/* Whether some file could not be read for a blockage. Once one ends, no walk is confirmed until the
 * next refresh, which tries again. */
bool address_space_is_provisional(const struct address_space *space);

/* Whether the process's memory is blocked now, or was found to be not long ago. */
void address_space_note_slow(struct address_space *space);
bool address_space_was_slow(struct address_space *space);

/* No stop is worth asking for while the memory is blocked, or for a while after one could not
 * begin. */
void address_space_bar_stops(struct address_space *space);
bool address_space_allows_stops(const struct address_space *space);
