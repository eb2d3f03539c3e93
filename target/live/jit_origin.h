/* Where one process's perf map is to be found: perf-PID.map in its own /tmp, under the PID that it
 * sees. The directory is held open, so the map can be read after the process and its container
 * have gone. An origin never changes once made, and may be shared between threads. */
#pragma once

#include "symbolize/perf_map.h"

struct jit_origin;

/* `process` is the open /proc directory of a live thread. The result has one reference. */
struct jit_origin *jit_origin_create(int process);

/* Both accept NULL. */
struct jit_origin *jit_origin_retain(struct jit_origin *origin);
void jit_origin_release(struct jit_origin *origin);

/* What the map now says of `wanted`, a sorted array; or NULL. Warns if there is one that cannot be
 * used. */
struct perf_map *jit_origin_read_map(const struct jit_origin *origin,
                                     const struct file_address *wanted,
                                     const struct warner *warner);
