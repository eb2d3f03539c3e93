#include "daemon/result_writer.h"

#include <sys/param.h>

#include "base/memory.h"
#include "base/text.h"
#include "daemon/log_rate_limit.h"
#include "sampler/naming.h"

/* A binary's names are forgotten once it has been in none of this many windows. */
enum { NAME_CACHE_WINDOWS = 6 };
#define LONGEST_NAME_CACHE_AGE (60 * SECOND)

struct result_writer {
    struct result_writer_options options;
    struct writer *writer;
    struct name_cache *names;
    int saved, failed; /* in this round */
    long long lost;    /* windows, since writing began to fail */
    bool is_failing;
    struct log_rate_limit failure_lines;
};

struct result_writer *result_writer_create(const struct result_writer_options *options,
                                           int64_t window, struct error *error)
{
    struct writer *writer =
        writer_create(options->directory, &options->writer, options->warner, error);
    if (!writer)
        return NULL;
    struct result_writer *results = NEW(struct result_writer);
    *results = (struct result_writer){
        .options = *options,
        .writer = writer,
        .names = name_cache_create(MIN(NAME_CACHE_WINDOWS * window, LONGEST_NAME_CACHE_AGE))};
    return results;
}

void result_writer_destroy(struct result_writer *results)
{
    name_cache_destroy(results->names);
    writer_destroy(results->writer);
    free(results);
}

static void note_failure(struct result_writer *results, const struct error *error)
{
    if (!results->is_failing)
        log_rate_limit_say(
            &results->failure_lines, results->options.log,
            "warning: %s. Sampling goes on, but nothing is saved until that is mended",
            error->message);
    results->is_failing = true;
    results->failed++;
}

void result_writer_add_window(struct result_writer *results, const char *target,
                              const struct stack_counts *counts, struct window_time time)
{
    if (!counts->profile->samples)
        return;
    OWNED(profile) *profile = naming_name_counts(counts, results->options.search, results->names);
    profile->start_time = time.start;
    profile->duration = time.span;
    profile->command = profile_add_string(profile, target);
    if (results->options.on_window)
        results->options.on_window(results->options.context, profile);
    struct error error;
    if (writer_add_window(results->writer, target, profile, &error)) {
        results->saved++;
    } else {
        results->lost++;
        note_failure(results, &error);
    }
}

void result_writer_end_round(struct result_writer *results)
{
    if (results->is_failing && results->saved && !results->failed) {
        log_rate_limit_say(&results->failure_lines, results->options.log,
                           "saving again; %lld window%s lost", results->lost,
                           text_plural(results->lost));
        results->is_failing = false;
        results->lost = 0;
    }
    /* Symbolizing a window sweeps the cache too, but a target that is down has no windows. */
    if (!results->saved && !results->failed)
        name_cache_sweep(results->names);
    results->saved = results->failed = 0;
    writer_trim(results->writer);
}

bool result_writer_add_incident(struct result_writer *results, const char *target,
                                const struct incident *incident)
{
    struct error error;
    SCOPED(pointer_free)
    char *path = writer_add_incident(results->writer, target, incident->kind, incident->text,
                                     incident->json, &error);
    if (path)
        warner_say(results->options.log, "%s: %s; see %s", target, incident->summary, path);
    else
        note_failure(results, &error);
    return path != NULL;
}

void result_writer_add_restart(struct result_writer *results, const char *target)
{
    struct error error;
    if (!writer_add_restart(results->writer, target, &error))
        note_failure(results, &error);
}
