/* A profile: weighted, labelled stacks, shaped like pprof's model.
 *
 *     sample -> stack -> locations -> lines -> function
 *                        location  -> mapping
 *     sample -> blame -> stack
 *
 * Everything is interned and named by its position. Entry 0 of the strings, mappings, stacks and
 * blames is the empty one. Strings are raw bytes from a target or a file: clean them on the way
 * out. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/id_index.h"
#include "base/interner.h"
#include "base/scope.h"
#include "profile/labels.h"
#include "profile/resources.h"
#include "profile/timeline.h"
#include "profile/unit.h"

enum code_kind {
    CODE_UNKNOWN,
    CODE_PROGRAM,
    CODE_LIBRARY,
    CODE_KERNEL,
    CODE_JIT,
    CODE_PYTHON,
    CODE_JAVA,
    CODE_JAVASCRIPT,
    CODE_KIND_COUNT
};

/* A file of code. Addresses are the file's own, as if it were loaded with no bias, so that they
 * agree across processes and restarts. */
struct profile_mapping {
    uint64_t start, limit, file_offset;
    string_id path;
    string_id build_id; /* in hex */
    enum code_kind kind;
    bool was_unopened; /* its file could not be opened; this is not saved */
};

struct profile_function {
    string_id name;        /* as shown: demangled, with no parameters or symbol version */
    string_id system_name; /* the symbol as linked; empty if it is the name */
    string_id aliases;     /* other names at the same address, one a line */
    string_id file;
    uint32_t start_line;
};

struct profile_line {
    uint32_t function;
    uint32_t line; /* 0 if unknown */
};

/* An instruction. In a caller's frame it is inside the call: the return address less one. */
struct profile_location {
    uint64_t address;
    uint32_t mapping;
    uint32_t lines; /* read with profile_lines(); none until the location is named */
};

struct profile_sample {
    uint32_t stack;
    struct labels labels;
    int64_t count;  /* ticks */
    double weight;  /* the time that they stand for: see `period` */
    double earlier; /* the first count of a two-count folded line */
};

/* The lock that a sample waited for, and what its holder was doing then. */
struct profile_blame {
    string_id lock; /* its variable, or else its address */
    uint32_t stack;
    string_id thread;
    enum thread_state state; /* STATE_UNKNOWN if the holder is, and then only `lock` is set */
    enum walk_end walk_end;
    enum wait_kind wait;
};

/* What is sampled. With page faults there is no period, and weights are numbers of faults. */
enum profile_event { EVENT_TIME, EVENT_FAULTS };

/* Read the fields freely; add through the functions below. */
struct profile {
    /* Nanoseconds a tick, and weights are then nanoseconds. 0 where the input had bare counts,
     * which are then the weights. */
    int64_t period;
    int64_t start_time; /* nanoseconds since 1970; 0 if unknown */
    int64_t duration;   /* nanoseconds; 0 if unknown */
    string_id command;  /* what was sampled, for titles */
    bool has_earlier;   /* the samples come from two-count lines */
    enum profile_event event;
    struct unit unit;  /* of the weights, only where there is no period and they are no faults */
    bool has_queued;   /* its recorder told queued threads from running ones */
    bool lacks_states; /* a filter has dropped the samples of some */
    bool lacks_stacks; /* or of some threads or functions */
    /* It has all else that came with `has_queued`, but the kernel had no such counter. */
    bool kernel_lacked_queued;
    struct timeline timeline;
    struct resource_reading *resources; /* array */

    struct profile_mapping *mappings;   /* array */
    struct profile_function *functions; /* array */
    struct profile_location *locations; /* array */
    struct profile_blame *blames;       /* array */
    struct profile_sample *samples;     /* array, in order of first appearance */

    struct interner strings, line_lists, stacks;
    struct id_index mapping_index, function_index, location_index, blame_index, sample_index;
};

struct profile_lines {
    const struct profile_line *lines; /* innermost first: all but the last are inlined calls */
    size_t count;
};

