#include "daemon/archive.h"

#include <sys/param.h>

#include "base/memory.h"
#include "base/text.h"
#include "daemon/rate_limit.h"
#include "sampler/naming.h"

/* A binary's names are forgotten once it has been in none of this many windows. */
enum { NAMING_PATIENCE_WINDOWS = 6 };
#define LONGEST_NAMING_PATIENCE (60 * SECOND)

struct archive {
    struct archive_options options;
    struct writer *writer;
    struct name_cache *names;
    int saved, failed; /* in this round */
    long long lost;    /* windows, in this spell of failures */
    bool is_failing;
    struct rate_limit spells;
};

struct archive *archive_create(const struct archive_options *options, int64_t window,
                               struct error *error)
{
    struct writer *writer =
        writer_create(options->directory, &options->writer, options->warner, error);
    if (!writer)
        return NULL;
    struct archive *archive = NEW(struct archive);
    *archive = (struct archive){
        .options = *options,
        .writer = writer,
        .names = name_cache_create(MIN(NAMING_PATIENCE_WINDOWS * window, LONGEST_NAMING_PATIENCE))};
    return archive;
}

void archive_destroy(struct archive *archive)
{
    name_cache_destroy(archive->names);
    writer_destroy(archive->writer);
    free(archive);
}

static void note_failure(struct archive *archive, const struct error *error)
{
    if (!archive->is_failing)
        rate_limit_say(&archive->spells, archive->options.log,
                       "warning: %s. Sampling goes on, but nothing is saved until that is mended",
                       error->message);
    archive->is_failing = true;
    archive->failed++;
}

void archive_add_window(struct archive *archive, const char *target,
                        const struct stack_counts *counts, struct window_time time)
{
    if (!counts->profile->samples)
        return;
    OWNED(profile) *profile = naming_name_counts(counts, archive->options.search, archive->names);
    profile->start_time = time.start;
    profile->duration = time.span;
    profile->command = profile_add_string(profile, target);
    if (archive->options.observe)
        archive->options.observe(archive->options.context, profile);
    struct error error;
    if (writer_add_window(archive->writer, target, profile, &error)) {
        archive->saved++;
    } else {
        archive->lost++;
        note_failure(archive, &error);
    }
}

void archive_end_round(struct archive *archive)
{
    if (archive->is_failing && archive->saved && !archive->failed) {
        rate_limit_say(&archive->spells, archive->options.log, "saving again; %lld window%s lost",
                       archive->lost, text_plural(archive->lost));
        archive->is_failing = false;
        archive->lost = 0;
    }
    /* Naming does it otherwise. Workers and binaries must not be kept for a target that is down. */
    if (!archive->saved && !archive->failed)
        name_cache_sweep(archive->names);
    archive->saved = archive->failed = 0;
    writer_trim(archive->writer);
}

bool archive_add_incident(struct archive *archive, const char *target,
                          const struct incident *incident)
{
    struct error error;
    SCOPED(pointer_free)
    char *path = writer_add_incident(archive->writer, target, incident->kind, incident->text,
                                     incident->json, &error);
    if (path)
        warner_say(archive->options.log, "%s: %s; see %s", target, incident->summary, path);
    else
        note_failure(archive, &error);
    return path != NULL;
}
