#include "cli/common/outputs.h"

#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/atomic_file.h"
#include "cli/cli.h"
#include "flamegraph/flamegraph.h"
#include "profile/formats/callgrind.h"
#include "profile/formats/folded.h"
#include "profile/formats/pprof.h"
#include "profile/formats/speedscope.h"
#include "profile/formats/trace_event.h"
#include "profile/time_order.h"

static void write_pprof(FILE *stream, const struct view *view)
{
    pprof_write(stream, view->source, NULL);
}

static void write_speedscope(FILE *stream, const struct view *view)
{
    speedscope_write(stream, view, &cli_warner);
}

static void write_trace(FILE *stream, const struct view *view)
{
    trace_event_write(stream, view, &cli_warner);
}

/* The first is the one for standard output. */
static const struct format {
    const char *name, *ending;
    void (*write)(FILE *stream, const struct view *view); /* NULL for SVG, which has options */
} formats[] = {
    {"folded", ".folded", folded_write},   {"svg", ".svg", NULL},
    {"pprof", ".pb.gz", write_pprof},      {"speedscope", ".speedscope.json", write_speedscope},
    {"trace", ".trace.json", write_trace}, {"callgrind", ".callgrind", callgrind_write},
};

#define FORMAT_NAMES "svg, pprof, folded, speedscope, trace or callgrind"

enum { OPTION_FORMAT = 0x300 };

static const struct argp_option options[] = {
    {"output", 'o', "FILE", 0,
     "Write FILE, in the format that its name ends in (.svg, .pb.gz, .folded, .speedscope.json, "
     ".trace.json, .callgrind); - is folded text on standard output. May be repeated",
     0},
    {"format", OPTION_FORMAT, "FORMAT", 0, "Write " FORMAT_NAMES ", whatever the name", 0},
    {0},
};

static bool is_standard_output(const char *path)
{
    return strcmp(path, "-") == 0;
}

const struct format *format_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (strcmp(name, formats[i].name) == 0)
            return &formats[i];
    return NULL;
}

static const struct format *format_of_path(const char *path)
{
    size_t length = strlen(path);
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        size_t ending = strlen(formats[i].ending);
        if (length >= ending && strcasecmp(path + length - ending, formats[i].ending) == 0)
            return &formats[i];
    }
    return is_standard_output(path) ? &formats[0] : NULL;
}

void outputs_add(struct outputs *outputs, const char *path)
{
    arrput(outputs->files,
           ((struct output){.path = memory_copy_text(path), .format = format_of_path(path)}));
}

static void resolve_formats(struct argp_state *state, struct outputs *outputs)
{
    array_each(output, outputs->files) {
        if (outputs->chosen)
            output->format = outputs->chosen;
        if (!output->format)
            argp_error(state,
                       "cannot tell the format of '%s' from its ending; add --format " FORMAT_NAMES,
                       output->path);
    }
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct outputs *outputs = state->input;
    switch (key) {
    case 'o':
        if (!*argument)
            argp_error(state, "-o takes a file's name, or - for standard output");
        outputs_add(outputs, argument);
        return 0;
    case OPTION_FORMAT:
        outputs->chosen = format_named(argument);
        if (!outputs->chosen)
            argp_error(state, "--format takes " FORMAT_NAMES ", not '%s'", argument);
        return 0;
    case ARGP_KEY_END:
        resolve_formats(state, outputs);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

const struct argp outputs_argp = {.options = options, .parser = parse_option};

bool outputs_check(const struct outputs *outputs, struct error *error)
{
    array_each(output, outputs->files)
        if (!is_standard_output(output->path) && !atomic_file_check(output->path, error))
            return false;
    return true;
}

const struct output *outputs_find(const struct outputs *outputs, const char *format)
{
    array_each(output, outputs->files)
        if (output->format == format_named(format))
            return output;
    return NULL;
}

static bool check_order(const struct output *output, const struct profile *profile,
                        struct error *error)
{
    return output->format != format_named("trace") || time_order_check(profile, error) ||
           error_wrap(error, "cannot write a trace of this profile");
}

bool outputs_check_order(const struct outputs *outputs, const struct profile *profile,
                         struct error *error)
{
    array_each(output, outputs->files)
        if (!check_order(output, profile, error))
            return false;
    return true;
}

bool outputs_check_readable(const struct outputs *outputs, const struct profile *profile,
                            struct error *error)
{
    const struct output *pprof = outputs_find(outputs, "pprof");
    return !pprof || pprof_check_readable(profile, error) ||
           error_wrap(error, "stacktap could not read %s back", pprof->path);
}

static void write_stream(const struct output *output, FILE *stream, const struct view *view)
{
    if (output->format->write)
        output->format->write(stream, view);
    else
        flamegraph_write(stream, view, output->style ? output->style : &flamegraph_defaults);
}

static bool write_standard_output(const struct output *output, const struct view *view,
                                  struct error *error)
{
    /* The usual 4 KiB would wake a pipe's reader a thousand times for a large picture. */
    static char buffer[64 << 10];
    setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
    write_stream(output, stdout, view);
    return cli_flush_output(error);
}

static bool write_file(const struct output *output, const struct view *view, struct error *error)
{
    OWNED(atomic_file) *file = atomic_file_create(output->path, DEFFILEMODE, error);
    if (!file)
        return false;
    write_stream(output, file->stream, view);
    return atomic_file_commit(file, error);
}

bool output_write(const struct output *output, const struct view *view, struct error *error)
{
    if (!check_order(output, view->source, error))
        return false;
    /* A reader that left must not kill us before the other files are written. */
    sighandler_t previous = signal(SIGPIPE, SIG_IGN);
    bool written = is_standard_output(output->path) ? write_standard_output(output, view, error)
                                                    : write_file(output, view, error);
    signal(SIGPIPE, previous);
    return written;
}

void outputs_clear(struct outputs *outputs)
{
    array_each(output, outputs->files)
        free(output->path);
    arrfree(outputs->files);
}

static bool save_in(const char *directory, const struct view *view, const char *stem)
{
    SCOPED(pointer_free) char *folder = memory_format("%s/stacktap-XXXXXX", directory);
    if (!mkdtemp(folder))
        return false;
    SCOPED(pointer_free) char *path = memory_format("%s/%s.pb.gz", folder, stem);
    struct error ignored;
    if (!output_write(&(struct output){path, format_named("pprof"), NULL}, view, &ignored)) {
        rmdir(folder);
        return false;
    }
    cli_say("the samples were saved in %s", path);
    return true;
}

/* The last resort is in memory, since the temporary directory is often on the disk that filled. */
bool outputs_save_elsewhere(const struct view *view, const char *stem)
{
    const char *directory = getenv("TMPDIR");
    return save_in(directory ? directory : P_tmpdir, view, stem) || save_in("/dev/shm", view, stem);
}
