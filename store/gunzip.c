#include "store/gunzip.h"

#include <errno.h>
#include <libdeflate.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "profile/formats/input_stream.h"

#define SIZE_LIMIT ((size_t)INPUT_LIMIT_MIB << 20)

enum { FIRST_ROOM = 256 * 1024 };

static bool fail_size(struct error *error)
{
    return error_set(error, "it unpacks to over %d MiB, which is the limit", INPUT_LIMIT_MIB);
}

static bool read_packed(struct gunzip *gunzip, int fd, struct error *error)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return error_set(error, "%s", strerror(errno));
    size_t size = (size_t)status.st_size;
    if (size == 0)
        return error_set(error, "it is empty");
    if (size > SIZE_LIMIT)
        return fail_size(error);
    arrsetlen(gunzip->packed, size);
    ssize_t got = read(fd, gunzip->packed, size);
    return (size_t)got == size ||
           error_set(error, "%s", got < 0 ? strerror(errno) : "it is cut short");
}

bool gunzip_read(struct gunzip *gunzip, int fd, struct error *error)
{
    if (!gunzip->decompressor && !(gunzip->decompressor = libdeflate_alloc_decompressor()))
        memory_exhausted();
    if (!read_packed(gunzip, fd, error))
        return false;
    for (size_t room = MAX(arrcap(gunzip->bytes), FIRST_ROOM), size;; room *= 2) {
        room = MIN(room, SIZE_LIMIT);
        arrsetlen(gunzip->bytes, room);
        size_t used = 0;
        enum libdeflate_result result = libdeflate_gzip_decompress_ex(
            gunzip->decompressor, gunzip->packed, arrlenu(gunzip->packed), gunzip->bytes, room,
            &used, &size);
        if (result == LIBDEFLATE_SUCCESS && used == arrlenu(gunzip->packed)) {
            arrsetlen(gunzip->bytes, size);
            return true;
        }
        if (result != LIBDEFLATE_INSUFFICIENT_SPACE)
            return error_set(error, "its gzip data is damaged or cut short");
        if (room == SIZE_LIMIT)
            return fail_size(error);
    }
}

void gunzip_clear(struct gunzip *gunzip)
{
    arrfree(gunzip->packed);
    arrfree(gunzip->bytes);
    libdeflate_free_decompressor(gunzip->decompressor);
}
