/* stacktap record: samples until something ends the run, and always writes what it has. */
#include <ctype.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/wait.h>

#include "base/array.h"
#include "base/atomic_file.h"
#include "base/blockage.h"
#include "base/duration.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/common/outputs.h"
#include "cli/common/signals.h"
#include "cli/common/summary.h"
#include "cli/common/targets.h"
#include "cli/options/debug_options.h"
#include "cli/options/sampling_options.h"
#include "cli/options/selector_options.h"
#include "cli/options/view_options.h"
#include "flamegraph/flamegraph.h"
#include "report/slow/diagnosis_text.h"
#include "report/slow/insights.h"
#include "sampler/naming.h"
#include "target/live/launch.h"
#include "target/live/lookup.h"
#include "target/live/memory_files.h"

#define BRIEF_DURATION (10 * SECOND)
#define LONGEST_TICK (160 * MILLISECOND)

enum { OPTION_EVENT = 0x380 };
enum { PROGRESS_STEP_MS = 200, CHILD_POLL_MS = 20, WARNING_STEP_MS = 1000 };

struct record_options {
    struct targets targets; /* empty if there is a command */
    char **command;         /* ends with NULL; or NULL */
    struct sampling_options sampling;
    struct view_options view;
    struct outputs outputs;
    struct debug_search debug;
};

static const struct argp_option option_table[] = {
    {"pid", 'p', "PID", 0, "The process to sample", 0},
    {"all", FIELD_KEY(record_options, targets.all), NULL, 0,
     "Sample every process that has the name", 0},
    {"duration", 'd', "TIME", 0, "Stop after TIME, such as 500ms, 30s or 5m", 0},
    {"event", OPTION_EVENT, "WHAT", 0,
     "What to sample: time (default), or faults, to see where memory is first touched (needs perf "
     "events)",
     0},
    {0},
};

static const char help[] =
    "Sample every thread of a process, 99 times a second by default, until -d is over, it exits, "
    "or Ctrl-C. TARGET is a PID or an exact process name. Without -o, the files are named "
    "NAME-PID-TIME.\v"
    "Examples:\n"
    "  stacktap record 1234 -d 30s -o slow.svg\n"
    "  stacktap record nginx --all --mode cpu -d 1m\n"
    "  stacktap record --system --mode cpu -d 30s\n"
    "  stacktap record -o build.svg -- make -j8\n"
    "  stacktap record 1234 -d 5 --threads -o - | grep flush";

static enum profile_event parse_event(struct argp_state *state, const char *text)
{
    if (strcmp(text, "faults") != 0 && strcmp(text, "time") != 0)
        argp_error(state, "--event takes time or faults, not '%s'", text);
    return strcmp(text, "faults") == 0 ? EVENT_FAULTS : EVENT_TIME;
}

static void prepare_for_faults(struct argp_state *state, struct record_options *record)
{
    if (record->view.mode != VIEW_WALL)
        argp_error(state, "--mode divides time, so it does not go with --event faults");
    if (record->sampling.sampler.stop == STOP_ALL)
        argp_error(state, "--event faults stops no thread; leave out --stop all");
    record->sampling.sampler.stop = STOP_NEVER;
}

static error_t parse(int key, char *argument, struct argp_state *state)
{
    struct record_options *record = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        return CLI_SET_CHILD_INPUTS(state, &record->targets.selectors, &record->outputs,
                                    &record->sampling, &record->view, &record->debug);
    case 'p':
        if (!lookup_is_pid(argument))
            argp_error(state, "-p takes a PID, not '%s'; a name needs no option", argument);
        arrput(record->targets.words, argument);
        return 0;
    case ARGP_KEY_ARG:
        arrput(record->targets.words, argument);
        return 0;
    case 'd':
        record->sampling.sampler.duration = cli_duration(state, "--duration", argument);
        return 0;
    case OPTION_EVENT:
        record->sampling.sampler.event = parse_event(state, argument);
        return 0;
    case ARGP_KEY_END:
        if (record->sampling.sampler.event == EVENT_FAULTS)
            prepare_for_faults(state, record);
        if (record->command && !targets_are_empty(&record->targets))
            argp_error(state, "give either a target or '-- COMMAND', not both");
        if (record->command ? !record->command[0] : targets_are_empty(&record->targets))
            argp_error(state, "nothing to sample; give a PID, a process name or '-- COMMAND', "
                              "or " SELECTOR_OPTIONS_NAMES);
        selector_options_apply(state, record->targets.selectors, &record->sampling.sampler);
        return 0;
    default:
        return cli_parse_field(option_table, key, argument, state);
    }
}