struct profile_stack {
    const uint32_t *locations; /* leaf first */
    size_t depth;
};

struct profile *profile_create(void);
void profile_destroy(struct profile *profile);
DECLARE_OWNED(profile);

/* Each gives the id of an equal entry, adding one if there is none. */
string_id profile_add_string(struct profile *profile, const char *text); /* NULL is empty */
string_id profile_add_bytes(struct profile *profile, const char *bytes, size_t size);
uint32_t profile_add_mapping(struct profile *profile, struct profile_mapping mapping);
uint32_t profile_add_function(struct profile *profile, struct profile_function function);
uint32_t profile_add_lines(struct profile *profile, const struct profile_line *lines, size_t count);
uint32_t profile_add_location(struct profile *profile, struct profile_location location);
uint32_t profile_add_stack(struct profile *profile, const uint32_t *locations, size_t depth);
uint32_t profile_add_blame(struct profile *profile, struct profile_blame blame);

/* A location that is only a name, as in folded text or a kernel stack. */
uint32_t profile_add_named_location(struct profile *profile, uint32_t mapping, string_id name);

/* Adds each stack of `from`, which may be `profile` itself, with `locations[id]` for each location.
 * Gives an array of the new stacks' ids, by the old. The caller frees it with arrfree(). */
uint32_t *profile_copy_stacks(struct profile *profile, const struct profile *from,
                              const uint32_t *locations);

/* Adds to the sample with the same stack and labels, if there is one. Gives its position. */
uint32_t profile_add_sample(struct profile *profile, struct profile_sample sample);

/* Leaves none, and gives the array. The caller must mend the timeline. */
struct profile_sample *profile_take_samples(struct profile *profile);

/* Lets `rewrite` change each sample, or drop it by returning false. Equal ones are then joined. */
void profile_rewrite_samples(struct profile *profile,
                             bool (*rewrite)(void *context, struct profile_sample *sample),
                             void *context);

/* The sample with its lock's holder's stack, thread name and walk_end in place of its own. If the
 * holder is unknown, they are all empty. */
struct profile_sample profile_blamed_sample(const struct profile *profile,
                                            struct profile_sample sample);

/* Whether its recorder kept order and the holders of locks, as ours has since format 2. */
static inline bool profile_is_detailed(const struct profile *profile)
{
    return profile->has_queued || profile->kernel_lacked_queued;
}

/* Whether it is a recording of ours in which queued time was not told apart. Other tools' profiles
 * of CPU time leave that time out. */
bool profile_counts_queued_as_running(const struct profile *profile);

/* For a profile in nanoseconds of threads' time: counts it in periods, like the one beside it. */
void profile_adopt_period(struct profile *profile, int64_t period);

/* Whether the weights of two profiles measure the same. Plain counts agree only with samples. */
bool profile_units_agree(const struct profile *left, const struct profile *right);

/* What the weights measure, such as "page faults" or "bytes of inuse_space". */
struct unit_text profile_describe_unit(const struct profile *profile);

/* Whether the location has no frames, or only an offset in its module for a name. */
bool profile_is_unnamed(const struct profile *profile, uint32_t location);

/* These three borrow from the profile until it is destroyed. */
static inline const char *profile_string(const struct profile *profile, string_id id)
{
    return profile->strings.entries[id].bytes;
}

static inline struct profile_lines profile_lines(const struct profile *profile, uint32_t location)
{
    struct interned list = profile->line_lists.entries[profile->locations[location].lines];
    return (struct profile_lines){list.bytes, list.size / sizeof(struct profile_line)};
}

static inline struct profile_stack profile_stack(const struct profile *profile, uint32_t stack)
{
    struct interned list = profile->stacks.entries[stack];
    return (struct profile_stack){list.bytes, list.size / sizeof(uint32_t)};
}

/* A weight as a count: one thread for one period. */
static inline double profile_count_of(const struct profile *profile, double weight)
{
    return profile->period ? weight / (double)profile->period : weight;
}
