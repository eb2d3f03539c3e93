/* Call sites, which a view's stacks leave out: for each frame of each sample, the function and the
 * line or address from which it called the next frame. */
#pragma once

#include "profile/view.h"

struct call_step {
    uint32_t function; /* VIEW_NO_FUNCTION if there is none */
    uint32_t location;
    uint32_t line; /* 0 if unknown */
    /* Equal for steps on one source line or, where there is no line, at one address. 0 if neither
     * is known. */
    uint32_t site;
};

/* A stack's steps, leaf first. */
struct call_path {
    size_t start, count;
};

struct call_steps {
    const struct view *view;
    struct call_step *steps; /* array; the first stands for frames that are not code */
    uint32_t *path_steps;    /* array */
    struct call_path *paths; /* by the profile's stack */
};

struct call_steps call_steps_of(const struct view *view);
void call_steps_clear(struct call_steps *steps);

/* The step of the frame that lies `height` frames from the leaf. */
static inline const struct call_step *call_step_at(const struct call_steps *steps,
                                                   struct call_path path, size_t height)
{
    return &steps->steps[height < path.count ? steps->path_steps[path.start + height] : 0];
}
