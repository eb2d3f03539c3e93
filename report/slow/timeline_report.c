#include "report/slow/timeline_report.h"

#include <math.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/json.h"
#include "profile/time_order.h"
#include "report/slow/episodes.h"

enum { MOST_STEPS = 72, LABEL_WIDTH = 9, STEPS_A_MARK = 10, LISTED_EPISODES = 20 };

struct chart {
    const struct profile *profile;
    int64_t step;
    size_t count;
    double threads[MOST_STEPS][STATE_COUNT]; /* on average */
};

static double seconds(int64_t time)
{
    return (double)time / (double)SECOND;
}

/* Times are from the start of the recording, also when that is cut. */
static double moment(const struct profile *profile, int64_t time)
{
    return seconds(profile->timeline.origin) + seconds(time);
}

/* One of 1, 2, 2.5 and 5, times a power of ten. */
static int64_t choose_step(const struct profile *profile)
{
    static const int64_t tenths[] = {10, 20, 25, 50};
    int64_t least = MAX((profile->duration - 1) / MOST_STEPS + 1,
                        MIN(profile->timeline.grain, profile->duration) / 10 * 9);
    for (int64_t unit = MILLISECOND / 10; unit < INT64_MAX / 100; unit *= 10)
        for (size_t i = 0; i < COUNT_OF(tenths); i++)
            if (unit * tenths[i] >= least)
                return unit * tenths[i];
    return least;
}

static void fill(struct chart *chart)
{
    const struct profile *profile = chart->profile;
    chart->step = choose_step(profile);
    chart->count = (size_t)((profile->duration - 1) / chart->step + 1);
    SCOPED(array_free) struct timeline_run *runs = time_order_runs(profile);
    array_each(run, runs) {
        for (int64_t start = run->start, part; start < run->end; start += part) {
            int64_t into = start % chart->step,
                    length = MIN(chart->step, profile->duration - (start - into));
            part = MIN(run->end - start, chart->step - into);
            chart->threads[start / chart->step][profile->samples[run->sample].labels.state] +=
                (double)part / (double)length;
        }
    }
}

