#include "flamegraph/diff_colors.h"

#include "base/array.h"

/* In percentage points. The scale is fixed, so that small changes look small in every graph. */
static const double steps[] = {0.5, 2, 8, 25};
static const char *const classes[] = {"less4", "less3", "less2", "less1", "same",
                                      "more1", "more2", "more3", "more4"};

enum { STEP_COUNT = COUNT_OF(steps), SWATCH_WIDTH = 30, WORD_WIDTH = 48 };

static double percent(double part, double whole)
{
    return whole > 0 ? 100 * part / whole : 0;
}

static double after_of(const struct box *box)
{
    return box->has_vanished ? 0 : box->total;
}

static double points_of(const struct picture *picture, const struct box *box)
{
    const struct box *root = picture->layout.boxes;
    double points = percent(after_of(box), root->total) - percent(box->before, root->before);
    return round(points * 100) / 100 + 0.0; /* adding 0 turns -0 into 0 */
}

const char *diff_colors_class(const struct picture *picture, const struct box *box)
{
    if (box->has_vanished)
        return "vanished";
    double points = points_of(picture, box);
    int level = 0;
    while (level < STEP_COUNT && fabs(points) >= steps[level])
        level++;
    return classes[STEP_COUNT + ((points < 0) != picture->options->negate ? -level : level)];
}

void diff_colors_write_details(const struct picture *picture, const struct box *box)
{
    fputs("&#10;Before: ", picture->stream);
    picture_write_count(picture, box->before);
    fprintf(picture->stream, ", %.2f%%&#10;Change: %+.2f points%s",
            percent(box->before, picture->layout.boxes[0].before), points_of(picture, box),
            box->has_vanished ? ", in stacks that vanished" : "");
}

void diff_colors_write_steps(const struct picture *picture)
{
    for (int i = 0; i < STEP_COUNT; i++)
        fprintf(picture->stream, "%s%g", i ? " " : " changeSteps=\"", steps[i]);
    fputc('"', picture->stream);
}

void diff_colors_write_legend(const struct picture *picture, int left, int y)
{
    FILE *stream = picture->stream;
    int count = COUNT_OF(classes);
    fprintf(stream, "<text class=\"note\" x=\"%d\" y=\"%d\">shrank</text>\n", left, y);
    left += WORD_WIDTH;
    for (int i = 0; i < count; i++) {
        int x = left + i * SWATCH_WIDTH;
        fprintf(stream, "<rect class=\"%s\" x=\"%d\" y=\"%d\" width=\"%d\" height=\"12\"/>\n",
                classes[picture->options->negate ? count - 1 - i : i], x, y - 10, SWATCH_WIDTH);
        if (i > 0)
            fprintf(stream, "<text class=\"tick\" x=\"%d\" y=\"%d\">%+g</text>\n", x, y + 14,
                    i <= STEP_COUNT ? -steps[STEP_COUNT - i] : steps[i - STEP_COUNT - 1]);
    }
    left += count * SWATCH_WIDTH + 6;
    fprintf(stream,
            "<text class=\"note\" x=\"%d\" y=\"%d\">grew</text>"
            "<text class=\"tick\" x=\"%d\" y=\"%d\">points</text>\n",
            left, y, left + 14, y + 14);
}
