/* Gunzips many small files, one after another, in the same memory. libdeflate does that in under
 * half of zlib's time, but only for a whole file, so pipes are left to formats/source.h. */
#pragma once

#include "base/error.h"

/* Zeroed, it is ready. */
struct gunzip {
    char *packed, *bytes; /* arrays: the latest file, and what it holds */
    struct libdeflate_decompressor *decompressor;
};

/* `fd` is a regular file. The error gives only the cause. */
bool gunzip_read(struct gunzip *gunzip, int fd, struct error *error);

void gunzip_clear(struct gunzip *gunzip);
