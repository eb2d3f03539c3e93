#include "flamegraph/frames.h"

#include "base/array.h"
#include "flamegraph/diff_colors.h"
#include "flamegraph/label.h"
#include "flamegraph/paint.h"

enum { NARROWEST_PARTED = 3 };

struct place {
    double x, width;
    long y;
};

static struct place place_of(const struct picture *picture, const struct box *box)
{
    long row = picture->options->inverted ? box->depth : picture->rows - 1 - box->depth;
    return (struct place){.x = PICTURE_MARGIN + box->start * picture->scale,
                          .width = box->total * picture->scale,
                          .y = picture->header + row * picture->options->row_height};
}

static const char *name_of(const struct picture *picture, const struct box *box)
{
    if (box->depth == 0)
        return box->has_vanished ? "[vanished]" : "all";
    return picture->view->frames[box->frame].name;
}

static void write_title(const struct picture *picture, const struct box *box)
{
    FILE *stream = picture->stream;
    double weight = box->has_vanished ? 0 : box->total;
    fputs("<title>", stream);
    xml_write(stream, name_of(picture, box));
    fputs(" (", stream);
    picture_write_count(picture, picture_count(picture, weight));
    fputs(", ", stream);
    xml_write_hundredths(stream, weight > 0 ? 100 * weight / picture->layout.boxes[0].total : 0);
    fputs("%)", stream);
    if (box->waits)
        fprintf(stream, "&#10;%s: %s", picture_blames(picture) ? "Holder waits" : "Waits",
                picture_waits(picture, box->waits));
    if (picture->options->before)
        diff_colors_write_details(picture, box);
    fputs("</title>", stream);
}

static void write_rectangle(const struct picture *picture, const char *class, const char *fill,
                            struct place place)
{
    FILE *stream = picture->stream;
    fputs("<rect", stream);
    xml_write_attribute(stream, "class", class);
    fputs(" x=\"", stream);
    xml_write_hundredths(stream, place.x);
    fputs("\" y=\"", stream);
    xml_write_whole(stream, (unsigned long)place.y);
    fputs("\" width=\"", stream);
    xml_write_hundredths(stream, place.width);
    fputs("\" height=\"", stream);
    xml_write_whole(stream, (unsigned long)picture->options->row_height - 1);
    fputs("\" rx=\"2\"", stream);
    xml_write_attribute(stream, "fill", fill);
    fputs("/>", stream);
}

static struct place right_part(const struct picture *picture, struct place place, double weight)
{
    double width = weight * picture->scale;
    return (struct place){place.x + place.width - width, width, place.y};
}

/* The first <rect> spans the whole frame, since tools that parse flame graphs expect that. Each
 * later one covers the right of the last. */
static void write_rectangles(const struct picture *picture, const struct box *box,
                             struct place place)
{
    if (picture->options->before) {
        write_rectangle(picture, diff_colors_class(picture, box), "", place);
        return;
    }
    struct paint_text fill = paint_fill(picture, paint_frame_of(box));
    bool runs = paint_has_running(box), queues = box->queued > 0;
    write_rectangle(picture, runs ? "r" : queues ? "q" : "w", fill.text, place);
    if (*fill.text)
        return;
    if (runs && queues)
        write_rectangle(picture, "q", "", right_part(picture, place, box->queued + box->waiting));
    if ((runs || queues) && box->waiting > 0)
        write_rectangle(picture, "w", "", right_part(picture, place, box->waiting));
}

static void write_label(const struct picture *picture, const struct box *box, struct place place)
{
    int room = (int)fmin((place.width - 2 * LABEL_PADDING) / picture->character_width, INT16_MAX);
    if (room < SHORTEST_LABEL)
        return;
    SCOPED(pointer_free) char *label = label_shorten(name_of(picture, box));
    bool is_code = paint_kind(picture, paint_frame_of(box)) != PAINT_GROUP;
    fprintf(picture->stream, "<text x=\"%.2f\" y=\"%.1f\">", place.x + LABEL_PADDING,
            (double)place.y + picture->options->row_height / 2.0 +
                picture->options->font_size * 0.3);
    xml_write_fitted(picture->stream,
                     is_code ? label_drop_qualifiers(label, room) : name_of(picture, box), room);
    fputs("</text>", picture->stream);
}

static void write_box(const struct picture *picture, const struct box *box)
{
    struct place place = place_of(picture, box);
    fprintf(picture->stream, "<g class=\"%s%s\">", paint_class(picture, paint_frame_of(box)).text,
            box->inlined > box->total / 2 ? " inlined" : "");
    write_title(picture, box);
    write_rectangles(picture, box, place);
    write_label(picture, box, place);
    fputs("</g>\n", picture->stream);
}

/* Neighbouring frames are separated by drawn lines, so that each <rect> keeps its true width. */
static void write_gaps(const struct picture *picture)
{
    fputs("<path class=\"gaps\" d=\"M0 0", picture->stream);
    array_each(box, picture->layout.boxes) {
        struct place place = place_of(picture, box);
        if (picture_draws(picture, box) && place.width >= NARROWEST_PARTED)
            fprintf(picture->stream, "M%.1f %ldv%d", place.x + place.width - 0.5, place.y,
                    picture->options->row_height - 1);
    }
    fputs("\"/>\n", picture->stream);
}

void frames_write(const struct picture *picture)
{
    const char *font = picture->options->font_type;
    fprintf(picture->stream, "<g id=\"frames\" font-size=\"%g\" font-family=\"",
            picture->options->font_size);
    xml_write(picture->stream,
              font ? font : "'DejaVu Sans Mono', Menlo, Consolas, 'Liberation Mono', monospace");
    fputs("\">\n", picture->stream);
    array_each(box, picture->layout.boxes)
        if (picture_draws(picture, box))
            write_box(picture, box);
    write_gaps(picture);
    fputs("</g>\n", picture->stream);
}