/* Exits on wrong usage. `target_duration` is for a target with no -d; 0 is no limit. */
static struct record_options record_options_parse(int argc, char **argv, int64_t target_duration)
{
    struct record_options record = {.sampling = sampling_options_default()};
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--") == 0) {
            record.command = &argv[i + 1];
            argc = i;
        }
    }
    record.sampling.sampler.children = record.command != NULL;
    record.sampling.sampler.duration = record.command ? 0 : target_duration;

    static const struct argp_child children[] = {
        {&selector_options_argp, 0, SELECTOR_OPTIONS_HEADING, 1},
        {&outputs_argp, 0, "Output:", 2},
        {&sampling_options_argp, 0, "Sampling:", 3},
        {&view_options_argp, 0, "View:", 4},
        {&debug_options_argp, 0, "Names:", 5},
        {0},
    };
    static const struct argp parser = {
        .options = option_table,
        .parser = parse,
        .args_doc = "TARGET\n-- COMMAND [ARG...]",
        .doc = help,
        .children = children,
    };
    argp_parse(&parser, argc, argv, 0, NULL, &record);
    return record;
}

struct recording {
    struct record_options options;
    struct launch launch;
    struct signals signals;
    struct sampler *sampler;
    pid_t pid;     /* of the first target; 0 with selectors */
    pid_t *pids;   /* array, sorted: of all the targets, without descendants */
    char *command; /* its command line */
    struct flamegraph_options style;
    char *stem; /* NAME-PID-TIME */
    struct summary summary;
};

static void recording_clear(struct recording *recording)
{
    launch_cancel(&recording->launch);
    sampler_release(&recording->sampler);
    targets_clear(&recording->options.targets);
    outputs_clear(&recording->options.outputs);
    debug_options_clear(&recording->options.debug);
    free(recording->command);
    insights_clear(&recording->style.insights);
    free(recording->stem);
    arrfree(recording->pids);
    arrfree(recording->summary.killed);
    diagnosis_free(&recording->summary.findings);
    arrfree(recording->summary.files);
    arrfree(recording->summary.unnamed);
}

static char *make_stem(const char *name, pid_t pid)
{
    char time_text[32];
    struct tm parts;
    time_t now = time(NULL);
    strftime(time_text, sizeof time_text, "%Y%m%d-%H%M%S", localtime_r(&now, &parts));
    char *stem = pid ? memory_format("%.64s-%d-%s", *name ? name : "process", pid, time_text)
                     : memory_format("%.64s-%s", name, time_text);
    /* The target controls its name, so keep it from making a path, an option or a hidden file. */
    for (char *letter = stem; *letter; letter++)
        if (!isalnum((unsigned char)*letter) && (letter == stem || !strchr("-.+", *letter)))
            *letter = '_';
    return stem;
}

static void describe_target(struct recording *recording)
{
    char **words = recording->options.command;
    if (words) {
        recording->stem = make_stem(text_base_name(words[0]), recording->pid);
        recording->command = memory_copy_text(words[0]);
        while (*++words) {
            SCOPED(pointer_free) char *so_far = recording->command;
            recording->command = memory_format("%.4000s %s", so_far, *words);
        }
        return;
    }
    const struct targets *targets = &recording->options.targets;
    if (targets->selectors) {
        SCOPED(pointer_free) char *name = selector_name(targets->selectors);
        recording->stem = make_stem(name, 0);
        recording->command = targets_describe(targets);
        return;
    }
    recording->pid = targets->first;
    SCOPED(fd_close) int process = proc_open(recording->pid);
    struct proc_stat stat = {0};
    proc_read_stat(process, "stat", &stat);
    recording->stem = make_stem(stat.name, recording->pid);
    recording->command = memory_files_command(process);
}

