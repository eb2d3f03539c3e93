/* Names windows and puts them and incidents into the store. A store that cannot be written to is
 * logged, once, and tried again with the next window. */
#pragma once

#include "daemon/incidents/incident.h"
#include "daemon/schedule.h"
#include "sampler/sampler.h"
#include "store/writer.h"
#include "symbolize/debug_files/debug_search.h"

/* All that it points to must outlive the archive. */
struct archive_options {
    const char *directory;
    struct writer_options writer;
    const struct debug_search *search;
    const struct warner *log, *warner;

    /* Is shown each window, saved or not. May be NULL. */
    void (*observe)(void *context, const struct profile *window);
    void *context;
};

struct archive;

struct archive *archive_create(const struct archive_options *options, int64_t window,
                               struct error *error);
void archive_destroy(struct archive *archive);
DECLARE_OWNED(archive);

/* A tally with no samples leaves no file. */
void archive_add_window(struct archive *archive, const char *target,
                        const struct stack_counts *counts, struct window_time time);

/* Follows the windows of all targets, even if none had samples. */
void archive_end_round(struct archive *archive);

bool archive_add_incident(struct archive *archive, const char *target,
                          const struct incident *incident);
