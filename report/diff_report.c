#include "report/diff_report.h"

#include <math.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/text.h"
#include "base/utf8.h"
#include "report/printer.h"

/* If the two totals differ by more than this fraction, a note says how to read the times. */
#define SIMILAR_LENGTH 0.1

/* Runs a side. With fewer in all than twice this, only large changes pass the test. */
enum { ADVISED_RUNS = 5 };

#define MIXED_CPU_NOTE                                                                    \
    "CPU time includes queued time in some files: of format 1, or from a kernel without " \
    "schedstat. --mode runnable compares like with like."

enum { GAIN_WIDTH = 10 };

static bool is_listed(const struct change *change, double min_share)
{
    return change->is_significant ||
           !printer_is_under(fmax(change->total[BEFORE].value, change->total[AFTER].value),
                             min_share);
}

static bool is_timed(const struct comparison *comparison)
{
    return !isnan(comparison->sides[BEFORE].time + comparison->sides[AFTER].time);
}

static bool has_spread(const struct comparison *comparison)
{
    return comparison->is_between_runs && comparison_is_tested(comparison);
}

static const char *amount_name(const struct comparison *comparison)
{
    if (comparison->unit.kind && !is_timed(comparison))
        return unit_noun(&comparison->unit);
    return is_timed(comparison) ? "time" : comparison->counts_faults ? "faults" : "samples";
}

/* Time where both sides know it, else samples. */
static double amount_of(const struct comparison *comparison, int side)
{
    return is_timed(comparison) ? comparison->sides[side].time : comparison->sides[side].samples;
}

static void write_side(FILE *stream, const char *label, const char *name,
                       const struct comparison *comparison, const struct comparison_side *side)
{
    fprintf(stream, "%s %s, %s", label, name, side->runs > 1 ? "a mean of " : "");
    if (comparison->unit.kind)
        fputs(unit_show_fully(&comparison->unit, side->samples).text, stream);
    else
        fprintf(stream, "%.0f %s%s", side->samples,
                comparison->counts_faults ? "page fault" : "sample",
                text_plural(llround(side->samples)));
    if (side->time > 0 && !comparison->unit.kind)
        fprintf(stream, ", %s of %s time", duration_show((int64_t)side->time).text,
                comparison->mode == VIEW_WALL ? "thread" : view_mode_description(comparison->mode));
    if (side->empty_runs && side->empty_runs < side->runs)
        fprintf(stream, "; shares leave out %zu run%s with no samples", side->empty_runs,
                text_plural((long long)side->empty_runs));
    fputc('\n', stream);
}

static void write_meaning_of_noise(FILE *stream, const struct comparison *comparison)
{
    size_t before = comparison_runs_with_samples(&comparison->sides[BEFORE]);
    size_t after = comparison_runs_with_samples(&comparison->sides[AFTER]);
    if (!comparison->is_between_runs) {
        fprintf(
            stream,
            "Noise is measured within each run. Noise between separate runs of a program is not,\n"
            "so a * may come from the machine and not from the code. To tell, record %d runs a "
            "side:\n"
            "  stacktap diff before-*.pb.gz --versus after-*.pb.gz\n",
            ADVISED_RUNS);
        return;
    }
    fputs("Noise is the spread between runs: the standard deviation of a total share, in points.\n",
          stream);
    if (before == 1 || after == 1)
        fputs("The single run is taken to vary as much as those of the other side.\n", stream);
    if (before + after < (size_t)2 * ADVISED_RUNS)
        fprintf(stream, "With %zu runs in all, only large changes earn a mark; record %d a side.\n",
                before + after, ADVISED_RUNS);
}

static void write_verdict(FILE *stream, const struct comparison *comparison, char *const names[2])
{
    for (int side = BEFORE; side <= AFTER; side++) {
        if (comparison->sides[side].untestable) {
            fprintf(stream, "Changes cannot be told from noise: %s %s.\n", names[side],
                    comparison->sides[side].untestable);
            return;
        }
    }
    int count = 0;
    array_each(change, comparison->changes)
        count += change->is_significant;
    if (count)
        fprintf(stream, "%d function%s changed beyond noise (*).\n", count, text_plural(count));
    else if (comparison->is_between_runs)
        fputs("Nothing changed beyond noise.\n", stream);
    else
        fputs("Nothing changed beyond noise: every share is as before, within its error.\n",
              stream);
    write_meaning_of_noise(stream, comparison);
}

static void write_shares(FILE *stream, const struct estimate shares[2])
{
    double points = round(1000 * change_in(shares)) / 10;
    fprintf(stream, points == 0 ? " %6.1f%% %6.1f%% %7.1f " : " %6.1f%% %6.1f%% %+7.1f ",
            100 * shares[BEFORE].value, 100 * shares[AFTER].value, points == 0 ? 0 : points);
}

static void write_scaled_gain(FILE *stream, const struct unit *unit, double gain)
{
    SCOPED(pointer_free)
    char *text =
        memory_format("%c%s", round(gain) < 0 ? '-' : '+', unit_show(unit, fabs(gain)).text);
    fprintf(stream, " %*s%s", MAX(GAIN_WIDTH - utf8_length(text), 0), "", text);
}

