/* pprof's gzipped protocol buffer, which is our native format. */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "profile/profile.h"

/* Saved files hold these constants. This is raised only if an older reader would misread them. A
 * profile that is not profile_is_detailed() is still written as format 1. */
enum { PPROF_VERSION = 2 };

/* Comments for what pprof has no field for. Its own tools hide those that start with '#'. A note on
 * an entry is "ID\nNAME\nVALUE", so that it lapses if another tool renumbers the entries. */
#define PPROF_NOTE_VERSION "#stacktap format "
#define PPROF_NOTE_COMMAND "#stacktap command "
#define PPROF_NOTE_ALIASES "#stacktap aliases "
#define PPROF_NOTE_KIND "#stacktap kind "
#define PPROF_NOTE_RESOURCES "#stacktap resources "
#define PPROF_NOTE_TIMELINE "#stacktap timeline "
#define PPROF_NOTE_LACKS_QUEUED "#stacktap lacks queued"
#define PPROF_NOTE_LACKS_STATES "#stacktap lacks states"
#define PPROF_NOTE_LACKS_STACKS "#stacktap lacks stacks"

#define PPROF_FAULTS_TYPE "page_faults"

static inline const char *pprof_kind_name(enum code_kind kind)
{
    static const char *const names[] = {
        [CODE_UNKNOWN] = "unknown", [CODE_PROGRAM] = "program",
        [CODE_LIBRARY] = "library", [CODE_KERNEL] = "kernel",
        [CODE_JIT] = "jit",         [CODE_PYTHON] = "python",
        [CODE_JAVA] = "java",       [CODE_JAVASCRIPT] = "javascript",
    };
    return names[kind];
}

struct pprof_scrape {
    const char *time_type;      /* in place of "wall" */
    const char *const *targets; /* a sample's `pid` is a position in this, from 1 */
};

/* Writes the samples and only what they refer to. Equal profiles give equal bytes. `scrape` is NULL
 * for a file of our own; a scraper gets the label "target" in place of "pid". */
void pprof_write(FILE *stream, const struct profile *profile, const struct pprof_scrape *scrape);

/* Whether our reader would accept what pprof_write() writes. A merge can exceed the reader's limits
 * even though no input did. The error gives only the cause. */
bool pprof_check_readable(const struct profile *profile, struct error *error);

/* Whether these first bytes of a file, gunzipped, are pprof's rather than text. */
bool pprof_recognises(const char *bytes, size_t size);

/* What a file holds besides its tables. */
struct pprof_content {
    int64_t period, start_time, duration;
    string_id command;
    enum profile_event event;
    struct unit unit;
    bool has_queued;
    struct resource_reading *resources; /* array */
    struct profile_sample *samples;     /* array; equal ones are not yet joined */
};

/* For reading many files into one profile: adds a file's strings, locations and stacks to it, and
 * leaves the rest to the caller, so that a damaged file adds no samples. `content` is zeroed or
 * comes from an earlier call; the caller frees its arrays. A timeline is not read. */
bool pprof_read_content(const char *bytes, size_t size, struct profile *profile,
                        struct pprof_content *content, struct error *error);

/* Fills a new profile from a whole gunzipped file. The error gives only the cause. */
bool pprof_read(const char *bytes, size_t size, struct profile *profile, struct error *error);

/* The same, by the values of the sample type with that name. NULL is the file's default. */
bool pprof_read_type(const char *bytes, size_t size, const char *type, struct profile *profile,
                     struct error *error);
