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

static void write_rectangle(const struct picture *picture, const char *class, double x,
                            double width)
{
    fprintf(picture->stream,
            "<rect class=\"%s\" x=\"%.2f\" width=\"%.2f\" height=\"%d\" rx=\"2\"/>", class, x,
            width, picture->options->row_height - 1);
}

static void write_title(const struct picture *picture, const struct box *box)
{
    FILE *stream = picture->stream;
    double weight = box->has_vanished ? 0 : box->total;
    fputs("<title>", stream);
    xml_write(stream, name_of(picture, box));
    fputs(" (", stream);
    picture_write_samples(picture, weight);
    fprintf(stream, ", %.2f%%)", weight > 0 ? 100 * weight / picture->layout.boxes[0].total : 0);
    if (box->waits)
        fprintf(stream, "&#10;Waits: %s", picture_waits(picture, box->waits));
    if (picture->options->before)
        change_write_details(picture, box);
    fputs("</title>", stream);
}

static void paint(const struct picture *picture, const struct box *box, double width)
{
    if (picture->options->before) {
        write_rectangle(picture, change_class(picture, box), 0, width);
        return;
    }
    double waiting = width * box->waiting / box->total;
    char shade = (char)('0' + shade_of(picture, box));
    if (box->waiting < box->total)
        write_rectangle(picture, (char[]){'r', shade, 0}, 0, width);
    if (box->waiting > 0)
        write_rectangle(picture, (char[]){'w', shade, 0}, fabs(width - waiting), waiting);
}

static void write_box(const struct picture *picture, const struct box *box)
{
    FILE *stream = picture->stream;
    int row_height = picture->options->row_height;
    double width = box->total * picture->scale;
    fprintf(stream, "<g transform=\"translate(%.2f %ld)\">",
            PICTURE_MARGIN + box->start * picture->scale,
            picture->height - PICTURE_FOOTER - (box->depth + 1L) * row_height);
    write_title(picture, box);
    paint(picture, box, width - fmin(1, width / 4)); /* the rest parts it from its neighbour */

    int room = (int)((width - 2 * LABEL_PADDING) / picture->character_width);
    if (room >= SHORTEST_LABEL) {
        fprintf(stream, "<text x=\"%d\" y=\"%.1f\">", LABEL_PADDING,
                row_height / 2.0 + picture->options->font_size * 0.3);
        xml_write_fitted(stream, name_of(picture, box), room);
        fputs("</text>", stream);
    }
    fputs("</g>\n", stream);
}

void frames_write_picture(const struct picture *picture)
{
    fprintf(picture->stream, "<g id=\"frames\" font-size=\"%g\">\n", picture->options->font_size);
    array_each(box, picture->layout.boxes)
        if (picture_shows(picture, box))
            write_box(picture, box);
    fputs("</g>\n", picture->stream);
}
