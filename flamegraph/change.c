#include "flamegraph/change.h"

#include "base/array.h"

/* In percentage points. The scale is fixed, so that small changes look small in every graph. */
static const double steps[] = {0.5, 2, 8, 25};
static const char *const classes[] = {"less4", "less3", "less2", "less1", "same",
                                      "more1", "more2", "more3", "more4"};

enum { STEP_COUNT = COUNT_OF(steps), SWATCH_WIDTH = 32, WORD_WIDTH = 44 };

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

const char *change_class(const struct picture *picture, const struct box *box)
{
    if (box->has_vanished)
        return "vanished";
    double points = points_of(picture, box);
    int level = 0;
    while (level < STEP_COUNT && fabs(points) >= steps[level])
        level++;
    return classes[STEP_COUNT + (points < 0 ? -level : level)];
}

void change_write_details(const struct picture *picture, const struct box *box)
{
    fputs("&#10;Before: ", picture->stream);
    picture_write_count(picture, box->before);
    fprintf(picture->stream, ", %.2f%%&#10;Change: %+.2f points%s",
            percent(box->before, picture->layout.boxes[0].before), points_of(picture, box),
            box->has_vanished ? ", in stacks that vanished" : "");
}

void change_write_legend(const struct picture *picture)
{
    FILE *stream = picture->stream;
    int left = -WORD_WIDTH - (int)COUNT_OF(classes) * SWATCH_WIDTH;
    fprintf(stream,
            "<text class=\"note\" x=\"%d\" text-anchor=\"end\">share shrank</text>"
            "<text class=\"note\" x=\"%d\">grew</text>\n"
            "<text class=\"tick\" x=\"%d\" y=\"15\">points</text>\n",
            left - 6, 6 - WORD_WIDTH, left - 24);
    for (int i = 0; i < (int)COUNT_OF(classes); i++) {
        int x = left + i * SWATCH_WIDTH;
        fprintf(stream, "<rect class=\"%s\" x=\"%d\" y=\"-10\" width=\"%d\" height=\"12\"/>\n",
                classes[i], x, SWATCH_WIDTH);
        if (i > 0)
            fprintf(stream, "<text class=\"tick\" x=\"%d\" y=\"15\">%+g</text>\n", x,
                    i <= STEP_COUNT ? -steps[STEP_COUNT - i] : steps[i - STEP_COUNT - 1]);
    }
}
