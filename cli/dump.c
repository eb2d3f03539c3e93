/* stacktap dump: why a process is stuck. */
#include "base/array.h"
#include "base/duration.h"
#include "base/scheduling.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/common/signals.h"
#include "cli/common/targets.h"
#include "cli/options/debug_options.h"
#include "cli/options/sampling_options.h"
#include "cli/options/selector_options.h"
#include "cli/options/view_options.h"
#include "inspect/core_dump.h"
#include "inspect/dump_watch.h"
#include "report/dump/idle_processes.h"
#include "report/dump_report.h"
#include "sampler/naming.h"
#include "target/core/core_file.h"
#include "target/live/lookup.h"

struct request {
    struct targets targets;
    struct core_request core;
    bool json, full, check;
    struct dump_collect_options collection; /* its duration is that of --watch */
    struct debug_search debug;
};

static void request_clear(struct request *request)
{
    targets_clear(&request->targets);
    arrfree(request->collection.strings);
    debug_options_clear(&request->debug);
}

enum { KEY_STRING = 0x400, KEY_FRAMES };

static const struct argp_option options[] = {
    {"pid", 'p', "PID", 0, "A process to dump", 0},
    {"all", FIELD_KEY(request, targets.all), NULL, 0,
     "Dump every process that has the name; with --system, the idle ones too", 0},
    {"json", FIELD_KEY(request, json), NULL, 0, "Write JSON", 0},
    {"args", FIELD_KEY(request, collection.arguments), NULL, 0,
     "Show functions' arguments (needs debug data)", 0},
    {"string", KEY_STRING, "SYMBOL", 0, "Show a global C string; may be repeated", 0},
    {"watch", FIELD_KEY(request, collection.capture.duration), "TIME", 0,
     "Sample for TIME first, and say which threads never moved, are busy or are starved", 0},
    {"full", FIELD_KEY(request, full), NULL, 0, "Fold no frames away", 0},
    {"frames", KEY_FRAMES, "FRAMES", 0, VIEW_OPTIONS_FRAMES_HELP, 0},
    {"check", FIELD_KEY(request, check), NULL, 0,
     "Exit with status 3 on a deadlock, an abandoned lock or a crash", 0},
    {"exe", FIELD_KEY(request, core.program), "FILE", 0, "The core's program, if it has moved", 0},
    {"sysroot", FIELD_KEY(request, core.sysroot), "DIR", 0,
     "Look under DIR first for the core's program and libraries", 0},
    {0},
};

/* Digits are a PID. Processes come before files, since the current folder may be on a hung mount. A
 * name may have a slash, as kernel threads' do. A bare word is a file only if it is a core, since a
 * program often lies in the current folder. */
static bool is_file(const char *argument)
{
    if (lookup_is_pid(argument))
        return false;
    if (argument[0] == '/' || text_starts_with(argument, "./"))
        return true;
    SCOPED(array_free) pid_t *named = lookup_name(argument);
    return !named && (strchr(argument, '/') || core_file_is_likely(argument));
}

static void check_request(struct argp_state *state, const struct request *request)
{
    const struct sampler_options *capture = &request->collection.capture;
    const char *for_live = request->targets.all            ? "--all"
                           : capture->duration             ? "--watch"
                           : capture->children             ? "--children"
                           : capture->kernel               ? "--kernel"
                           : capture->stop != STOP_RUNNING ? "--stop"
                                                           : NULL;
    const struct core_request *core = &request->core;
    if (targets_are_empty(&request->targets) && !core->path)
        argp_error(state, "nothing to dump; give a PID, a process name or a core file, "
                          "or " SELECTOR_OPTIONS_NAMES);
    else if (core->path && !targets_are_empty(&request->targets))
        argp_error(state, "%s is a file, and cannot be dumped together with processes", core->path);
    else if (core->path && for_live)
        argp_error(state, "%s is for live processes, and %s is a file", for_live, core->path);
    else if (!core->path && (core->program || core->sysroot))
        argp_error(state, "%s is for core files, and '%s' is not one",
                   core->program ? "--exe" : "--sysroot",
                   request->targets.words ? request->targets.words[0] : "a set of processes");
}

static void apply_selectors(struct argp_state *state, struct request *request)
{
    const struct targets *targets = &request->targets;
    struct dump_collect_options *collection = &request->collection;
    selector_options_apply(state, targets->selectors, &collection->capture);
    collection->is_whole_machine = selectors_have_system(targets->selectors);
    if (collection->is_whole_machine && (targets->words || arrlenu(targets->selectors) > 1))
        argp_error(state, "--system takes in every process; give no other target");
    /* What --watch sees at work may be asleep by the time of the dump. */
    if (collection->is_whole_machine && !targets->all && !collection->capture.duration)
        collection->screening = SCREENING_IDLE;
    else if (targets->selectors)
        collection->screening = SCREENING_DENIED;
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct request *request = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        return CLI_SET_CHILD_INPUTS(state, &request->targets.selectors,
                                    &request->collection.capture, &request->debug);
    case 'p':
    case ARGP_KEY_ARG:
        if (key == 'p' || !is_file(argument))
            arrput(request->targets.words, argument);
        else if (request->core.path)
            argp_error(state, "give one core file at a time");
        else
            request->core.path = argument;
        return 0;
    case KEY_FRAMES:
        return view_options_parse_frames(state, argument, &request->collection.frames);
    case KEY_STRING:
        arrput(request->collection.strings, argument);
        return 0;
    case ARGP_KEY_END:
        check_request(state, request);
        apply_selectors(state, request);
        return 0;
    default:
        return cli_parse_field(options, key, argument, state);
    }
}

