/* Writes the frames that the viewer's tables refer to, each when it is first needed. */
#pragma once

#include "flamegraph/picture.h"

struct frame_table {
    const struct picture *picture;
    uint32_t *places; /* by frame: its place among those written, from 1 */
    uint32_t count;

    /* The same for the origins of functions that share a name. */
    struct view *namesakes; /* NULL until it is needed */
    uint32_t *origin_places;
    uint32_t origin_count;
    double *weights; /* by frame of `namesakes`; all 0 between calls */
};

struct frame_table frame_table_start(const struct picture *picture);
void frame_table_clear(struct frame_table *table);

/* Gives the frame's place, from 0. */
uint32_t frame_table_add(struct frame_table *table, uint32_t frame);

/* If the range's frame has namesakes, finds the functions that it stands for in these stacks.
 * Appends the places of their origins to an array, the heaviest first. */
void frame_table_add_origins(struct frame_table *table, const struct stack_partition *partition,
                             const struct stack_range *range, uint32_t **places);
