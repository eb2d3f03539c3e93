/* Where one process's perf map is to be found: perf-PID.map in its own /tmp, under the PID that it
 * sees. The directory is held open, so the map can be read after the process and its container
 * have gone. It never changes once made, and may be shared between threads. */
#pragma once

#include "symbolize/name_batch.h"

struct perf_map_source;

/* `process` is the open /proc directory of a live thread. The result has one reference. */
struct perf_map_source *perf_map_source_create(int process);

/* Both accept NULL. */
struct perf_map_source *perf_map_source_retain(struct perf_map_source *origin);
void perf_map_source_release(struct perf_map_source *origin);

/* Has a worker read the map, and gives `receive` one frame for each of `wanted`, a sorted array:
 * "[jit]" where the map has no name. Warns if there is a map that cannot be used. */
void perf_map_source_name(const struct perf_map_source *origin, const struct file_address *wanted,
                          const struct warner *warner, name_receiver *receive, void *context);
