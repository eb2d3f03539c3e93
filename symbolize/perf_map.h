/* The names that a JIT compiler gives its code, as lines of "START SIZE name" with both numbers in
 * hex. Where lines overlap, the later one holds. The bytes are untrusted: a line that is not of
 * that form is passed over. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/scope.h"
#include "symbolize/elf/address.h"

enum { PERF_MAP_LARGEST_FILE = 256 << 20, PERF_MAP_MOST_LINES = 4 << 20 };

struct perf_map;

/* Fails only past the limits above; `fd` is borrowed. Unless `wanted`, a sorted array, is NULL, it
 * keeps only the lines that cover one of those addresses, which is far quicker. */
struct perf_map *perf_map_read(int fd, const struct file_address *wanted, struct error *error);

void perf_map_destroy(struct perf_map *map);
DECLARE_OWNED(perf_map);

/* The name of the code at `address`, or NULL. Borrowed until perf_map_destroy(). */
const char *perf_map_find(const struct perf_map *map, uint64_t address);
