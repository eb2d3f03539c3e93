#include "cli/common/summary.h"

#include <inttypes.h>
#include <math.h>

#include "base/array.h"
#include "base/atomic_file.h"
#include "base/blockage.h"
#include "base/duration.h"
#include "base/json.h"
#include "base/text.h"
#include "base/utf8.h"
#include "cli/cli.h"
#include "profile/wait_times.h"
#include "report/fatal_signal_text.h"
#include "report/hotspots.h"
#include "report/interpreter.h"
#include "report/process_shares.h"
#include "report/slow/diagnosis_text.h"
#include "sampler/sampler_warnings.h"

enum { LISTED_SPOTS = 5, LISTED_MODULES = 3, LISTED_WAITS = 6, LISTED_KILLED = 3, NAME_BYTES = 70 };
#define NOTABLE_UNNAMED_SHARE 0.01
#define NOTABLE_QUEUED_THREADS 0.05
#define NOTABLE_MISSED_SHARE 0.25
#define NOTABLE_MISSED_TIME (100 * MILLISECOND)

void summary_count(struct summary *summary, const struct profile *profile)
{
    array_each(sample, profile->samples) {
        double count = profile_count_of(profile, sample->weight);
        summary->samples += count;
        if (thread_state_is_runnable(sample->labels.state)) {
            summary->running_stacks +=
                sample->labels.walk_end == WALK_NOT_CAPTURED ? 0 : (double)sample->count;
            summary->running_time += sample->weight;
        }
        if (sample->labels.state == STATE_RUNNING)
            summary->sampled_cpu_time += sample->weight;
        summary->walk_ends[sample->labels.walk_end] += count;
    }
    if (profile->event == EVENT_TIME && arrlenu(profile->resources)) {
        const double *used = arrlast(profile->resources).values;
        summary->used_cpu_time += used[RESOURCE_USER] + used[RESOURCE_SYSTEM];
    }
    if (!summary->omits_unnamed)
        summary->unnamed = unnamed_find(profile, summary->frames);
}

static double ratio(double part, double whole)
{
    return whole > 0 ? part / whole : 0;
}

static double seconds(int64_t duration)
{
    return (double)duration / (double)SECOND;
}

static double rate_achieved(const struct summary *summary)
{
    const struct sampler_stats *stats = &summary->stats;
    return ratio((double)(stats->ticks + stats->spared_periods), seconds(stats->elapsed));
}

/* Of stacks really read: a stream has no sample for the time that its thread is queued. */
static double stack_rate(const struct summary *summary)
{
    if (!summary->stats.capture.streamed)
        return rate_achieved(summary);
    return ratio(summary->running_stacks, summary->running_time / (double)SECOND);
}

static double complete_share(const struct summary *summary)
{
    return ratio(summary->walk_ends[WALK_ROOT], summary->samples);
}

static double cpu_share(const struct summary *summary)
{
    return ratio((double)summary->cpu_time, (double)summary->stats.elapsed);
}

static void print_name(const char *before, const char *name)
{
    size_t length = strnlen(name, NAME_BYTES);
    while (length && utf8_continues(name[length]))
        length--;
    fprintf(stderr, "%s%.*s%s", before, (int)length, name, name[length] ? "..." : "");
}

static void print_hotspots(const struct view *view, enum thread_state state, const char *heading)
{
    struct hotspots found = hotspots_find(view, state);
    if (!found.spots)
        return;
    bool colour = cli_wants_colour(STDERR_FILENO);
    double threads = ratio(found.total, (double)view->profile->duration);
    fprintf(stderr, "\n%s%s%s", colour ? "\033[1m" : "", heading, colour ? "\033[0m" : "");
    if (view->profile->event == EVENT_TIME)
        fprintf(stderr, " (%.2f threads on average)", threads);
    fputc('\n', stderr);
    bool is_brief = state == STATE_QUEUED && threads < NOTABLE_QUEUED_THREADS;
    for (size_t i = 0; !is_brief && i < arrlenu(found.spots) && i < LISTED_SPOTS; i++) {
        fprintf(stderr, "  %5.1f%%", 100 * found.spots[i].weight / found.total);
        print_name("  ", found.spots[i].name);
        if (found.spots[i].caller)
            print_name("  in ", found.spots[i].caller);
        fputc('\n', stderr);
    }
    arrfree(found.spots);
}

