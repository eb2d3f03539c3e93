#include "profile/formats/saved.h"

#include "base/array.h"
#include "profile/formats/gperftools.h"
#include "profile/formats/pprof.h"

static const struct binary_format {
    const char *name;
    bool (*recognises)(const char *bytes, size_t size);
    bool (*read)(const char *bytes, size_t size, struct profile *profile, struct error *error);
} formats[] = {
    {"gperftools", gperftools_recognises, gperftools_read},
    {"pprof", pprof_recognises, pprof_read},
};

static bool read_source(struct input_stream *input, const struct folded_options *folded,
                        struct profile *profile, const struct warner *warner, struct error *error)
{
    for (const struct binary_format *format = formats; format < formats + COUNT_OF(formats);
         format++)
        if (format->recognises(input->bytes, arrlenu(input->bytes)))
            return input_stream_read_all(input, error) &&
                   (format->read(input->bytes, arrlenu(input->bytes), profile, error) ||
                    error_wrap(error, "cannot read %s as a %s profile", input->name, format->name));
    return folded_read(input, folded, profile, warner, error);
}

struct profile *saved_read(int fd, const char *name, const struct folded_options *folded,
                           const struct warner *warner, struct error *error)
{
    SCOPED(input_stream_clear) struct input_stream input = {0};
    OWNED(profile) *profile = profile_create();
    if (!input_stream_open(&input, fd, name, error) || !input_stream_read_more(&input, error) ||
        !read_source(&input, folded, profile, warner, error))
        return NULL;
    return TAKE(profile);
}
