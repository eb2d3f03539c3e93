#include <string.h>

#include "base/array.h"
#include "flamegraph/change.h"
#include "flamegraph/xml.h"

/* viewer.css has classes r0 to r4 for running and w0 to w4 for waiting, and these greys. */
enum { SHADE_COUNT = 5, SHADE_GROUP = 5, SHADE_TRUNCATED = 6, SHORTEST_LABEL = 3 };

static const char *name_of(const struct picture *picture, const struct box *box)
{
    if (box->depth == 0)
        return box->has_vanished ? "[vanished]" : "all";
    return picture->view->frames[box->frame].name;
}

/* By name, so that a function looks the same in every graph. */
static unsigned shade_of(const struct picture *picture, const struct box *box)
{
    if (box->depth == 0)
        return SHADE_GROUP;
    const struct view_frame *frame = &picture->view->frames[box->frame];
    if (frame->role != FRAME_CODE)
        return frame->role == FRAME_THREAD ? SHADE_GROUP : SHADE_TRUNCATED;
    return hash_bytes(frame->name, strlen(frame->name)) % SHADE_COUNT;
}

/* Roots have no frame, so theirs are the two slots after the frames'. */
static size_t name_slot(const struct picture *picture, const struct box *box)
{
    return box->depth ? box->frame : arrlenu(picture->view->frames) + box->has_vanished;
}

/* Gives each slot's position in the list, from 1. */
static uint32_t *write_names(const struct picture *picture)
{
    uint32_t *positions = memory_allocate(arrlenu(picture->view->frames) + 2, sizeof *positions);
    uint32_t count = 0;
    array_each(box, picture->layout.boxes) {
        if (positions[name_slot(picture, box)])
            continue;
        positions[name_slot(picture, box)] = ++count;
        fprintf(picture->stream, "<name shade=\"%u\">", shade_of(picture, box));
        xml_write(picture->stream, name_of(picture, box));
        fputs("</name>\n", picture->stream);
    }
    return positions;
}

/* Whole numbers are the usual case, and far quicker to print. */
static void write_count(const struct picture *picture, double weight)
{
    double count = picture_count(picture, weight);
    if (count < UINT32_MAX && count == floor(count))
        fprintf(picture->stream, " %u", (unsigned)count);
    else
        fprintf(picture->stream, " %.12g", count);
}

void frames_write_data(const struct picture *picture)
{
    FILE *stream = picture->stream;
    const struct flamegraph_options *options = picture->options;
    fprintf(stream,
            "<metadata><graph xmlns=\"urn:stacktap:flamegraph\" margin=\"%d\" header=\"%d\" "
            "footer=\"%d\" "
            "padding=\"%d\" shortestLabel=\"%d\" rowHeight=\"%d\" fontSize=\"%g\" "
            "characterWidth=\"%g\" minWidth=\"%g\" pruned=\"%d\">\n",
            PICTURE_MARGIN, PICTURE_HEADER, PICTURE_FOOTER, LABEL_PADDING, SHORTEST_LABEL,
            options->row_height, options->font_size, picture->character_width, options->min_width,
            picture->layout.pruned);
    SCOPED(pointer_free) uint32_t *positions = write_names(picture);
    for (uint32_t i = 0; i < interner_count(&picture->layout.wait_texts); i++)
        fprintf(stream, "<waits>%s</waits>\n", picture_waits(picture, i));
    fprintf(stream, "<boxes columns=\"name depth start total self running waiting waits%s\">",
            options->before ? " before colour" : "");
    array_each(box, picture->layout.boxes) {
        fprintf(stream, "\n%u %u", positions[name_slot(picture, box)] - 1, box->depth);
        const double weights[] = {box->start, box->total, box->self, box->running, box->waiting};
        for (size_t i = 0; i < COUNT_OF(weights); i++)
            write_count(picture, weights[i]);
        fprintf(stream, " %u", box->waits);
        if (options->before)
            fprintf(stream, " %.12g %s", box->before, change_class(picture, box));
    }
    fputs("\n</boxes></graph></metadata>\n", stream);
}
