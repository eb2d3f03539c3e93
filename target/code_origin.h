/* Which file an executable mapping's code comes from.
 *
 * Mostly the mapping says so. But BOLT's runtime and several servers copy their code to huge pages,
 * which then take its place and show as anonymous or deleted. Those are known by lying where the
 * headers of a loaded file say that its code is. */
#pragma once

#include "target/live/maps.h"
#include "target/loaded_image.h"

struct code_origin {
    struct map_entry file; /* a mapping of the file, with the address of its header */
    bool is_generated;     /* there is no file */
    bool is_copy;
    struct load_bias bias; /* of a copy */
};

/* Saves reading the same headers for each mapping of a JIT compiler. Start with a zeroed one. */
struct code_origin_cache {
    uint64_t header;
    struct image_outline outline;
};

struct code_origin code_origin_find(struct code_origin_cache *cache, struct remote remote,
                                    const struct code_entry *entry);
