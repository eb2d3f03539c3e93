/* Reads a range of the store for a request, or says why it has no samples. */
#pragma once

#include "base/timestamp.h"
#include "flamegraph/options.h"
#include "server/handlers/handlers.h"

struct loaded_range {
    struct profile *profile;   /* not yet filtered */
    struct period_text period; /* of the windows that were read */
    size_t damaged;            /* windows that were skipped */
};

/* Fills a zeroed loaded. A window that `other`, which may be NULL, has more of is left to it. */
enum status loaded_range_read(struct loaded_range *loaded, struct response *response,
                              const struct store_range *range, const struct store_range *other,
                              bool keeps_blocks);
void loaded_range_clear(struct loaded_range *loaded);

/* A sentence about so many damaged windows, which the caller frees; NULL for none. */
char *loaded_range_warning(size_t damaged);

/* The query's options for a picture. Warns of damaged windows in `insights`, which it borrows. */
struct flamegraph_options loaded_range_style(const struct query *query, size_t damaged,
                                             struct flamegraph_insights *insights);
