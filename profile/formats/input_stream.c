#include "profile/formats/input_stream.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <zlib.h>

#include "base/array.h"

enum { BLOCK_SIZE = 64 * 1024 };

bool input_stream_open(struct input_stream *input, int fd, const char *name, struct error *error)
{
    *input = (struct input_stream){.name = name};
    int own_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (own_fd < 0)
        return error_set(error, "cannot read %s: %s", name, strerror(errno));
    input->file = gzdopen(own_fd, "r");
    if (!input->file)
        memory_exhausted();
    return true;
}

void input_stream_clear(struct input_stream *input)
{
    gzclose(input->file);
    arrfree(input->bytes);
}

bool input_stream_read_more(struct input_stream *input, struct error *error)
{
    size_t kept = arrlenu(input->bytes);
    int status, size = gzread(input->file, arraddnptr(input->bytes, BLOCK_SIZE), BLOCK_SIZE);
    gzerror(input->file, &status);
    if (status != Z_OK)
        return error_set(error, "cannot read %s: %s", input->name,
                         status == Z_ERRNO ? strerror(errno)
                                           : "its gzip data is damaged or cut short");
    arrsetlen(input->bytes, kept + (size_t)size);
    input->has_ended = size < BLOCK_SIZE;
    return true;
}

bool input_stream_read_all(struct input_stream *input, struct error *error)
{
    while (!input->has_ended) {
        if (!input_stream_read_more(input, error))
            return false;
        if (arrlenu(input->bytes) > (size_t)INPUT_LIMIT_MIB << 20)
            return error_set(error, "cannot read %s: it unpacks to over %d MiB, which is the limit",
                             input->name, INPUT_LIMIT_MIB);
    }
    return true;
}