static void print_wait_kinds(const struct profile *profile)
{
    SCOPED(pointer_free) char *kinds = wait_times_text(wait_times_of(profile), LISTED_WAITS);
    if (*kinds)
        fprintf(stderr, "  by kind: %s\n", kinds);
}

static void print_rate(const struct summary *summary)
{
    const struct sampler_stats *stats = &summary->stats;
    fprintf(stderr, "Rate    %.4g Hz of %g asked", stack_rate(summary), summary->options.rate);
    if (stats->capture.streamed)
        fprintf(stderr, ", for running threads; waits checked at %.4g Hz",
                ratio((double)stats->ticks, seconds(stats->elapsed)));
    if (stats->skipped_periods)
        fprintf(stderr, "; lowered to stay within --budget %g", 100 * summary->options.budget);
    if (stats->missed_ticks)
        fprintf(stderr, "; %" PRId64 " tick%s missed", stats->missed_ticks,
                text_plural(stats->missed_ticks));
    if (stats->capture.lost)
        fprintf(stderr, "; %" PRId64 " sample%s dropped by the kernel", stats->capture.lost,
                text_plural(stats->capture.lost));
    if (stats->lost_time)
        fprintf(stderr, "; %s lost", duration_show(stats->lost_time).text);
    fputc('\n', stderr);
}

static void print_completeness(const struct summary *summary, enum profile_event event)
{
    /* Rounded down, so that 100% means all. */
    fprintf(stderr, "Stacks  %.1f%% complete", floor(1000 * complete_share(summary)) / 10);
    size_t commonest = WALK_NO_RULE;
    for (size_t end = commonest; end < WALK_END_COUNT; end++)
        if (summary->walk_ends[end] > summary->walk_ends[commonest])
            commonest = end;
    if (summary->walk_ends[commonest] > 0)
        fprintf(stderr, "; the rest are marked [truncated] (mostly: %s)",
                event == EVENT_FAULTS && commonest == WALK_NOT_CAPTURED
                    ? "faults that no perf event saw, as in a new thread or in mmap"
                    : walk_end_cause(commonest));
    fputc('\n', stderr);
}

static void print_unnamed(const struct summary *summary)
{
    const struct unnamed_module *modules = summary->unnamed;
    size_t notable = 0;
    while (notable < arrlenu(modules) && modules[notable].share > NOTABLE_UNNAMED_SHARE)
        notable++;
    size_t listed = notable < LISTED_MODULES ? notable : LISTED_MODULES;
    for (size_t i = 0; i < listed; i++) {
        SCOPED(pointer_free) char *name = text_clean(text_base_name(modules[i].path));
        fprintf(stderr, "%-8s%.1f%% of samples pass through", i ? "" : "Unnamed",
                100 * modules[i].share);
        print_name(" ", name);
        if (*modules[i].build_id)
            fprintf(stderr, " (build id %s)", modules[i].build_id);
        fputc('\n', stderr);
        if (i + 1 == listed || strcmp(modules[i].remedy, modules[i + 1].remedy) != 0)
            fprintf(stderr, "          for names: %s\n", modules[i].remedy);
    }
    if (notable > listed)
        fprintf(stderr, "        and %zu more; --stats lists them all\n", notable - listed);
}

static void print_costs(const struct summary *summary)
{
    const struct capture_stats *capture = &summary->stats.capture;
    if (capture->stops)
        fprintf(stderr, "Pause   median %s, p99 %s, in %" PRId64 " stop%s",
                duration_show(capture_stats_pause(capture, 0.5)).text,
                duration_show(capture_stats_pause(capture, 0.99)).text, capture->stops,
                text_plural(capture->stops));
    else
        fputs("Pause   none: no thread was stopped", stderr);
    if (capture->restarted_calls)
        fprintf(stderr, "; %" PRId64 " call%s restarted", capture->restarted_calls,
                text_plural(capture->restarted_calls));
    if (capture->by_perf)
        fprintf(stderr, "; %" PRId64 " read by perf events", capture->by_perf);
    fprintf(stderr, "\nCost    %.1f%% of one core\n", 100 * cpu_share(summary));
}

void summary_print_killed(struct fatal_signal signal)
{
    SCOPED(pointer_free) char *text = fatal_signal_text(signal);
    fprintf(stderr, "Ended   %s\n", text);
}

static void print_all_killed(const struct summary *summary)
{
    size_t count = arrlenu(summary->killed);
    for (size_t i = 0; i < count && i < LISTED_KILLED; i++)
        summary_print_killed(summary->killed[i]);
    if (count > LISTED_KILLED)
        fprintf(stderr, "        and %zu more; --stats lists them all\n", count - LISTED_KILLED);
}

