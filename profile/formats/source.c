#include "profile/formats/source.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <zlib.h>

#include "base/array.h"

enum { BLOCK_SIZE = 64 * 1024 };

bool source_open(struct source *source, int fd, const char *name, struct error *error)
{
    *source = (struct source){.name = name};
    int own_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (own_fd < 0)
        return error_set(error, "cannot read %s: %s", name, strerror(errno));
    source->file = gzdopen(own_fd, "r");
    if (!source->file)
        memory_exhausted();
    return true;
}

void source_clear(struct source *source)
{
    gzclose(source->file);
    arrfree(source->bytes);
}

bool source_read_more(struct source *source, struct error *error)
{
    size_t kept = arrlenu(source->bytes);
    int status, size = gzread(source->file, arraddnptr(source->bytes, BLOCK_SIZE), BLOCK_SIZE);
    gzerror(source->file, &status);
    if (status != Z_OK)
        return error_set(error, "cannot read %s: %s", source->name,
                         status == Z_ERRNO ? strerror(errno)
                                           : "its gzip data is damaged or cut short");
    arrsetlen(source->bytes, kept + (size_t)size);
    source->has_ended = size < BLOCK_SIZE;
    return true;
}

bool source_read_all(struct source *source, struct error *error)
{
    while (!source->has_ended) {
        if (!source_read_more(source, error))
            return false;
        if (arrlenu(source->bytes) > (size_t)SOURCE_LIMIT_MIB << 20)
            return error_set(error, "cannot read %s: it unpacks to over %d MiB, which is the limit",
                             source->name, SOURCE_LIMIT_MIB);
    }
    return true;
}