static void write_row(const struct printer *printer, const struct chart *chart, const char *label,
                      enum thread_state state)
{
    static const char *const bars[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    double peak = 0;
    for (size_t i = 0; i < chart->count; i++)
        peak = fmax(peak, chart->threads[i][state]);
    double full = fmax(1, ceil(peak - 0.01));
    size_t highest = COUNT_OF(bars) - 1;
    fprintf(printer->stream, "%-*s", LABEL_WIDTH, label);
    for (size_t i = 0; i < chart->count; i++) {
        double height = chart->threads[i][state] / full * (double)highest;
        fputs(bars[height > 0 ? MAX(1, lround(height)) : 0], printer->stream);
    }
    printer_printf(printer, PRINTER_FAINT, "  0 to %.0f thread%s\n", full, full == 1 ? "" : "s");
}

static void write_marks(const struct printer *printer, const struct chart *chart,
                        const struct episode *episodes)
{
    char marks[MOST_STEPS + 1] = "";
    size_t used = 0;
    memset(marks, ' ', MOST_STEPS);
    array_each(episode, episodes) {
        for (int64_t i = episode->start / chart->step; i <= (episode->end - 1) / chart->step; i++) {
            marks[i] = '^';
            used = MAX(used, (size_t)i + 1);
        }
    }
    if (used)
        fprintf(printer->stream, "%-*s%.*s\n", LABEL_WIDTH, "Episodes", (int)used, marks);
    fprintf(printer->stream, "%*s", LABEL_WIDTH, "");
    for (size_t i = 0; i < chart->count; i += STEPS_A_MARK) {
        SCOPED(pointer_free)
        char *label = memory_format("|%.6gs", moment(chart->profile, (int64_t)i * chart->step));
        printer_printf(printer, PRINTER_FAINT, "%-*s",
                       i + STEPS_A_MARK < chart->count ? STEPS_A_MARK : 0, label);
    }
    fputs("\n\n", printer->stream);
}

static void write_episode(const struct printer *printer, const struct profile *profile,
                          const struct episode *episode)
{
    SCOPED(pointer_free) char *where = episode_where(profile, episode);
    SCOPED(pointer_free) char *remark = episode_remark(profile, episode);
    SCOPED(pointer_free) char *start = memory_format("+%.2fs", moment(profile, episode->start));
    int width =
        fprintf(printer->stream, "%9s %7.2f s  ", start, seconds(episode->end - episode->start));
    printer_write_name(printer, PRINTER_PLAIN, where, remark, 0, PRINTER_WIDTH - width);
}

static void write_text(const struct printer *printer, const struct chart *chart,
                       const struct episode *episodes)
{
    const struct profile *profile = chart->profile;
    printer_write_heading(printer);
    write_row(printer, chart, profile->has_queued ? "On CPU" : "Running", STATE_RUNNING);
    if (profile->has_queued)
        write_row(printer, chart, "Queued", STATE_QUEUED);
    write_row(printer, chart, "Waiting", STATE_WAITING);
    write_marks(printer, chart, episodes);
    if (!episodes) {
        printer_write_note(printer,
                           profile->lacks_states
                               ? "Episodes need the samples of every state: leave out --mode, here "
                                 "and when saving."
                               : "No episodes: no thread left its usual work for 0.2 s or more.");
        return;
    }
    printer_printf(printer, PRINTER_FAINT, "%9s %9s  %s\n", "start", "length", "episode");
    const struct episode *longest = episodes;
    array_each(episode, episodes) {
        if (episode - episodes < LISTED_EPISODES)
            write_episode(printer, profile, episode);
        if (episode->end - episode->start > longest->end - longest->start)
            longest = episode;
    }
    fputc('\n', printer->stream);
    if (arrlenu(episodes) > LISTED_EPISODES)
        printer_write_note(printer, "--json lists %zu more.", arrlenu(episodes) - LISTED_EPISODES);
    printer_write_note(
        printer, "For the longest alone, replace --timeline with --since +%.2fs --until +%.2fs",
        moment(profile, longest->start), moment(profile, longest->end));
}

static void write_json(const struct printer *printer, const struct chart *chart,
                       const struct episode *episodes)
{
    const struct profile *profile = chart->profile;
    json_t *steps = json_array();
    for (size_t i = 0; i < chart->count; i++)
        json_array_append_new(
            steps, json_pack("{sfsfsosf}", "start", moment(profile, (int64_t)i * chart->step),
                             "cpu", chart->threads[i][STATE_RUNNING], "queued",
                             profile->has_queued ? json_real(chart->threads[i][STATE_QUEUED])
                                                 : json_null(),
                             "wait", chart->threads[i][STATE_WAITING]));
    printer_json_begin(printer,
                       json_pack("{sfso}", "step_seconds", seconds(chart->step), "steps", steps),
                       "episodes");
    array_each(episode, episodes)
        printer_json_row(
            printer, (size_t)(episode - episodes),
            json_pack(
                "{sfsfsososI}", "start", moment(profile, episode->start), "seconds",
                seconds(episode->end - episode->start), "function",
                json_clean_string(profile_string(profile, own_stack_innermost(episode->path))),
                "stack",
                own_stacks_json(profile, (struct own_stack){.names = episode->path.names,
                                                            .depth = episode->path.depth}),
                "threads", (json_int_t)episode->threads));
    printer_json_end(printer);
}

bool timeline_report_write(const struct printer *printer, struct error *error)
{
    const struct profile *profile = printer->view->source;
    if (!time_order_is_kept(profile) || profile->duration <= 0)
        return error_set(error, "--timeline needs one .pb.gz file of time from 'stacktap record', "
                                "which keeps its samples in order; "
                                "for a daemon's directory, use 'stacktap serve'");
    struct chart chart = {.profile = profile};
    fill(&chart);
    SCOPED(own_stacks_clear) struct own_stacks stacks = {.profile = profile};
    SCOPED(array_free)
    struct episode *episodes = profile->lacks_states ? NULL : episodes_find(&stacks);
    (printer->options.json ? write_json : write_text)(printer, &chart, episodes);
    return true;
}