static bool check_outputs(struct recording *recording, struct error *error)
{
    struct record_options *options = &recording->options;
    static const char *const usual_endings[] = {".svg", ".pb.gz"};
    bool has_none = !options->outputs.files;
    for (size_t i = 0; has_none && i < COUNT_OF(usual_endings); i++) {
        SCOPED(pointer_free) char *path = memory_format("%s%s", recording->stem, usual_endings[i]);
        outputs_add(&options->outputs, path);
    }
    return outputs_check(&options->outputs, error) &&
           (!options->sampling.stats_path ||
            atomic_file_check(options->sampling.stats_path, error));
}

/* Does all that can fail early, before a command is run or a thread is touched. */
static bool prepare(struct recording *recording, struct error *error)
{
    struct record_options *options = &recording->options;
    if (options->command && !launch_prepare(&recording->launch, options->command, error))
        return false;
    recording->pid = options->sampling.sampler.own_child = recording->launch.pid;
    options->sampling.sampler.longest_tick = LONGEST_TICK;
    options->sampling.sampler.keeps_order = true;
    options->sampling.sampler.search = &options->debug;
    recording->signals = signals_catch();
    recording->sampler = sampler_create(&options->sampling.sampler, error);
    if (!recording->sampler)
        return false;
    if (options->command ? !sampler_add(recording->sampler, recording->pid, &cli_warner, error)
                         : !targets_add(&options->targets, recording->sampler,
                                        options->sampling.sampler.children, error))
        return false;
    recording->pids = sampler_group(recording->sampler, 0);
    describe_target(recording);
    return check_outputs(recording, error);
}

/* While we sample, messages are dropped if standard error is full: if we blocked on it, we could
 * not end the run. */
static bool can_print(void)
{
    return cli_has_room(STDERR_FILENO);
}

static void announce(const struct recording *recording, int64_t processes)
{
    const struct sampler_options *options = &recording->options.sampling.sampler;
    SCOPED(pointer_free) char *start = memory_format("%.60s", recording->command);
    SCOPED(pointer_free) char *command = text_clean_command(start);
    SCOPED(pointer_free)
    char *who = recording->pid ? memory_format("%d (%s)", recording->pid, command)
                               : memory_format("%s (%" PRId64 " process%s)", command, processes,
                                               processes == 1 ? "" : "es");
    if (recording->pid && processes > 1)
        memory_append(&who, " and %" PRId64 " more", processes - 1);
    if (options->duration)
        memory_append(&who, " at %g Hz for %s", options->rate,
                      duration_show(options->duration).text);
    else
        memory_append(&who, " at %g Hz%s", options->rate, recording->pid ? " until it exits" : "");
    fprintf(stderr, "Sampling %s; Ctrl-C stops and keeps the samples\n", who);
}

static void show_progress(const struct recording *recording, int64_t elapsed)
{
    int64_t duration = recording->options.sampling.sampler.duration;
    int64_t threads = sampler_threads_seen(recording->sampler);
    fprintf(stderr, "\r  %.1f s%s%s, %" PRId64 " ticks, %" PRId64 " thread%s\033[K",
            (double)elapsed / (double)SECOND, duration ? " of " : "",
            duration ? duration_show(duration).text : "", sampler_ticks(recording->sampler),
            threads, text_plural(threads));
}

static bool has_exited(pid_t child)
{
    SCOPED(fd_close) int process = proc_open(child);
    return proc_has_ended(process);
}

static void warn_over_progress(void *shows_progress, const char *message)
{
    if (*(bool *)shows_progress)
        fputs("\r\033[K", stderr);
    warner_say(&cli_warner, "%s", message);
}

