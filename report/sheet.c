#include "report/sheet.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/text.h"
#include "base/utf8.h"
#include "report/unnamed.h"

enum { SHARE_WIDTH = 6, ERROR_WIDTH = 6, GAP = 2, SHORTEST_NAME = 24, UNNAMED_MODULES = 3 };
enum { JSON_FLAGS = JSON_REAL_PRECISION(12) };

#define NOTABLE_UNNAMED_SHARE 0.05

void sheet_print(const struct sheet *sheet, enum sheet_ink ink, const char *format, ...)
{
    SCOPED(pointer_free) char *text = MEMORY_FORMAT_REST(format);
    if (sheet->options.colour && ink != SHEET_PLAIN && *text)
        fprintf(sheet->stream, "\033[%dm%s\033[0m", ink == SHEET_BOLD ? 1 : 2, text);
    else
        fputs(text, sheet->stream);
}

double sheet_min(const struct sheet *sheet, double subject)
{
    if (sheet->options.min >= 0)
        return sheet->options.min;
    return sheet->options.json ? 0 : SHEET_USUAL_MIN * subject;
}

static double sample_count(const struct sheet *sheet)
{
    return profile_count_of(sheet->view->profile, sheet->blocks.total);
}

static bool has_errors(const struct sheet *sheet)
{
    return !isnan(blocks_share(&sheet->blocks, sheet->blocks.weights).variance);
}

static void write_states(const struct sheet *sheet)
{
    double weights[STATE_WAITING + 1] = {0};
    array_each(sample, sheet->view->profile->samples)
        weights[sample->labels.state] += sample->weight;
    enum view_mode mode = sheet->view->options.mode;
    if (mode != VIEW_WALL)
        fprintf(sheet->stream, ", %s threads only", mode == VIEW_CPU ? "running" : "waiting");
    else if (weights[STATE_RUNNING] + weights[STATE_WAITING] > 0)
        fprintf(sheet->stream, ": %.1f%% running, %.1f%% waiting",
                100 * weights[STATE_RUNNING] / sheet->blocks.total,
                100 * weights[STATE_WAITING] / sheet->blocks.total);
}

static void write_filter(const struct sheet *sheet, const char *option, const char *pattern)
{
    if (pattern)
        sheet_write_note(sheet, "Shares are of what %s '%s' keeps.", option, pattern);
}

void sheet_write_heading(const struct sheet *sheet)
{
    const struct profile *profile = sheet->view->profile;
    if (profile->command) {
        SCOPED(pointer_free) char *command = text_clean(profile_string(profile, profile->command));
        sheet_write_name(sheet, SHEET_BOLD, command, "", 0, SHEET_WIDTH);
    }
    double count = sample_count(sheet);
    fprintf(sheet->stream, "%.*f sample%s", count > 0 && count < 1 ? 3 : 0, count,
            count >= 1 && count < 1.5 ? "" : "s");
    if (profile->duration)
        fprintf(sheet->stream, " in %s", duration_show(profile->duration).text);
    if (profile->period)
        fprintf(sheet->stream, " at %.5g Hz", (double)SECOND / (double)profile->period);
    write_states(sheet);
    fputc('\n', sheet->stream);
    write_filter(sheet, "--thread", sheet->view->options.thread);
    write_filter(sheet, "--focus", sheet->view->options.focus);
    write_filter(sheet, "--ignore", sheet->view->options.ignore);
    fputc('\n', sheet->stream);
}

static int column_width(const struct sheet *sheet)
{
    return SHARE_WIDTH + (has_errors(sheet) ? ERROR_WIDTH : 0) + GAP;
}

int sheet_write_title(const struct sheet *sheet, const char *title)
{
    int width = column_width(sheet);
    sheet_print(sheet, SHEET_FAINT, "%*s%*s", SHARE_WIDTH, title, width - SHARE_WIDTH, "");
    return width;
}

int sheet_write_share(const struct sheet *sheet, struct estimate share)
{
    int width = column_width(sheet);
    double percent = 100 * share.value, error = 100 * estimate_error(share);
    if (share.value <= 0) {
        sheet_print(sheet, SHEET_FAINT, "%*s%*s", SHARE_WIDTH, "-", width - SHARE_WIDTH, "");
        return width;
    }
    if (percent < 0.05)
        fprintf(sheet->stream, "%*s", SHARE_WIDTH, "<0.1%");
    else
        fprintf(sheet->stream, "%*.1f%%", SHARE_WIDTH - 1, percent);
    if (has_errors(sheet))
        sheet_print(sheet, SHEET_FAINT, " ±%-4.*f", error < 99.9, error);
    fprintf(sheet->stream, "%*s", GAP, "");
    return width;
}