static void print_extent(const struct summary *summary, const struct view *view)
{
    const struct sampler_stats *stats = &summary->stats;
    const struct profile *profile = view->source;
    SCOPED(interner_clear) struct interner tids = {0};
    double kept = 0;
    array_each(sample, profile->samples) {
        kept += profile_count_of(profile, sample->weight);
        interner_add(&tids, &sample->labels.tid, sizeof sample->labels.tid);
    }
    bool is_filtered = llround(kept) != llround(summary->samples);
    int64_t threads = is_filtered ? (int64_t)interner_count(&tids) : stats->threads;
    fprintf(stderr, "%.0f %s of %" PRId64 " thread%s", kept,
            profile->event == EVENT_FAULTS ? "page faults" : "samples", threads,
            text_plural(threads));
    if (stats->processes > 1 && !is_filtered)
        fprintf(stderr, " in %" PRId64 " processes", stats->processes);
    fprintf(stderr, " over %s%s", duration_show(stats->elapsed).text,
            stats->targets_ended ? ", until the target exited" : "");
    if (is_filtered)
        fprintf(stderr, "; the filters left out %.0f more", summary->samples - kept);
    fputc('\n', stderr);
}

static void print_places(const struct view *view)
{
    if (view->profile->event == EVENT_FAULTS) {
        print_hotspots(view, STATE_RUNNING, "Page faults");
        fprintf(stderr, "%s\n", DIAGNOSIS_TEXT_FAULTS_NOTE);
        return;
    }
    print_hotspots(view, STATE_RUNNING,
                   view->profile->event == EVENT_TIME && !view->profile->has_queued
                       ? "On CPU or queued"
                       : "On CPU");
    print_hotspots(view, STATE_QUEUED, "Queued for a CPU");
    print_hotspots(view, STATE_WAITING,
                   view->options.mode == VIEW_BLAME ? "Holding a lock while others wait"
                                                    : "Waiting");
    print_wait_kinds(view->profile);
}

/* A parent's counters take in those of the children that it reaps, seen or not. */
static void warn_of_missed_work(const struct summary *summary)
{
    const struct sampler_stats *stats = &summary->stats;
    double used = summary->used_cpu_time, missed = used - summary->sampled_cpu_time;
    /* The rate's line tells of lost time, and another warning of processes that were left out. */
    double unexplained =
        left_out_count(&stats->left_out)
            ? 0
            : missed - (double)stats->lost_time * (double)sysconf(_SC_NPROCESSORS_ONLN);
    /* Chance decides how many short processes a tick meets, so allow three standard errors. */
    double least =
        fmax((double)NOTABLE_MISSED_TIME, 3 * sqrt(used * (double)SECOND / summary->options.rate));
    if (summary->options.children && unexplained > fmax(least, NOTABLE_MISSED_SHARE * used))
        warner_say(&cli_warner,
                   "%.0f%% of the %s of CPU time that was used is in no sample, since processes or "
                   "threads ended before they could be read; a higher --rate catches more of them",
                   100 * missed / used, duration_show((int64_t)used).text);
}

void summary_print(const struct summary *summary, const struct view *view)
{
    const struct sampler_stats *stats = &summary->stats;
    diagnosis_text_write(stderr, summary->findings, cli_wants_colour(STDERR_FILENO));
    print_extent(summary, view);
    process_shares_write(stderr, view->source, cli_wants_colour(STDERR_FILENO));
    print_places(view);
    fputc('\n', stderr);
    SCOPED(pointer_free) char *used = diagnosis_text_resources(view->profile);
    if (used)
        fprintf(stderr, "Used    %s\n", used);
    print_all_killed(summary);
    if (view->profile->event == EVENT_TIME)
        print_rate(summary);
    if (summary->samples > 0)
        print_completeness(summary, view->profile->event);
    SCOPED(pointer_free) char *note = interpreter_note(view->profile);
    if (note)
        fprintf(stderr, "Names   %s\n", note);
    print_unnamed(summary);
    print_costs(summary);
    array_each(file, summary->files) {
        SCOPED(pointer_free) char *path = text_clean(*file);
        fprintf(stderr, "%-8s%s\n", file == summary->files ? "Wrote" : "", path);
    }
    blockage_warn(&cli_warner);
    sampler_warnings_say(&summary->options, stats, &cli_warner);
    warn_of_missed_work(summary);
}