static const struct argp_child children[] = {
    {&selector_options_argp, 0, SELECTOR_OPTIONS_HEADING, 1},
    {&capture_options_argp, 0, "Reading threads:", 2},
    {&debug_options_argp, 0, "Names:", 3},
    {0},
};

static const struct argp parser = {
    .options = options,
    .parser = parse_option,
    .args_doc = "TARGET...\nCORE",
    .doc = "Say why a process is stuck: what each thread waits for and who holds it, then every "
           "stack, and a Go program's goroutines. On x86-64, no blocked thread is stopped. TARGET "
           "is a PID or "
           "an exact process name. "
           "CORE is a core file, also compressed by zstd, and its dump begins with the crash.\v"
           "Examples:\n"
           "  stacktap dump 1234\n"
           "  stacktap dump 1234 --watch 5s --args\n"
           "  stacktap dump postgres --all --string debug_query_string\n"
           "  stacktap dump --system\n"
           "  stacktap dump 1234 --check --json > dump.json\n"
           "  stacktap dump ./core.1234 --exe build/server --args",
    .children = children,
};

static struct stack_counts *sample(struct request *request, struct error *error)
{
    struct sampler_options sampling = request->collection.capture;
    sampling.search = &request->debug;
    sampling.never_stops_sleepers = true; /* a stop would make a blocked thread seem to have run */
    sampling.kernel = false;              /* it only tells where threads are busy */
    if (sampling.stop == STOP_ALL)
        sampling.stop = STOP_RUNNING;
    SCOPED(signals_release) struct signals signals = signals_catch();
    OWNED(sampler) *sampler = sampler_create(&sampling, error);
    if (!sampler || !targets_add(&request->targets, sampler, sampling.children, error) ||
        !sampler_start(sampler, error))
        return NULL;
    if (cli_is_terminal(STDERR_FILENO))
        fprintf(stderr, "Watching for %s; Ctrl-C dumps now\n",
                duration_show(sampling.duration).text);
    signals_await(&signals, sampler);
    return sampler_take(sampler);
}

static struct dump *watch_and_dump(struct request *request, const pid_t *pids, struct error *error)
{
    SCOPED(array_free) pid_t *watched = lookup_family(pids, request->collection.capture.children);
    OWNED(dump_watch) *watch = dump_watch_create(watched);
    OWNED(stack_counts) *counts = sample(request, error);
    if (!counts)
        return NULL;
    dump_watch_finish(watch, counts->profile);
    struct dump *dump = dump_collect(pids, &request->collection, error);
    OWNED(profile) *profile = dump ? naming_name_counts(counts, &request->debug, NULL) : NULL;
    if (dump)
        dump_watch_annotate(watch, profile, dump);
    return dump;
}

static struct dump *take_dump(struct request *request, struct error *error)
{
    if (request->core.path)
        return core_dump_read(&request->core, &request->collection, error);
    SCOPED(array_free) pid_t *pids = targets_list(&request->targets, error);
    if (!pids)
        return NULL;
    return request->collection.capture.duration ? watch_and_dump(request, pids, error)
                                                : dump_collect(pids, &request->collection, error);
}

int dump_command(int argc, char **argv)
{
    SCOPED(request_clear)
    struct request request = {.collection.capture = sampling_options_default().sampler};
    request.collection.search = &request.debug;
    request.collection.goroutines = true;
    argp_parse(&parser, argc, argv, 0, NULL, &request);

    HURRY_IF(request.targets.selectors != NULL);
    struct error error;
    OWNED(dump) *dump = take_dump(&request, &error);
    if (!dump)
        return cli_fail(&error);
    if (dump->is_whole_machine && !request.targets.all)
        idle_processes_drop(dump);
    if (request.json)
        dump_report_json(stdout, dump);
    else
        dump_report_text(stdout, dump,
                         (struct dump_style){request.full, cli_wants_colour(STDOUT_FILENO)});
    if (!cli_flush_output(&error))
        return cli_fail(&error);
    bool is_bad = dump_is_stuck(dump) || dump->verdict == VERDICT_CRASHED;
    return request.check && is_bad ? EXIT_STUCK : EXIT_DONE;
}
