/* Reads any part of a file that zstd has compressed, in bounded memory and with no copy on disk.
 *
 * The format can only be unpacked from its start. So a pass keeps the pages that it was told to
 * expect, and others while there is room; a read of any other page behind it starts a new pass. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/scope.h"

struct zstd_reader;

/* Borrows `fd`, and uses only pread() on it. */
struct zstd_reader *zstd_reader_create(int fd);
void zstd_reader_destroy(struct zstd_reader *reader);
DECLARE_OWNED(zstd_reader);

/* Says that these bytes will be read later. */
void zstd_reader_expect(struct zstd_reader *reader, uint64_t offset, uint64_t size);

/* Gives how many bytes there were. Damaged data counts as the end. */
size_t zstd_reader_read(struct zstd_reader *reader, uint64_t offset, void *bytes, size_t size);

/* How many bytes there are, or `most` if there are more. */
uint64_t zstd_reader_size_up_to(struct zstd_reader *reader, uint64_t most);

/* libzstd's words for the damage that ended the data; or NULL. */
const char *zstd_reader_damage(const struct zstd_reader *reader);

/* Whether a read failed because it would have taken too many passes. */
bool zstd_reader_gave_up(const struct zstd_reader *reader);
