/* What address_space.c, which reads the maps, shares with address_space_check.c. */
#pragma once

#include <signal.h>

#include "base/duration.h"
#include "profile/profile.h"
#include "target/code_proof.h"
#include "target/live/perf_map_source.h"
#include "target/module_set.h"
#include "unwind/unwinder.h"

/* For so long after a library has gone, or has come where one was, some may be taking turns. */
#define REUSE_TIME (5 * SECOND)

/* Changes that end this soon are one reload, and cast doubt for only twice as long. */
#define RELOAD_TIME (100 * MILLISECOND)

struct region_facts {
    enum code_kind kind;
    uint64_t device, inode, file_offset;
    struct fingerprint print; /* with no hash if there is no header to check */
    int64_t doubted_until;    /* a sample in it needs a proof until then */
    int64_t confirmed_round;
    bool is_new;            /* at the last refresh */
    bool seems_overwritten; /* or is still being loaded */
    bool is_provisional;    /* a blockage kept us from reading all of it */
};

/* Where a library was that has gone. */
struct vacancy {
    uint64_t start, end;
    int64_t left_at;
};

struct address_space {
    struct module_set *modules;
    struct perf_map_source *jit;
    struct code_region *regions;       /* array */
    struct region_facts *facts;        /* array, beside `regions` */
    struct vacancy *vacancies;         /* array, the latest last */
    int64_t reuse_began_at, reused_at; /* the first and last of the latest run of changes */
    volatile sig_atomic_t is_changing;
    pid_t pid;
    int mem_fd;
    struct remote_source *source; /* if there is one, `mem_fd` is borrowed from it */
    bool is_provisional;          /* some region is */
    int64_t retried_at;
    bool is_jit_provisional;
    uint64_t recoveries; /* blockage_recoveries() before the last refresh */
    int64_t unmapped_at;
    int64_t slow_until, no_stops_until;
    uint32_t last_confirmed[REMOTE_MOST_PIECES]; /* regions */
    size_t last_confirmed_count;
    int64_t next_refresh_at, refreshed_at, changed_at;
    int64_t backoff_factor;
};

static inline bool is_lately(int64_t moment)
{
    return moment && clock_now() - moment < REUSE_TIME;
}

static inline bool region_facts_need_proof(const struct region_facts *facts)
{
    return facts->doubted_until && clock_now() < facts->doubted_until;
}

/* Notes that a library has left its place, or has taken another's. */
void address_space_doubt(struct address_space *space, struct region_facts *facts);

bool region_facts_still_match(const struct region_facts *facts, struct remote remote);
bool region_facts_finished_loading(const struct region_facts *facts, struct remote remote);
bool address_space_is_worth_retrying(const struct address_space *space);
