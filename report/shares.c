#include "report/shares.h"

#include <sys/param.h>

#include "base/array.h"

struct blocks blocks_of(const struct profile *profile)
{
    uint32_t first = UINT32_MAX, last = 0;
    array_each(sample, profile->samples) {
        first = MIN(first, sample->labels.block);
        last = MAX(last, sample->labels.block);
    }
    struct blocks blocks = {.count = 1};
    if (first && last) {
        blocks.first = first;
        blocks.width = (last - first) / MOST_JOINED_BLOCKS + 1;
        blocks.count = (last - first) / blocks.width + 1;
    }
    array_each(sample, profile->samples) {
        blocks.weights[blocks_index(&blocks, sample)] += sample->weight;
        blocks.total += sample->weight;
    }
    return blocks;
}

struct frame_share *shares_of_frames(const struct view *view, const struct blocks *blocks)
{
    size_t frames = arrlenu(view->frames), width = blocks->count;
    SCOPED(pointer_free) double *self = memory_allocate(frames * width, sizeof *self);
    SCOPED(pointer_free) double *total = memory_allocate(frames * width, sizeof *total);
    SCOPED(pointer_free) size_t *counted_for = memory_allocate(frames, sizeof *counted_for);
    for (size_t i = 0; i < arrlenu(view->profile->samples); i++) {
        const struct profile_sample *sample = &view->profile->samples[i];
        struct view_stack stack = view_stack(view, view->sample_stacks[i]);
        size_t block = blocks_index(blocks, sample);
        self[view_entry_frame(stack.entries[stack.depth - 1]) * width + block] += sample->weight;
        for (size_t level = 0; level < stack.depth; level++) {
            uint32_t frame = view_entry_frame(stack.entries[level]);
            if (counted_for[frame] != i + 1)
                total[frame * width + block] += sample->weight;
            counted_for[frame] = i + 1;
        }
    }
    struct frame_share *shares = NULL;
    for (uint32_t frame = 0; frame < frames; frame++)
        arrput(shares, ((struct frame_share){frame, blocks_share(blocks, self + frame * width),
                                             blocks_share(blocks, total + frame * width)}));
    return shares;
}
