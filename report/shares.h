/* How much of a profile each frame has, itself and with its callees, and how sure that is. */
#pragma once

#include "profile/statistics.h"
#include "profile/view.h"

/* A merged profile can have many blocks. Neighbours are joined until there are at most this many.
 */
enum { MOST_JOINED_BLOCKS = 32 };

/* The weight of all samples in each block of time. */
struct blocks {
    size_t count;   /* 1 if any sample has no block */
    uint32_t first; /* the lowest label */
    uint32_t width; /* labels in each; 0 if there are none */
    double weights[MOST_JOINED_BLOCKS];
    double total;
};

struct blocks blocks_of(const struct profile *profile);

static inline size_t blocks_index(const struct blocks *blocks, const struct profile_sample *sample)
{
    return blocks->width ? (sample->labels.block - blocks->first) / blocks->width : 0;
}

/* The share of all weight, from a weight for each block. */
static inline struct estimate blocks_share(const struct blocks *blocks, const double *weights)
{
    return estimate_ratio(weights, blocks->weights, blocks->count);
}

struct frame_share {
    uint32_t frame;
    struct estimate self, total; /* a recursive frame counts once in a stack */
};

/* An array with an entry for each of the view's frames, in the same order. The caller frees it. */
struct frame_share *shares_of_frames(const struct view *view, const struct blocks *blocks);
