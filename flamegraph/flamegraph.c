#include "flamegraph/flamegraph.h"

#include "base/array.h"
#include "flamegraph/assets.h"
#include "flamegraph/picture.h"

/* Enough for zooming to find detail, few enough for the file to open at once. */
enum { BOX_BUDGET = 50000 };

/* In ems; common monospaced fonts are no wider. */
#define CHARACTER_WIDTH 0.605

const struct flamegraph_options flamegraph_defaults = {
    .width = 1200,
    .row_height = 18,
    .font_size = 11,
    .min_width = 0.25,
    .factor = 1,
};

static long count_rows(const struct picture *picture)
{
    uint32_t deepest = 0;
    array_each(box, picture->layout.boxes)
        if (box->depth > deepest && picture_shows(picture, box))
            deepest = box->depth;
    return deepest + 1L;
}

static void write_opening(const struct picture *picture)
{
    int width = picture->options->width;
    fprintf(picture->stream,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%ld\" viewBox=\"0 0 "
            "%d %ld\">\n"
            "<style><![CDATA[\n%s]]></style>\n"
            "<rect id=\"page\" width=\"100%%\" height=\"100%%\"/>\n",
            width, picture->height, width, picture->height, assets_style);
}

static void write_status(const struct picture *picture, const char *text)
{
    fprintf(picture->stream, "<text id=\"status\" class=\"note\" x=\"%d\" y=\"%ld\">%s</text>\n",
            PICTURE_MARGIN, picture->height - PICTURE_FOOTER / 2 + 4, text);
}

static const char *explain(const struct layout *layout)
{
    if (arrlast(layout->boxes).has_vanished)
        return "Width is the share of samples after, and colour its change. Stacks that vanished "
               "are on the right, in purple, as wide as they were.";
    if (layout->boxes[0].before > 0)
        return "Width is the share of samples after, and colour its change.";
    return "Width is the share of samples. Callers are below their callees.";
}

void flamegraph_write(FILE *stream, const struct view *view,
                      const struct flamegraph_options *options)
{
    double span = options->width - 2 * PICTURE_MARGIN;
    SCOPED(layout_clear)
    struct layout layout =
        layout_build(view, options, flamegraph_min_pixels(options) / span, BOX_BUDGET);
    if (options->draws_vanished)
        layout_add_vanished(&layout, view, options, flamegraph_min_pixels(options) / span,
                            BOX_BUDGET);
    double total = layout.extent;
    struct picture picture = {
        .stream = stream,
        .view = view,
        .options = options,
        .layout = layout,
        .scale = total > 0 ? span / total : 0,
        .character_width = options->font_size * CHARACTER_WIDTH,
    };
    picture.height = PICTURE_HEADER + count_rows(&picture) * options->row_height + PICTURE_FOOTER;

    write_opening(&picture);
    heading_write(&picture);
    if (total > 0) {
        frames_write_picture(&picture);
        write_status(&picture, explain(&layout));
        frames_write_data(&picture);
        fprintf(stream, "<script><![CDATA[\n%s]]></script>\n", assets_script);
    } else {
        write_status(&picture, "No samples to show.");
    }
    fputs("</svg>\n", stream);
}