static void await_end(struct recording *recording)
{
    pid_t child = recording->launch.pid;
    /* A command's own output would be garbled by a line that redraws itself. */
    bool shows_progress = cli_is_terminal(STDERR_FILENO) && !child;
    int timeout = child                               ? CHILD_POLL_MS
                  : shows_progress || !recording->pid ? PROGRESS_STEP_MS
                                                      : WARNING_STEP_MS;
    struct pollfd fds[] = {{sampler_finished_fd(recording->sampler), POLLIN, 0},
                           {recording->signals.fd, POLLIN, 0}};
    for (int64_t start = clock_now();;) {
        poll(fds, COUNT_OF(fds), timeout);
        int signal_number = signals_next(&recording->signals, child);
        struct error error;
        if (signal_number == SIGTSTP && !signals_suspend(recording->sampler, &error)) {
            warner_say(&cli_warner, "%s", error.message);
            break;
        }
        /* What a command leaves running in the background is not waited for. */
        if (fds[0].revents || (signal_number && signal_number != SIGTSTP) ||
            (child && has_exited(child)))
            break;
        if (!targets_follow(&recording->options.targets, recording->sampler, &error)) {
            warner_say(&cli_warner, "%s", error.message);
            break;
        }
        if (cli_has_room(STDERR_FILENO))
            blockage_warn(&(struct warner){warn_over_progress, &shows_progress});
        if (shows_progress && can_print())
            show_progress(recording, clock_now() - start);
    }
    sampler_stop(recording->sampler);
    if (shows_progress && can_print())
        fputs("\r\033[K", stderr);
}

/* The command's own status is certain, and the sampler may have stopped before it saw the end. */
static void list_killed(struct recording *recording)
{
    struct summary *summary = &recording->summary;
    summary->lists_killed = true;
    if (recording->launch.pid) {
        int status = 0;
        if (!sampler_reaped_own_child(recording->sampler, &status))
            launch_peek_status(&recording->launch, &status);
        if (WIFSIGNALED(status))
            arrput(summary->killed, fatal_signal_of(recording->launch.pid, status));
        return;
    }
    SCOPED(array_free) struct killed_process *all = sampler_take_killed(recording->sampler);
    array_each(killed, all)
        if (array_find(recording->pids, &killed->signal.pid, proc_compare_ids))
            arrput(summary->killed, killed->signal);
}

static bool write_outputs(struct recording *recording, const struct view *view, bool to_stream)
{
    bool wrote_all = true;
    array_each(output, recording->options.outputs.files) {
        struct error error;
        if ((strcmp(output->path, "-") == 0) != to_stream)
            continue;
        output->style = &recording->style;
        if (!output_write(output, view, &error))
            wrote_all = !cli_fail(&error);
        else if (!to_stream)
            arrput(recording->summary.files, output->path);
    }
    return wrote_all;
}

static bool filter(struct recording *recording, struct profile *profile, const char *input,
                   struct error *error)
{
    const struct view_options *options = &recording->options.view;
    struct finding **findings = &recording->summary.findings;
    return outputs_find(&recording->options.outputs, "svg")
               ? insights_filter(profile, options, input, findings, &recording->style.insights,
                                 error)
               : diagnosis_filter(profile, options, input, findings, error);
}

