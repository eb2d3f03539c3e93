/* Positions are shares of the width, so that the viewer can stretch the strip to its window. */
#include "flamegraph/strip.h"

#include <sys/param.h>

#include "base/array.h"
#include "base/duration.h"
#include "flamegraph/activity.h"
#include "flamegraph/columns.h"
#include "flamegraph/label.h"

enum { MOST_RUNS = 60000, FEWEST_GRAINS = 64, MOST_STEPS = 240 };

/* In pixels. */
enum {
    CAPTION_WIDTH = 112,
    EPISODE_HEIGHT = 15,
    LANE_HEIGHT = 24,
    LANE_GAP = 3,
    AXIS_HEIGHT = 16,
    TICK_GAP = 80,
    CHARACTER_WIDTH = 7,
};

struct strip {
    const struct picture *picture;
    double duration;
    int width;
    size_t steps;
    double threads[STATE_COUNT][MOST_STEPS]; /* on average; queued ones stand on running ones */
};

struct weighed_run *strip_find_runs(const struct profile *profile)
{
    if (!time_order_is_kept(profile) || profile->duration <= 0 || !profile->period)
        return NULL;
    SCOPED(timeline_clear) struct timeline timeline = {.grain = profile->timeline.grain};
    array_extend(timeline.runs, profile->timeline.runs);
    while (arrlenu(timeline.runs) > MOST_RUNS && timeline.grain < profile->duration / FEWEST_GRAINS)
        timeline_coarsen(&timeline);
    struct profile coarse = *profile;
    coarse.timeline = timeline;
    return time_order_weigh(&coarse);
}

static void fill(struct strip *strip)
{
    const struct view *view = strip->picture->view;
    double step = strip->duration / (double)strip->steps;
    array_each(run, strip->picture->runs) {
        enum thread_state state =
            activity_of(view, &view->profile->samples[run->run.sample].labels).state;
        double start = (double)run->run.start / step, end = (double)run->run.end / step;
        double threads = run->weight / (double)(run->run.end - run->run.start);
        /* Only a lock's holder can have no state, and then the waiter's is drawn. */
        double *row = strip->threads[state ? state : STATE_WAITING];
        for (size_t i = (size_t)start; (double)i < end && i < strip->steps; i++)
            row[i] += threads * (fmin(end, (double)i + 1) - fmax(start, (double)i));
    }
    for (size_t i = 0; i < strip->steps; i++)
        strip->threads[STATE_QUEUED][i] += strip->threads[STATE_RUNNING][i];
}

/* Never under one thread, or an idle process's noise would look like work. */
static double top_of(const struct strip *strip, enum thread_state state)
{
    double peak = 0;
    for (size_t i = 0; i < strip->steps; i++)
        peak = fmax(peak, strip->threads[state][i]);
    return fmax(1, ceil(peak - 0.1));
}

static void write_area(const struct strip *strip, const char *class, enum thread_state state,
                       double top)
{
    FILE *stream = strip->picture->stream;
    fprintf(stream, "<path class=\"%s\" d=\"M0 100", class);
    for (size_t i = 0; i < strip->steps; i++)
        fprintf(stream, "V%.0fh1", 100 - 100 * fmin(1, strip->threads[state][i] / top));
    fputs("V100z\"/>", stream);
}

static void write_lane(const struct strip *strip, int y, enum thread_state state)
{
    FILE *stream = strip->picture->stream;
    double top = top_of(strip, state);
    fprintf(stream,
            "<svg class=\"program\" y=\"%d\" width=\"100%%\" height=\"%d\" viewBox=\"0 0 %zu 100\" "
            "preserveAspectRatio=\"none\"><rect class=\"lane\" width=\"%zu\" height=\"100\"/>",
            y, LANE_HEIGHT, strip->steps, strip->steps);
    write_area(strip, state == STATE_WAITING ? "w" : "q", state, top);
    if (state == STATE_QUEUED)
        write_area(strip, "r", STATE_RUNNING, top);
    fputs("</svg>\n", stream);
}

static void write_caption(const struct strip *strip, int y, const char *words,
                          enum thread_state state)
{
    double top = top_of(strip, state);
    fprintf(strip->picture->stream,
            "<text class=\"note caption\" y=\"%d\">%s</text>"
            "<text class=\"note caption\" y=\"%d\">0 to %.0f thread%s</text>\n",
            y + 10, words, y + 21, top, top == 1 ? "" : "s");
}

