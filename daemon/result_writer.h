/* Symbolizes windows, and writes them and incidents to the store. If the store cannot be written
 * to, that is logged once, and it is tried again with the next window. */
#pragma once

#include "daemon/incidents/incident.h"
#include "daemon/schedule.h"
#include "sampler/sampler.h"
#include "store/writer.h"
#include "symbolize/debug_files/debug_search.h"

/* All that it points to must outlive the writer. */
struct result_writer_options {
    const char *directory;
    struct writer_options writer;
    const struct debug_search *search;
    const struct warner *log, *warner;

    /* Called for each window, saved or not. May be NULL. */
    void (*on_window)(void *context, const struct profile *window);
    void *context;
};

struct result_writer;

struct result_writer *result_writer_create(const struct result_writer_options *options,
                                           int64_t window, struct error *error);
void result_writer_destroy(struct result_writer *results);
DECLARE_OWNED(result_writer);

/* Counts with no samples leave no file. */
void result_writer_add_window(struct result_writer *results, const char *target,
                              const struct stack_counts *counts, struct window_time time);

/* Call it after adding the windows of all targets, even if none had samples. */
void result_writer_end_round(struct result_writer *results);

bool result_writer_add_incident(struct result_writer *results, const char *target,
                                const struct incident *incident);

void result_writer_add_restart(struct result_writer *results, const char *target);
