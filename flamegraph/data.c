#include "flamegraph/data.h"

#include <sys/param.h>

#include "base/array.h"
#include "base/duration.h"
#include "flamegraph/diff_colors.h"
#include "flamegraph/layer.h"
#include "flamegraph/paint.h"

/* In bytes: enough for zooming to find detail, few enough for the file to open at once. The layers
 * that a switch shows share a second such budget, and each is small enough to be read at a key. */
enum { DATA_BUDGET = 3 << 20, LARGEST_OTHER_LAYER = 1 << 20 };

static void write_settings(const struct picture *picture)
{
    const struct flamegraph_options *options = picture->options;
    const struct profile *profile = picture->view->profile;
    const struct {
        const char *name;
        double value;
    } numbers[] = {
        {"margin", PICTURE_MARGIN},
        {"padding", LABEL_PADDING},
        {"shortestLabel", SHORTEST_LABEL},
        {"rowHeight", options->row_height},
        {"fontSize", options->font_size},
        {"characterWidth", picture->character_width},
        {"minWidth", flamegraph_min_pixels(options)},
        {"inverted", options->inverted},
        {"reverse", options->reverse},
        {"flamechart", options->flamechart},
        {"sortsLines", options->sorts_lines},
        {"negate", options->negate},
        {"factor", options->factor},
        {"total", options->total},
        {"isDifferential", options->before != NULL},
        {"vanishedGap", LAYOUT_VANISHED_GAP},
        {"drawsVanished", options->draws_vanished},
        {"hasSwitches", !options->has_no_switches},
        {"hasLanguages", picture->view->sorts != NULL},
        {"origin", (double)profile->timeline.origin / SECOND},
        {"duration", (double)profile->duration / SECOND},
        {"grain", (double)profile->timeline.grain / SECOND},
    };
    fputs("<settings", picture->stream);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        fprintf(picture->stream, " %s=\"%.15g\"", numbers[i].name, numbers[i].value);
    fputs("/>\n<words", picture->stream);
    xml_write_attribute(picture->stream, "countName", options->count_name);
    xml_write_attribute(picture->stream, "unit", picture_unit(picture, true));
    const struct unit *unit = picture_own_unit(picture);
    xml_write_attribute(picture->stream, "ownUnit", unit ? unit_noun(unit) : NULL);
    xml_write_attribute(picture->stream, "nameType", options->name_type);
    diff_colors_write_steps(picture);
    fputs("/>\n", picture->stream);
}

/* A line has a run's start and length in grains, and its count. */
static void write_runs(const struct picture *picture)
{
    FILE *stream = picture->stream;
    double grain = (double)picture->view->profile->timeline.grain;
    fputs("<runs>", stream);
    array_each(run, picture->runs)
        fprintf(stream, "\n%.9g %.9g %.4g", (double)run->run.start / grain,
                (double)(run->run.end - run->run.start) / grain,
                picture_count(picture, run->weight));
    fputs("\n</runs>\n", stream);
}

static bool has_lock_waits(const struct profile *profile)
{
    array_each(sample, profile->samples)
        if (profile->has_queued && view_mode_keeps(VIEW_BLAME, &sample->labels))
            return true;
    return false;
}

/* An array of the views that the switches for blame and for frames lead to. */
static struct view_options *list_other_views(const struct view *view)
{
    struct view_options own = view->options, *others = NULL;
    enum view_mode modes[] = {own.mode, own.mode == VIEW_BLAME ? VIEW_WAIT : VIEW_BLAME};
    size_t mode_count = has_lock_waits(view->source) ? COUNT_OF(modes) : 1;
    for (size_t i = 0; i < mode_count; i++) {
        for (enum frames_choice frames = 0; frames <= FRAMES_ALL; frames++) {
            struct view_options other = own;
            other.mode = modes[i];
            other.frames = frames;
            if (frames == own.frames ? i > 0 : view->sorts && frames != FRAMES_ALL)
                arrput(others, other);
        }
    }
    return others;
}

static void write_other_layer(struct picture picture, const struct view_options *options,
                              size_t budget)
{
    /* Samples that the mode drops keep their places, by which the runs refer to them. */
    struct profile profile = *picture.view->source;
    SCOPED(array_free) struct profile_sample *samples = NULL;
    array_extend(samples, profile.samples);
    array_each(sample, samples)
        if (options->mode == VIEW_BLAME && !view_mode_keeps(VIEW_BLAME, &sample->labels))
            sample->weight = 0;
    profile.samples = samples;
    struct error unused; /* the picture's view has served the options that can fail */
    OWNED(view) *view = view_create(&profile, options, &unused);
    picture.view = view;
    SCOPED(stack_partition_clear)
    struct stack_partition partition = stack_partition_start(view, picture.options, NULL);
    layer_write(&picture, &partition, budget);
}

void data_write(const struct picture *picture, struct stack_partition *partition)
{
    const struct flamegraph_options *options = picture->options;
    fputs("<metadata><graph xmlns=\"urn:stacktap:flamegraph\">\n<root", picture->stream);
    paint_write_attributes(picture, PAINT_ROOT);
    fputs("/>\n", picture->stream);
    write_settings(picture);
    if (picture->runs)
        write_runs(picture);
    layer_write(picture, partition, DATA_BUDGET);
    SCOPED(array_free)
    struct view_options *others =
        options->before || options->has_no_switches ? NULL : list_other_views(picture->view);
    array_each(other, others)
        write_other_layer(*picture, other, MIN(DATA_BUDGET / arrlenu(others), LARGEST_OTHER_LAYER));
    fputs("</graph></metadata>\n", picture->stream);
}