static bool save(struct recording *recording)
{
    struct record_options *options = &recording->options;
    OWNED(stack_counts) *counts = sampler_take(recording->sampler);
    sampler_remove_all(recording->sampler); /* the outputs may need their descriptors */
    OWNED(profile) *profile = naming_name_counts(counts, &options->debug, NULL);
    profile->command = profile_add_string(profile, recording->command);
    recording->summary.frames = options->view.frames;
    summary_count(&recording->summary, profile);

    struct error error;
    const struct output *saved = outputs_find(&options->outputs, "pprof");
    SCOPED(pointer_free) char *input = NULL;
    if (saved && strcmp(saved->path, "-") != 0 && options->view.mode == VIEW_WALL)
        diagnosis_text_append_word(&input, saved->path);
    recording->style = flamegraph_defaults;
    bool is_filtered = !profile->samples || filter(recording, profile, input, &error);
    if (!is_filtered)
        cli_say("%s\nAll the samples are written instead.", error.message);
    OWNED(view) *view = view_create(profile, &options->view, &error);
    if (!view)
        return !cli_fail(&error);

    bool wrote_all = write_outputs(recording, view, false);
    bool is_saved_elsewhere = !wrote_all && outputs_save_elsewhere(view, recording->stem);
    /* Written all the same, since the samples cannot be taken again. */
    if (!outputs_check_readable(&options->outputs, profile, &error))
        warner_say(&cli_warner, "%s; open it with 'go tool pprof', or record for less time",
                   error.message);
    const char *stats_path = options->sampling.stats_path;
    if (stats_path && !summary_write_json(&recording->summary, stats_path, &error))
        wrote_all = !cli_fail(&error);
    /* From here a full pipe may block us, and Ctrl-C should work. */
    if (!options->command || has_exited(recording->launch.pid))
        signals_release(&recording->signals);
    if (!write_outputs(recording, view, true)) {
        wrote_all = false;
        /* Save a copy if standard output is a file, but not if a pipe's reader just left. */
        if (!is_saved_elsewhere && lseek(STDOUT_FILENO, 0, SEEK_CUR) >= 0)
            outputs_save_elsewhere(view, recording->stem);
    }
    summary_print(&recording->summary, view);
    targets_finish(&options->targets);
    if (!recording->summary.samples && profile->event == EVENT_TIME)
        warner_say(&cli_warner, "the run ended before the first sample; try a higher --rate");
    return wrote_all && is_filtered;
}

static int await_command(struct recording *recording)
{
    int status = 0;
    pid_t child = recording->launch.pid;
    struct pollfd signals = {recording->signals.fd, POLLIN, 0};
    while (!sampler_reaped_own_child(recording->sampler, &status) &&
           waitpid(child, &status, WNOHANG) == 0) {
        poll(&signals, 1, CHILD_POLL_MS);
        if (signals_next(&recording->signals, child) == SIGTSTP)
            signals_suspend(NULL, NULL);
    }
    if (WIFSIGNALED(status) && !recording->summary.killed && can_print())
        summary_print_killed(fatal_signal_of(child, status));
    /* A command that handles Ctrl-C would not have ended the shell's loop without us either. */
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGINT) {
        signals_release(&recording->signals);
        if (recording->signals.was_interrupted)
            signals_die_interrupted();
    }
    return launch_exit_status(status);
}

static int record(int argc, char **argv, int64_t target_duration)
{
    SCOPED(recording_clear)
    struct recording recording = {.options = record_options_parse(argc, argv, target_duration)};
    struct error error;
    int status = EXIT_FAILED;
    if (!prepare(&recording, &error) ||
        (recording.launch.pid && !launch_start(&recording.launch, &status, &error))) {
        cli_fail(&error);
        return status;
    }
    int64_t processes = sampler_stats(recording.sampler).processes;
    int64_t cpu_time_before = summary_cpu_time();
    if (!sampler_start(recording.sampler, &error))
        return cli_fail(&error);
    signals_relay(&recording.signals);
    if (can_print())
        announce(&recording, processes);
    await_end(&recording);

    sampler_end_streams(recording.sampler);
    recording.summary.cpu_time = summary_cpu_time() - cpu_time_before;
    recording.summary.options = recording.options.sampling.sampler;
    recording.summary.stats = sampler_stats(recording.sampler);
    recording.summary.stats.targets_ended |=
        recording.launch.pid && has_exited(recording.launch.pid);
    list_killed(&recording);
    bool saved = save(&recording);
    status = recording.launch.pid ? await_command(&recording) : EXIT_DONE;
    return status || saved ? status : EXIT_FAILED;
}

int record_command(int argc, char **argv)
{
    return record(argc, argv, 0);
}

int record_briefly_command(int argc, char **argv)
{
    return record(argc, argv, BRIEF_DURATION);
}
