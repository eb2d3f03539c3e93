/* What the parts of the SVG writer share. */
#pragma once

#include <math.h>

#include "base/memory.h"
#include "flamegraph/layout.h"
#include "flamegraph/options.h"
#include "flamegraph/xml.h"
#include "profile/time_order.h"

enum {
    PICTURE_MARGIN = FLAMEGRAPH_MARGIN,
    PICTURE_HEADER = 64,
    PICTURE_FOOTER = 36,
    LABEL_PADDING = 4,
    SHORTEST_LABEL = 3, /* in characters */
};

struct picture {
    FILE *stream;
    const struct view *view;
    const struct flamegraph_options *options;
    struct layout layout;
    const struct weighed_run *runs; /* array: when the samples were taken; NULL if unknown */
    double scale;                   /* pixels for each unit of weight */
    double character_width; /* labels are monospaced, so what fits is known without the font */
    int header;             /* the heading's height, at least PICTURE_HEADER */
    long rows;              /* that are drawn */
    long height;
};

static inline double picture_count(const struct picture *picture, double weight)
{
    return profile_count_of(picture->view->profile, weight);
}

static inline bool picture_shows(const struct picture *picture, const struct box *box)
{
    return box->total * picture->scale >= flamegraph_min_pixels(picture->options);
}

/* Such as "mutex 60%, sleep 40%", or empty. Safe in XML. */
static inline const char *picture_waits(const struct picture *picture, uint32_t waits)
{
    return picture->layout.wait_texts.entries[waits].bytes;
}

static inline bool picture_counts_faults(const struct picture *picture)
{
    return picture->view->profile->event == EVENT_FAULTS;
}

static inline bool picture_blames(const struct picture *picture)
{
    return picture->view->options.mode == VIEW_BLAME;
}

/* What is counted, unless the options name it. */
static inline const char *picture_unit(const struct picture *picture, bool is_one)
{
    if (picture_counts_faults(picture))
        return is_one ? "fault" : "faults";
    return is_one ? "sample" : "samples";
}

/* The profile's own unit; NULL if it has none, or if the options name what is counted. */
static inline const struct unit *picture_own_unit(const struct picture *picture)
{
    const struct unit *unit = &picture->view->profile->unit;
    return unit->kind && !picture->options->count_name ? unit : NULL;
}

/* Such as "12 samples" or "59 ms", not yet safe in XML. The caller frees it. */
static inline char *picture_format_count(const struct picture *picture, double count)
{
    const char *unit = picture->options->count_name;
    count = round(count * picture->options->factor * 100) / 100;
    if (picture_own_unit(picture))
        return memory_copy_text(unit_show(picture_own_unit(picture), count).text);
    unit = unit ? unit : picture_unit(picture, count == 1);
    /* Whole numbers are the usual case, and faster to print (`make bench ONLY=svg`). */
    return count >= 0 && count < 1e15 && count == floor(count)
               ? memory_format("%lld %s", (long long)count, unit)
               : memory_format("%.15g %s", count, unit);
}

static inline void picture_write_count(const struct picture *picture, double count)
{
    SCOPED(pointer_free) char *text = picture_format_count(picture, count);
    xml_write(picture->stream, text);
}

static inline bool picture_draws(const struct picture *picture, const struct box *box)
{
    return box->depth < picture->rows && picture_shows(picture, box);
}
