#include "flamegraph/flamegraph.h"

#include <stdio_ext.h>

#include "base/array.h"
#include "base/embed.h"
#include "flamegraph/data.h"
#include "flamegraph/frames.h"
#include "flamegraph/heading.h"
#include "flamegraph/paint.h"
#include "flamegraph/strip.h"

#define PART(name) EMBED_FILE("flamegraph/viewer/" name)

/* The files are joined into one script, and run in this order. */
EMBED(assets_script,
      PART("data.js") PART("layer.js") PART("counts.js") PART("layout.js") PART("zoom.js")
          PART("functions.js") PART("search.js") PART("wording.js") PART("status.js")
              PART("address.js") PART("page.js") PART("draw.js") PART("ranking.js") PART("show.js")
                  PART("strip.js") PART("input.js"));
EMBED(assets_style, PART("controls.css"));

enum { HAIRLINE_WIDTH = 8, SPARE_ROWS = 4, PROSE_CHARACTER_WIDTH = 6 };

/* In ems; common monospaced fonts are no wider. */
#define CHARACTER_WIDTH 0.605

const struct flamegraph_options flamegraph_defaults = {
    .width = 1200,
    .row_height = 18,
    .font_size = 11,
    .min_width = 0.25,
    .factor = 1,
};

/* The rows up to the last that has a frame of this many pixels. */
static long count_rows(const struct picture *picture, double width)
{
    uint32_t deepest = 0;
    array_each(box, picture->layout.boxes)
        if (box->depth > deepest && picture_shows(picture, box) &&
            box->total * picture->scale >= width)
            deepest = box->depth;
    return deepest + 1L;
}

/* How many rows to draw. Rows with only hairline frames may be left out, or one rare deep stack
 * would leave most of the picture empty. */
static long choose_rows(const struct picture *picture)
{
    long all = count_rows(picture, 0), solid = count_rows(picture, HAIRLINE_WIDTH);
    long enough = solid + SPARE_ROWS;
    /* For folded input, draw all that flamegraph.pl would unless most rows are hairlines. */
    long tolerated = enough + (picture->options->sorts_lines ? enough : solid / 4);
    return picture->options->min_width > 0 && all > tolerated ? enough : all;
}

static void write_opening(const struct picture *picture)
{
    FILE *stream = picture->stream;
    const char *background = picture->options->background;
    /* Parse the colour as a number, so that no text from an option reaches the CSS. */
    unsigned long rgb =
        background ? strtoul(background + (*background == '#'), NULL, 16) & 0xffffff : 0;
    bool is_dark = 3 * (rgb >> 16) + 6 * (rgb >> 8 & 0xff) + (rgb & 0xff) < 10 * 128UL;
    int width = picture->options->width;
    fprintf(stream,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%ld\" "
            "viewBox=\"0 0 %d %ld\"%s>\n<style><![CDATA[\n",
            width, picture->height, width, picture->height,
            !background ? ""
            : is_dark   ? " class=\"dark\""
                        : " class=\"light\"");
    paint_write_style(stream);
    if (background)
        fprintf(stream, "svg.%s #page { fill: #%06lx; }\n", is_dark ? "dark" : "light", rgb);
    fprintf(stream, "%s]]></style>\n<rect id=\"page\" width=\"100%%\" height=\"100%%\"/>\n",
            assets_style);
}

/* The heading's height is needed before the first byte is written. */
static int measure_heading(struct picture picture)
{
    SCOPED(pointer_free) char *text = NULL;
    size_t size;
    picture.stream = memory_open_stream(&text, &size);
    int height = heading_write(&picture);
    memory_close_stream(picture.stream);
    return height > PICTURE_HEADER ? height : PICTURE_HEADER;
}

static void write_status(const struct picture *picture, const char *text)
{
    fprintf(picture->stream, "<text id=\"status\" class=\"note\" x=\"%d\" y=\"%ld\">",
            PICTURE_MARGIN, picture->height - PICTURE_FOOTER / 2 + 4);
    xml_write_fitted(picture->stream, text,
                     (picture->options->width - 2 * PICTURE_MARGIN) / PROSE_CHARACTER_WIDTH);
    fputs("</text>\n", picture->stream);
}

static const char *explain(const struct picture *picture)
{
    if (arrlast(picture->layout.boxes).has_vanished)
        return "Width is the share after. Stacks that vanished are on the right, as wide as they "
               "were.";
    if (picture->options->before)
        return "Width is the share after, and colour its change.";
    if (picture_blames(picture))
        return "Width is the time that other threads waited for a lock while this stack held it.";
    if (picture->options->flamechart)
        return "Left to right is the order of the input.";
    return picture->options->inverted != picture->options->reverse
               ? "Width is the share of the total. Callers are above their callees."
               : "Width is the share of the total. Callers are below their callees.";
}

static void write_explanation(const struct picture *picture)
{
    long hidden = count_rows(picture, 0) - picture->rows;
    SCOPED(pointer_free)
    char *text =
        hidden ? memory_format("%ld rows of hairlines are left out. %s", hidden, explain(picture))
               : NULL;
    write_status(picture, text ? text : explain(picture));
}

void flamegraph_write(FILE *stream, const struct view *view,
                      const struct flamegraph_options *options)
{
    double span = options->width - 2 * PICTURE_MARGIN;
    /* Lay out slightly narrower frames too, so that rounding here drops none that picture_shows()
     * would accept. */
    double min_share = flamegraph_min_pixels(options) / span * 0.999;
    SCOPED(stack_partition_clear)
    struct stack_partition partition = stack_partition_start(view, options, NULL);
    SCOPED(layout_clear)
    struct layout layout = layout_build(&partition, min_share);
    double total = layout.extent;
    SCOPED(array_free)
    struct weighed_run *runs = options->flamechart ? NULL : strip_find_runs(view->profile);
    struct picture picture = {
        .stream = stream,
        .view = view,
        .options = options,
        .layout = layout,
        .runs = runs,
        .scale = total > 0 ? span / total : 0,
        .character_width =
            options->font_size * (options->font_width > 0 ? options->font_width : CHARACTER_WIDTH),
    };
    picture.rows = choose_rows(&picture);
    picture.header = measure_heading(picture);
    picture.height = picture.header + picture.rows * options->row_height + PICTURE_FOOTER;

    /* A lock for each small write is measurable (`make bench ONLY=svg`). */
    int locking = __fsetlocking(stream, FSETLOCKING_BYCALLER);
    write_opening(&picture);
    heading_write(&picture);
    if (total > 0) {
        frames_write(&picture);
        write_explanation(&picture);
        data_write(&picture, &partition);
        fprintf(stream, "<script><![CDATA[\n%s]]></script>\n", assets_script);
    } else {
        write_status(&picture, "No samples to show.");
    }
    fputs("</svg>\n", stream);
    __fsetlocking(stream, locking);
}

void flamegraph_write_diff(FILE *stream, const struct view_runs sides[2], char *const names[2],
                           struct flamegraph_options options)
{
    SCOPED(view_diff_clear) struct view_diff overlay = view_diff_of_runs(sides[0], sides[1]);
    SCOPED(pointer_free) char *title = memory_format("From %s to %s", names[0], names[1]);
    options.title = options.title ? options.title : title;
    if (sides[0].count > 1 || sides[1].count > 1)
        options.subtitle = "Each side is the mean of its runs";
    options.before = overlay.before;
    options.draws_vanished = true;
    flamegraph_write(stream, overlay.view, &options);
}
