#include <string.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/text.h"
#include "flamegraph/change.h"
#include "flamegraph/xml.h"

enum { LEGEND_ENTRY_WIDTH = 124, TITLE_CHARACTER_WIDTH = 11, SEARCH_WIDTH = 240 };

static void write_title(const struct picture *picture)
{
    const struct profile *profile = picture->view->profile;
    const char *title = picture->options->title;
    if (!title)
        title = profile->command ? profile_string(profile, profile->command) : "Flame graph";
    SCOPED(pointer_free) char *clean = text_clean(title);
    fputs("<title>", picture->stream);
    xml_write(picture->stream, clean);
    fprintf(picture->stream, "</title>\n<text id=\"title\" x=\"%d\" y=\"30\">", PICTURE_MARGIN);
    xml_write_fitted(picture->stream, clean,
                     (picture->options->width - SEARCH_WIDTH) / TITLE_CHARACTER_WIDTH);
    fputs("</text>\n", picture->stream);
}

static void write_filter(FILE *stream, const char *option, const char *pattern)
{
    if (!pattern)
        return;
    fprintf(stream, " · %s ", option);
    xml_write(stream, pattern);
}

static void write_facts(const struct picture *picture)
{
    static const char *const modes[] = {
        [VIEW_WALL] = "", [VIEW_CPU] = " · running only", [VIEW_WAIT] = " · waiting only"};
    FILE *stream = picture->stream;
    const struct profile *profile = picture->view->profile;
    const struct view_options *options = &picture->view->options;
    fprintf(stream, "<text class=\"note\" x=\"%d\" y=\"50\">", PICTURE_MARGIN);

    time_t start = profile->start_time / SECOND;
    struct tm parts;
    char date[64];
    if (start && gmtime_r(&start, &parts) && strftime(date, sizeof date, "%F %T UTC", &parts))
        fprintf(stream, "%s · ", date);
    if (profile->duration)
        fprintf(stream, "%s · ", duration_show(profile->duration).text);
    if (profile->period)
        fprintf(stream, "%g Hz · ", (double)SECOND / (double)profile->period);
    picture_write_samples(picture, picture->layout.boxes[0].total);
    if (picture->options->before) {
        fputs(" after, ", stream);
        picture_write_count(picture, picture->layout.boxes[0].before);
        fputs(" before", stream);
    }
    fputs(modes[options->mode], stream);
    write_filter(stream, "--thread", options->thread);
    write_filter(stream, "--focus", options->focus);
    write_filter(stream, "--ignore", options->ignore);
    fputs("</text>\n", stream);
}

static void write_states(const struct picture *picture)
{
    const struct box *root = &picture->layout.boxes[0];
    const struct {
        const char *word;
        double weight;
    } entries[] = {{"waiting", root->waiting}, {"running", root->running}};

    int x = 0;
    for (size_t i = 0; i < COUNT_OF(entries); i++) {
        if (entries[i].weight <= 0)
            continue;
        x -= LEGEND_ENTRY_WIDTH;
        fprintf(picture->stream,
                "<rect class=\"%c2\" x=\"%d\" y=\"-10\" width=\"12\" height=\"12\" rx=\"2\"/>"
                "<text class=\"note\" x=\"%d\">%s %.1f%%</text>\n",
                entries[i].word[0], x, x + 17, entries[i].word,
                100 * entries[i].weight / root->total);
    }
    if (root->waits)
        fprintf(picture->stream,
                "<text class=\"note\" x=\"-14\" y=\"17\" text-anchor=\"end\">waits: %s</text>\n",
                picture_waits(picture, root->waits));
}

static void write_legend(const struct picture *picture)
{
    fprintf(picture->stream, "<g id=\"legend\" transform=\"translate(%d 50)\">\n",
            picture->options->width - PICTURE_MARGIN);
    if (picture->options->before)
        change_write_legend(picture);
    else
        write_states(picture);
    fputs("</g>\n", picture->stream);
}

void heading_write(const struct picture *picture)
{
    write_title(picture);
    write_facts(picture);
    write_legend(picture);
}