/* Times are from the start of the recording, also when that is cut. */
static void write_axis(const struct strip *strip, int y)
{
    double origin = (double)strip->picture->view->profile->timeline.origin / SECOND;
    double length = strip->duration / SECOND, least = length * TICK_GAP / strip->width;
    double unit = pow(10, floor(log10(least)));
    double step = unit * (least <= 2 * unit ? 2 : least <= 5 * unit ? 5 : 10);
    for (int i = 0; i <= strip->width / TICK_GAP; i++) {
        double time = (ceil(origin / step) + i) * step, share = (time - origin) / length;
        if (share < 1 - 0.5 * least / length)
            fprintf(strip->picture->stream,
                    "<rect class=\"note\" x=\"%.2f%%\" y=\"%d\" width=\"1\" height=\"5\"/>"
                    "<text class=\"note caption\" x=\"%.2f%%\" dx=\"3\" y=\"%d\">+%.9gs</text>\n",
                    100 * share, y, 100 * share, y + 12, time);
    }
}

/* Its function's name may run on as far as `limit`, where the next one starts. */
static void write_episode(const struct strip *strip, const struct flamegraph_episode *episode,
                          double limit, int height)
{
    FILE *stream = strip->picture->stream;
    double left = (double)episode->start / strip->duration;
    double width = (double)(episode->end - episode->start) / strip->duration;
    fprintf(stream, "<g class=\"finding episode\" data-from=\"%.9g\" data-to=\"%.9g\"><title>",
            (double)episode->start / SECOND, (double)episode->end / SECOND);
    xml_write(stream, episode->text);
    fprintf(stream,
            "</title><rect class=\"span\" x=\"%.2f%%\" width=\"%.2f%%\" height=\"%d\"/>"
            "<rect x=\"%.2f%%\" y=\"%d\" width=\"%.2f%%\" height=\"2\"/>",
            100 * left, 100 * width, height, 100 * left, EPISODE_HEIGHT - 2,
            fmax(100 * width, 0.2));
    int room = (int)((limit / strip->duration - left) * strip->width / CHARACTER_WIDTH);
    if (room > SHORTEST_LABEL) {
        SCOPED(pointer_free) char *clean = text_clean(episode->function);
        SCOPED(pointer_free) char *label = label_shorten(clean);
        fprintf(stream, "<svg x=\"%.2f%%\" width=\"%.2f%%\" height=\"%d\"><text x=\"2\" y=\"10\">",
                100 * left, 100 * (limit / strip->duration - left), EPISODE_HEIGHT);
        xml_write_fitted(stream, label_drop_qualifiers(label, room), room);
        fputs("</text></svg>", stream);
    }
    fputs("</g>\n", stream);
}

int strip_write(const struct picture *picture, int top)
{
    FILE *stream = picture->stream;
    const struct profile *profile = picture->view->profile;
    const struct flamegraph_episode *episodes = picture->options->insights.episodes;
    struct strip strip = {
        .picture = picture,
        .duration = (double)profile->duration,
        .width = picture->options->width - 2 * PICTURE_MARGIN - CAPTION_WIDTH,
    };
    if (!picture->runs || strip.width < TICK_GAP)
        return 0;
    strip.steps = (size_t)MAX(1, MIN(profile->duration / profile->timeline.grain, MOST_STEPS));
    fill(&strip);
    int first = episodes ? EPISODE_HEIGHT : 0, second = first + LANE_HEIGHT + LANE_GAP;
    int axis = second + LANE_HEIGHT, height = axis + AXIS_HEIGHT;
    bool blames = picture_blames(picture);

    fprintf(stream, "<svg id=\"captions\" x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\">\n",
            PICTURE_MARGIN, top, CAPTION_WIDTH, height);
    if (episodes)
        fputs("<text class=\"note caption\" y=\"10\">Episodes</text>\n", stream);
    write_caption(&strip, first, blames ? "Holder runnable" : "Running, queued", STATE_QUEUED);
    write_caption(&strip, second, blames ? "Holder waiting" : "Waiting", STATE_WAITING);
    fprintf(stream, "</svg>\n<svg id=\"strip\" x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\">\n",
            PICTURE_MARGIN + CAPTION_WIDTH, top, strip.width, height);
    write_lane(&strip, first, STATE_QUEUED);
    write_lane(&strip, second, STATE_WAITING);
    write_axis(&strip, axis);
    array_each(episode, episodes)
        write_episode(&strip, episode,
                      episode == &arrlast(episodes) ? strip.duration : (double)episode[1].start,
                      axis);
    fputs("</svg>\n", stream);
    return height;
}
