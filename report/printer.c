#include "report/printer.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/text.h"
#include "base/utf8.h"
#include "report/interpreter.h"
#include "report/process_shares.h"
#include "report/slow/diagnosis_text.h"
#include "report/unnamed.h"

enum { SHARE_WIDTH = 6, ERROR_WIDTH = 6, GAP = 2, SHORTEST_NAME = 24, UNNAMED_MODULES = 3 };
enum { JSON_FLAGS = JSON_REAL_PRECISION(12) };

#define NOTABLE_UNNAMED_SHARE 0.05

void printer_printf(const struct printer *printer, enum printer_style style, const char *format,
                    ...)
{
    SCOPED(pointer_free) char *text = MEMORY_FORMAT_REST(format);
    if (printer->options.colour && style != PRINTER_PLAIN && *text)
        fprintf(printer->stream, "\033[%dm%s\033[0m", style == PRINTER_BOLD ? 1 : 2, text);
    else
        fputs(text, printer->stream);
}

double printer_min(const struct printer *printer, double covered)
{
    if (printer->options.min >= 0)
        return printer->options.min;
    return printer->options.json ? 0 : PRINTER_DEFAULT_MIN * covered;
}

static double sample_count(const struct printer *printer)
{
    return profile_count_of(printer->view->profile, printer->blocks.total);
}

static bool has_errors(const struct printer *printer)
{
    return !isnan(blocks_share(&printer->blocks, printer->blocks.weights).variance);
}

static void write_states(const struct printer *printer)
{
    double weights[STATE_COUNT] = {0};
    array_each(sample, printer->view->profile->samples)
        weights[sample->labels.state] += sample->weight;
    enum view_mode mode = printer->view->options.mode;
    double percent = 100 / printer->blocks.total;
    if (mode == VIEW_BLAME) {
        fputs(", waits for locks only, each under its holder's stack", printer->stream);
    } else if (mode != VIEW_WALL) {
        fprintf(printer->stream, ", %s threads only", view_mode_description(mode));
    } else if (weights[STATE_RUNNING] + weights[STATE_QUEUED] + weights[STATE_WAITING] > 0) {
        fprintf(printer->stream, ": %.1f%% running, ", percent * weights[STATE_RUNNING]);
        if (printer->view->profile->has_queued)
            fprintf(printer->stream, "%.1f%% queued, ", percent * weights[STATE_QUEUED]);
        fprintf(printer->stream, "%.1f%% waiting", percent * weights[STATE_WAITING]);
    }
}

static void write_filter(const struct printer *printer, const char *option, const char *pattern)
{
    if (pattern)
        printer_write_note(printer, "Shares are of what %s '%s' keeps.", option, pattern);
}

void printer_write_heading(const struct printer *printer)
{
    const struct profile *profile = printer->view->profile;
    if (profile->command) {
        SCOPED(pointer_free)
        char *command = text_clean_command(profile_string(profile, profile->command));
        printer_write_name(printer, PRINTER_BOLD, command, "", 0, PRINTER_WIDTH);
    }
    double count = sample_count(printer);
    if (profile->unit.kind)
        fputs(unit_show_fully(&profile->unit, count).text, printer->stream);
    else
        fprintf(printer->stream, "%.*f %s%s", count > 0 && count < 1 ? 3 : 0, count,
                profile->event == EVENT_FAULTS ? "page fault" : "sample",
                count >= 1 && count < 1.5 ? "" : "s");
    if (profile->duration)
        fprintf(printer->stream, " in %s", duration_show(profile->duration).text);
    if (profile->period)
        fprintf(printer->stream, " at %.5g Hz", (double)SECOND / (double)profile->period);
    if (profile->event == EVENT_TIME && !profile->unit.kind)
        write_states(printer);
    fputc('\n', printer->stream);
    SCOPED(pointer_free) char *used = diagnosis_text_resources(profile);
    if (used)
        printer_write_note(printer, "In all: %s", used);
    if (profile->event == EVENT_FAULTS)
        printer_write_note(printer, "%s", DIAGNOSIS_TEXT_FAULTS_NOTE);
    write_filter(printer, "--thread", printer->view->options.thread);
    write_filter(printer, "--focus", printer->view->options.focus);
    write_filter(printer, "--ignore", printer->view->options.ignore);
    fputc('\n', printer->stream);
    if (process_shares_write(printer->stream, printer->view->source, printer->options.colour))
        fputc('\n', printer->stream);
}

static int column_width(const struct printer *printer)
{
    return SHARE_WIDTH + (has_errors(printer) ? ERROR_WIDTH : 0) + GAP;
}

int printer_write_title(const struct printer *printer, const char *title)
{
    int width = column_width(printer);
    printer_printf(printer, PRINTER_FAINT, "%*s%*s", SHARE_WIDTH, title, width - SHARE_WIDTH, "");
    return width;
}

int printer_write_share(const struct printer *printer, struct estimate share)
{
    int width = column_width(printer);
    double percent = 100 * share.value, error = 100 * estimate_error(share);
    if (share.value <= 0) {
        printer_printf(printer, PRINTER_FAINT, "%*s%*s", SHARE_WIDTH, "-", width - SHARE_WIDTH, "");
        return width;
    }
    if (percent < 0.05)
        fprintf(printer->stream, "%*s", SHARE_WIDTH, "<0.1%");
    else
        fprintf(printer->stream, "%*.1f%%", SHARE_WIDTH - 1, percent);
    if (has_errors(printer))
        printer_printf(printer, PRINTER_FAINT, " ±%-4.*f", error < 99.9, error);
    fprintf(printer->stream, "%*s", GAP, "");
    return width;
}