void sheet_write_name(const struct sheet *sheet, enum sheet_ink ink, const char *name,
                      const char *remark, int column, int room)
{
    int most = MAX(room - (*remark ? GAP + utf8_length(remark) : 0), SHORTEST_NAME);
    int width = utf8_length(name);
    if (width <= most) {
        sheet_print(sheet, ink, "%s", name);
    } else {
        int tail = most / 2, head = most - tail - 1;
        sheet_print(sheet, ink, "%.*s…%s", (int)(utf8_skip(name, head) - name), name,
                    utf8_skip(name, width - tail));
    }
    if (*remark)
        sheet_print(sheet, SHEET_FAINT, "%*s%s", MAX(MIN(column, most) - width, 0) + GAP, "",
                    remark);
    fputc('\n', sheet->stream);
}

void sheet_write_note(const struct sheet *sheet, const char *format, ...)
{
    SCOPED(pointer_free) char *raw = MEMORY_FORMAT_REST(format);
    SCOPED(pointer_free) char *text = text_clean(raw);
    for (const char *line = text; *line;) {
        const char *end = utf8_skip(line, SHEET_WIDTH);
        const char *space = *end ? memrchr(line, ' ', (size_t)(end - line) + 1) : NULL;
        sheet_print(sheet, SHEET_FAINT, "%.*s", (int)((space ? space : end) - line), line);
        fputc('\n', sheet->stream);
        line = space ? space + 1 : end;
    }
}

void sheet_write_footer(const struct sheet *sheet)
{
    fputc('\n', sheet->stream);
    if (has_errors(sheet))
        sheet_write_note(sheet,
                         "± is the 95%% error in points, from the spread between %zu blocks of "
                         "time.",
                         sheet->blocks.count);
    else if (sheet->blocks.width)
        sheet_write_note(sheet,
                         "No errors are given: they need samples in %d blocks of time or more. "
                         "Record for longer.",
                         FEWEST_BLOCKS);
    else
        sheet_write_note(sheet, "No errors are given: the input does not say when its samples "
                                "were taken. Record to a .pb.gz file.");
    SCOPED(array_free) struct unnamed_module *modules = unnamed_find(sheet->view->profile);
    for (size_t i = 0; i < MIN(arrlenu(modules), UNNAMED_MODULES); i++)
        if (modules[i].share >= NOTABLE_UNNAMED_SHARE)
            sheet_write_note(sheet, "%s has code with no name: %s.",
                             text_base_name(modules[i].path), modules[i].remedy);
}

/* Shares are ratios, so a whole count comes back a little off. */
static json_t *count_json(double count)
{
    if (!isfinite(count))
        return json_null();
    bool whole = count < 0x1p53 && fabs(count - round(count)) <= count * 1e-12;
    return whole ? json_integer(llround(count)) : json_real(count);
}

json_t *sheet_json_samples(const struct sheet *sheet, struct estimate share)
{
    return count_json(share.value * sample_count(sheet));
}

json_t *sheet_json_error(const struct sheet *sheet, struct estimate share)
{
    return count_json(estimate_error(share) * sample_count(sheet));
}

void sheet_json_begin(const struct sheet *sheet, json_t *more, const char *key)
{
    const struct profile *profile = sheet->view->profile;
    SCOPED(pointer_free) char *command = text_clean(profile_string(profile, profile->command));
    json_auto_t *facts = json_pack(
        "{ss?soso?so?}", "command", *command ? command : NULL, "samples",
        count_json(sample_count(sheet)), "seconds",
        profile->duration ? json_real((double)profile->duration / (double)SECOND) : NULL, "rate",
        profile->period ? json_real((double)SECOND / (double)profile->period) : NULL);
    if (more)
        json_object_update_new(facts, more);
    fputc('{', sheet->stream);
    json_dumpf(facts, sheet->stream, JSON_FLAGS | JSON_EMBED);
    fprintf(sheet->stream, ", \"%s\": [", key);
}

void sheet_json_row(const struct sheet *sheet, size_t index, json_t *row)
{
    fputs(index ? ",\n  " : "\n  ", sheet->stream);
    json_dumpf(row, sheet->stream, JSON_FLAGS);
    json_decref(row);
}

void sheet_json_end(const struct sheet *sheet)
{
    fputs("\n]}\n", sheet->stream);
}
