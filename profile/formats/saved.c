#include "profile/formats/saved.h"

#include "base/array.h"
#include "profile/formats/gperftools.h"
#include "profile/formats/pprof.h"
#include "profile/formats/text_survey.h"

/* zstd gives nothing until it has a whole block, of up to 128 KiB. */
enum { SNIFFED_SIZE = 160 << 10 };

static const struct binary_format {
    const char *name;
    bool (*recognises)(const char *bytes, size_t size);
    bool (*read)(const char *bytes, size_t size, struct profile *profile, struct error *error);
    /* NULL if a file has only one kind of value. */
    bool (*read_event)(const char *bytes, size_t size, const char *event, struct profile *profile,
                       struct error *error);
} formats[] = {
    {"gperftools", gperftools_recognises, gperftools_read, NULL},
    {"pprof", pprof_recognises, pprof_read, pprof_read_type},
};

static bool fail_event(const struct input_stream *input, struct error *error)
{
    return error_set(error,
                     "--event chooses among the events of perf script or the sample types of a "
                     "pprof file, and %s is neither",
                     input->name);
}

static bool read_binary(const struct binary_format *format, struct input_stream *input,
                        const char *event, struct profile *profile, struct error *error)
{
    if (event && !format->read_event)
        return fail_event(input, error);
    if (!input_stream_read_all(input, error))
        return false;
    size_t size = arrlenu(input->bytes);
    return (event ? format->read_event(input->bytes, size, event, profile, error)
                  : format->read(input->bytes, size, profile, error)) ||
           error_wrap(error, "cannot read %s as a %s profile", input->name, format->name);
}

static bool read_text(struct input_stream *input, const struct read_options *options,
                      struct profile *profile, const struct warner *warner, struct error *error)
{
    struct text_survey survey;
    if (!text_survey_take(input, &survey, error))
        return false;
    if (options->event && !(survey.format && survey.format->has_events))
        return fail_event(input, error);
    return survey.format
               ? survey.format->read(input, options, profile, warner, error)
               : folded_read(input, &options->folded, survey.foreign, profile, warner, error);
}

static bool read_source(struct input_stream *input, const struct read_options *options,
                        struct profile *profile, const struct warner *warner, struct error *error)
{
    while (!input->has_ended && arrlenu(input->bytes) < SNIFFED_SIZE)
        if (!input_stream_read_more(input, error))
            return false;
    size_t size = arrlenu(input->bytes);
    SCOPED(pointer_free)
    char *foreign = foreign_describe_binary(input->bytes, size,
                                            strchr(input->name, ' ') ? "FILE" : input->name);
    if (foreign)
        return error_set(error, "%s %s", input->name, foreign);
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (formats[i].recognises(input->bytes, size))
            return read_binary(&formats[i], input, options->event, profile, error);
    return read_text(input, options, profile, warner, error);
}

struct profile *saved_read_with(int fd, const char *name, const struct read_options *options,
                                const struct warner *warner, struct error *error)
{
    SCOPED(input_stream_clear) struct input_stream input = {0};
    OWNED(profile) *profile = profile_create();
    if (!input_stream_open(&input, fd, name, error) ||
        !read_source(&input, options, profile, warner, error))
        return NULL;
    return TAKE(profile);
}