static void write_row(FILE *stream, const struct comparison *comparison,
                      const struct change *change)
{
    fputc(change->is_significant ? '*' : ' ', stream);
    write_shares(stream, change->total);
    if (has_spread(comparison))
        fprintf(stream, " %6.1f ", 100 * change->spread);
    write_shares(stream, change->self);
    double gain = change->total[AFTER].value * amount_of(comparison, AFTER) -
                  change->total[BEFORE].value * amount_of(comparison, BEFORE);
    if (comparison->unit.kind == UNIT_NANOSECONDS || comparison->unit.kind == UNIT_BYTES)
        write_scaled_gain(stream, &comparison->unit, gain);
    else if (is_timed(comparison))
        fprintf(stream, " %+8.3f s", round(gain / MILLISECOND) / 1000 + 0.0);
    else
        fprintf(stream, " %+10.0f", round(gain) + 0.0); /* adding 0 turns -0 into 0 */
    fprintf(stream, "  %s", change->name);
    const char *presence = change_presence(change);
    if (presence)
        fprintf(stream, " (%s)", presence);
    fputc('\n', stream);
}

static void write_table(FILE *stream, const struct comparison *comparison, double min_share)
{
    fprintf(stream,
            "\n  %s  -------- self ---------  %10s\n"
            "   before   after  change%s   before   after  change      change  function\n",
            has_spread(comparison) ? "------------ total ------------" : "-------- total --------",
            amount_name(comparison), has_spread(comparison) ? "  spread" : "");
    int hidden = 0;
    array_each(change, comparison->changes) {
        if (is_listed(change, min_share))
            write_row(stream, comparison, change);
        else
            hidden++;
    }
    if (hidden)
        fprintf(stream, "%d more under %g%%; --min 0 lists all.\n", hidden, 100 * min_share);
}

void diff_report_text(FILE *stream, const struct comparison *comparison, char *const names[2],
                      double min_share)
{
    SCOPED(pointer_free) char *before = text_clean(names[BEFORE]);
    SCOPED(pointer_free) char *after = text_clean(names[AFTER]);
    write_side(stream, "Before:", before, comparison, &comparison->sides[BEFORE]);
    write_side(stream, "After: ", after, comparison, &comparison->sides[AFTER]);
    if (comparison->mixes_cpu_times)
        fputs(MIXED_CPU_NOTE "\n", stream);
    if (comparison->warning)
        fprintf(stream, "%s\n", comparison->warning);
    write_verdict(stream, comparison, (char *[]){before, after});
    if (!comparison->changes)
        return;
    write_table(stream, comparison, min_share);
    double first = amount_of(comparison, BEFORE), second = amount_of(comparison, AFTER);
    if (fabs(first - second) > SIMILAR_LENGTH * fmax(first, second))
        fprintf(stream,
                "\nThe totals differ: shares compare, but %s only if both runs did the "
                "same work.\n",
                is_timed(comparison) ? "times" : amount_name(comparison));
}

static json_t *seconds_json(double nanoseconds)
{
    return isnan(nanoseconds) ? json_null() : json_real(nanoseconds / SECOND);
}

static json_t *side_json(const struct comparison_side *side)
{
    return json_pack("{sIsfsoss?}", "runs", (json_int_t)side->runs, "samples", side->samples,
                     "seconds", seconds_json(side->time), "untestable", side->untestable);
}

static json_t *change_json(const struct comparison *comparison, const struct change *change)
{
    double before = change->total[BEFORE].value, after = change->total[AFTER].value;
    return json_pack(
        "{sssfsfsfsfsosososs?so}", "name", change->name, "before", before, "after", after,
        "self_before", change->self[BEFORE].value, "self_after", change->self[AFTER].value,
        "seconds_before", seconds_json(before * comparison->sides[BEFORE].time), "seconds_after",
        seconds_json(after * comparison->sides[AFTER].time), "significant",
        comparison_is_tested(comparison) ? json_boolean(change->is_significant) : json_null(),
        "fate", change_presence(change), "spread",
        isnan(change->spread) ? json_null() : json_real(change->spread));
}

void diff_report_json(FILE *stream, const struct comparison *comparison, double min_share)
{
    json_t *functions = json_array();
    array_each(change, comparison->changes)
        if (is_listed(change, min_share))
            json_array_append_new(functions, change_json(comparison, change));
    json_t *notes = comparison->mixes_cpu_times ? json_pack("[s]", MIXED_CPU_NOTE) : json_array();
    if (comparison->warning)
        json_array_append_new(notes, json_string(comparison->warning));
    const char *noise = comparison->is_between_runs ? "between_runs" : "within_runs";
    json_auto_t *object = json_pack("{sososs?}", "before", side_json(&comparison->sides[BEFORE]),
                                    "after", side_json(&comparison->sides[AFTER]), "noise",
                                    comparison_is_tested(comparison) ? noise : NULL);
    printer_json_add_unit(object, &comparison->unit, comparison->counts_faults);
    json_object_set_new(object, "notes", notes);
    json_object_set_new(object, "functions", functions);
    json_dumpf(object, stream, JSON_INDENT(2) | JSON_REAL_PRECISION(9));
    fputc('\n', stream);
}
