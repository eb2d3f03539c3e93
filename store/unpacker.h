/* Gunzips many small files, one after another, in the same memory. libdeflate does that in under
 * half of zlib's time, but only for a whole file, so pipes are left to formats/source.h. */
#pragma once

#include "base/error.h"

/* Zeroed, it is ready. */
struct unpacker {
    char *packed, *bytes; /* arrays: the latest file, and what it holds */
    struct libdeflate_decompressor *decompressor;
};

/* `fd` is a regular file. The error gives only the cause. */
bool unpacker_read(struct unpacker *unpacker, int fd, struct error *error);

void unpacker_clear(struct unpacker *unpacker);
