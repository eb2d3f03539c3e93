/* Gunzips many small files, one after another, in the same memory. It uses libdeflate, which is
 * faster than zlib (`make bench ONLY=day`) but needs the whole file, so other input goes through
 * profile/formats/input_stream.h. */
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