static json_t *pause_in_microseconds(const struct capture_stats *capture, double share)
{
    int64_t pause = share < 1 ? capture_stats_pause(capture, share) : capture->longest_pause;
    return json_real((double)pause / (double)MICROSECOND);
}

static json_t *unnamed_to_json(const struct summary *summary)
{
    json_t *list = json_array();
    array_each(module, summary->unnamed) {
        json_array_append_new(
            list, json_pack("{sosssfss}", "module", json_clean_string(module->path), "build_id",
                            module->build_id, "share", module->share, "remedy", module->remedy));
    }
    return list;
}

static json_t *killed_to_json(const struct summary *summary)
{
    json_t *list = json_array();
    array_each(signal, summary->killed) {
        SCOPED(pointer_free) char *name = fatal_signal_name(signal->number);
        json_array_append_new(list, json_pack("{sisissso}", "pid", signal->pid, "signal",
                                              signal->number, "name", name, "core",
                                              signal->has_core ? json_true() : json_null()));
    }
    return list;
}

static json_t *to_json(const struct summary *summary)
{
    const struct sampler_stats *stats = &summary->stats;
    const struct capture_stats *capture = &stats->capture;
    json_t *files = json_array(), *walk_ends = json_object();
    array_each(file, summary->files)
        json_array_append_new(files, json_clean_string(*file));
    for (enum walk_end end = WALK_ROOT; end < WALK_END_COUNT; end++)
        json_object_set_new(walk_ends, walk_end_name(end),
                            json_integer(llround(summary->walk_ends[end])));
    const struct {
        const char *key;
        json_t *value;
    } fields[] = {
        {"duration_seconds", json_real(seconds(stats->elapsed))},
        {"rate_asked", json_real(summary->options.rate)},
        {"rate_achieved", json_real(rate_achieved(summary))},
        {"stack_rate", json_real(stack_rate(summary))},
        {"ticks", json_integer(stats->ticks)},
        {"missed_ticks", json_integer(stats->missed_ticks)},
        {"dropped_samples", json_integer(capture->lost)},
        {"streamed_samples", json_integer(capture->streamed)},
        {"lost_seconds", json_real(seconds(stats->lost_time))},
        {"ticks_saved_by_budget", json_integer(stats->skipped_periods)},
        {"ticks_saved_by_streams", json_integer(stats->spared_periods)},
        {"samples", json_integer(llround(summary->samples))},
        {"complete_share", json_real(complete_share(summary))},
        {"walk_ends", walk_ends},
        {"unnamed", summary->omits_unnamed ? json_null() : unnamed_to_json(summary)},
        {"processes", json_integer(stats->processes)},
        {"killed", summary->lists_killed ? killed_to_json(summary) : json_null()},
        {"threads", json_integer(stats->threads)},
        {"captures",
         json_pack("{sIsIsIsIsI}", "reused", (json_int_t)capture->reused, "blocked",
                   (json_int_t)capture->blocked, "stopped", (json_int_t)capture->stopped, "perf",
                   (json_int_t)capture->by_perf, "refused", (json_int_t)capture->refused)},
        {"stops", json_integer(capture->stops)},
        {"restarted_calls", json_integer(capture->restarted_calls)},
        {"failed_calls", json_integer(capture->failed_calls)},
        {"cut_transfers", json_integer(capture->cut_transfers)},
        {"pause_median_us", pause_in_microseconds(capture, 0.5)},
        {"pause_p99_us", pause_in_microseconds(capture, 0.99)},
        {"pause_max_us", pause_in_microseconds(capture, 1)},
        {"cpu_seconds", json_real(seconds(summary->cpu_time))},
        {"cpu_share", json_real(cpu_share(summary))},
        {"files", files},
        {"findings", diagnosis_text_json(summary->findings)},
    };
    json_t *object = json_object();
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        json_object_set_new(object, fields[i].key, fields[i].value);
    return object;
}

bool summary_write_json(const struct summary *summary, const char *path, struct error *error)
{
    OWNED(atomic_file) *file = atomic_file_create(path, DEFFILEMODE, error);
    if (!file)
        return false;
    json_auto_t *object = to_json(summary);
    json_dumpf(object, file->stream, JSON_INDENT(2) | JSON_REAL_PRECISION(9));
    fputc('\n', file->stream);
    return atomic_file_commit(file, error);
}

int64_t summary_cpu_time(void)
{
    return clock_read(CLOCK_PROCESS_CPUTIME_ID) + proxy_cpu_time();
}