void printer_write_name(const struct printer *printer, enum printer_style style, const char *name,
                        const char *remark, int column, int room)
{
    int most = MAX(room - (*remark ? GAP + utf8_length(remark) : 0), SHORTEST_NAME);
    int width = utf8_length(name);
    if (width <= most) {
        printer_printf(printer, style, "%s", name);
    } else {
        int tail = most / 2, head = most - tail - 1;
        printer_printf(printer, style, "%.*s…%s", (int)(utf8_skip(name, head) - name), name,
                       utf8_skip(name, width - tail));
    }
    if (*remark)
        printer_printf(printer, PRINTER_FAINT, "%*s%s", MAX(MIN(column, most) - width, 0) + GAP, "",
                       remark);
    fputc('\n', printer->stream);
}

void printer_write_note(const struct printer *printer, const char *format, ...)
{
    SCOPED(pointer_free) char *raw = MEMORY_FORMAT_REST(format);
    SCOPED(pointer_free) char *text = text_clean(raw);
    for (const char *line = text; *line;) {
        const char *end = utf8_skip(line, PRINTER_WIDTH);
        const char *space = *end ? memrchr(line, ' ', (size_t)(end - line) + 1) : NULL;
        printer_printf(printer, PRINTER_FAINT, "%.*s", (int)((space ? space : end) - line), line);
        fputc('\n', printer->stream);
        line = space ? space + 1 : end;
    }
}

void printer_write_footer(const struct printer *printer)
{
    fputc('\n', printer->stream);
    if (has_errors(printer))
        printer_write_note(printer,
                           "± is the 95%% error in points, from the spread between %zu blocks of "
                           "time.",
                           printer->blocks.count);
    else if (printer->blocks.width)
        printer_write_note(printer,
                           "No errors are given: they need samples in %d blocks of time or more. "
                           "Record for longer.",
                           FEWEST_BLOCKS);
    else if (printer->view->profile->unit.kind)
        printer_write_note(printer,
                           "Shares are of %s. No errors are given for another tool's profile.",
                           unit_describe(&printer->view->profile->unit).text);
    else
        printer_write_note(printer, "No errors are given: the input does not say when its samples "
                                    "were taken. Record to a .pb.gz file.");
    SCOPED(pointer_free) char *note = interpreter_note(printer->view->profile);
    if (note)
        printer_write_note(printer, "%s.", note);
    SCOPED(array_free)
    struct unnamed_module *modules =
        unnamed_find(printer->view->profile, printer->view->options.frames);
    for (size_t i = 0; i < MIN(arrlenu(modules), UNNAMED_MODULES); i++)
        if (modules[i].share >= NOTABLE_UNNAMED_SHARE)
            printer_write_note(printer, "%s has code with no name: %s.",
                               text_base_name(modules[i].path), modules[i].remedy);
}

/* Rounds a count, since one that is computed from a share is slightly off a whole number. */
static json_t *count_json(double count)
{
    if (!isfinite(count))
        return json_null();
    bool whole = count < 0x1p53 && fabs(count - round(count)) <= count * 1e-12;
    return whole ? json_integer(llround(count)) : json_real(count);
}

json_t *printer_json_samples(const struct printer *printer, struct estimate share)
{
    return count_json(share.value * sample_count(printer));
}

json_t *printer_json_error(const struct printer *printer, struct estimate share)
{
    return count_json(estimate_error(share) * sample_count(printer));
}

static const char *event_name(const struct profile *profile)
{
    if (profile->event == EVENT_FAULTS)
        return "faults";
    return !profile->unit.kind || profile->unit.kind == UNIT_NANOSECONDS ? "time" : "other";
}

void printer_json_add_unit(json_t *object, const struct unit *unit, bool counts_faults)
{
    const char *usual = counts_faults ? "page_faults" : "samples";
    json_object_set_new(object, "unit", json_string(unit->kind ? unit->name : usual));
    json_object_set_new(object, "quantity", unit->kind ? json_string(unit->quantity) : json_null());
}

void printer_json_begin(const struct printer *printer, json_t *more, const char *key)
{
    const struct profile *profile = printer->view->profile;
    SCOPED(pointer_free)
    char *command = text_clean_command(profile_string(profile, profile->command));
    json_auto_t *facts = json_pack(
        "{ss?soso?so?}", "command", *command ? command : NULL, "samples",
        count_json(sample_count(printer)), "seconds",
        profile->duration ? json_real((double)profile->duration / (double)SECOND) : NULL, "rate",
        profile->period ? json_real((double)SECOND / (double)profile->period) : NULL);
    json_object_set_new(facts, "event", json_string(event_name(profile)));
    printer_json_add_unit(facts, &profile->unit, profile->event == EVENT_FAULTS);
    json_object_set_new(facts, "findings", diagnosis_text_json(printer->findings));
    json_object_set_new(facts, "resources", diagnosis_text_resources_json(profile));
    json_object_set_new(facts, "processes", process_shares_json(printer->view->source));
    if (more)
        json_object_update_new(facts, more);
    fputc('{', printer->stream);
    json_dumpf(facts, printer->stream, JSON_FLAGS | JSON_EMBED);
    fprintf(printer->stream, ", \"%s\": [", key);
}

void printer_json_row(const struct printer *printer, size_t index, json_t *row)
{
    fputs(index ? ",\n  " : "\n  ", printer->stream);
    json_dumpf(row, printer->stream, JSON_FLAGS);
    json_decref(row);
}

void printer_json_end(const struct printer *printer)
{
    fputs("\n]}\n", printer->stream);
}
