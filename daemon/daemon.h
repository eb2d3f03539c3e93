/* Samples targets without end, into a store.
 *
 * The sampler's thread only counts. Everything that can be slow (searching for names, naming,
 * writing, logging) is done by the caller's thread while sampling goes on. */
#pragma once

#include "daemon/result_writer.h"
#include "target/live/selector.h"

/* All that it points to must outlive the daemon. */
struct daemon_options {
    const char **targets;       /* array, of names and PIDs */
    struct selector *selectors; /* array */
    uid_t *users;               /* array: only their processes match; NULL for anyone's */
    int64_t window;             /* whole milliseconds */
    struct sampler_options sampler;
    struct result_writer_options results;
    int64_t stall; /* a wait for a lock that lasts this long is an incident; 0 for none */
};

struct daemon;

/* Fails if a PID cannot be sampled or the store cannot be used; a name may be absent. */
struct daemon *daemon_create(const struct daemon_options *options, struct error *error);
void daemon_destroy(struct daemon *daemon);
DECLARE_OWNED(daemon);

enum daemon_outcome {
    DAEMON_INTERRUPTED, /* it is still sampling */
    DAEMON_OVER,        /* all targets were PIDs, and have gone */
};

/* Works until `fd` is readable. */
enum daemon_outcome daemon_run(struct daemon *daemon, int fd);

/* Saves the open window, and opens the next. */
void daemon_close_window(struct daemon *daemon);

/* Releases every thread and saves the open window. Nothing is sampled until the next run. */
void daemon_pause(struct daemon *daemon);

/* Only while it is paused. */
struct sampler_stats daemon_stats(const struct daemon *daemon);
