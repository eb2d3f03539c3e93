#include "store/unpacker.h"

#include <errno.h>
#include <libdeflate.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "profile/formats/source.h"

#define SIZE_LIMIT ((size_t)SOURCE_LIMIT_MIB << 20)

enum { FIRST_ROOM = 256 * 1024 };

static bool fail_size(struct error *error)
{
    return error_set(error, "it unpacks to over %d MiB, which is the limit", SOURCE_LIMIT_MIB);
}

static bool read_packed(struct unpacker *unpacker, int fd, struct error *error)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return error_set(error, "%s", strerror(errno));
    size_t size = (size_t)status.st_size;
    if (size == 0)
        return error_set(error, "it is empty");
    if (size > SIZE_LIMIT)
        return fail_size(error);
    arrsetlen(unpacker->packed, size);
    ssize_t got = read(fd, unpacker->packed, size);
    return (size_t)got == size ||
           error_set(error, "%s", got < 0 ? strerror(errno) : "it is cut short");
}

bool unpacker_read(struct unpacker *unpacker, int fd, struct error *error)
{
    if (!unpacker->decompressor && !(unpacker->decompressor = libdeflate_alloc_decompressor()))
        memory_exhausted();
    if (!read_packed(unpacker, fd, error))
        return false;
    for (size_t room = MAX(arrcap(unpacker->bytes), FIRST_ROOM), size;; room *= 2) {
        room = MIN(room, SIZE_LIMIT);
        arrsetlen(unpacker->bytes, room);
        size_t used = 0;
        enum libdeflate_result result = libdeflate_gzip_decompress_ex(
            unpacker->decompressor, unpacker->packed, arrlenu(unpacker->packed), unpacker->bytes,
            room, &used, &size);
        if (result == LIBDEFLATE_SUCCESS && used == arrlenu(unpacker->packed)) {
            arrsetlen(unpacker->bytes, size);
            return true;
        }
        if (result != LIBDEFLATE_INSUFFICIENT_SPACE)
            return error_set(error, "its gzip data is damaged or cut short");
        if (room == SIZE_LIMIT)
            return fail_size(error);
    }
}

void unpacker_clear(struct unpacker *unpacker)
{
    arrfree(unpacker->packed);
    arrfree(unpacker->bytes);
    libdeflate_free_decompressor(unpacker->decompressor);
}
