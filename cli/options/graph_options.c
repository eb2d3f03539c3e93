#include "cli/options/graph_options.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/atomic_file.h"
#include "cli/cli.h"

#define MAP_PATH "palette.map"
#define BACKGROUND_NAMES "yellow, blue, green, grey or #rrggbb"

/* flamegraph.pl's default, in pixels. */
#define FOLDED_MIN_WIDTH 0.1

enum {
    OPTION_WIDTH = 0x900,
    OPTION_HEIGHT,
    OPTION_MIN_WIDTH,
    OPTION_FONT_SIZE,
    OPTION_FONT_WIDTH,
    OPTION_TOTAL,
    OPTION_FACTOR,
    OPTION_COLORS,
    OPTION_BACKGROUND,
    OPTION_HASH,
    OPTION_ENCODING,
    OPTION_NAME_ATTRIBUTES,
};

static const struct argp_option options[] = {
    {"title", FIELD_KEY(graph_options, style.title), "TEXT", 0, "The heading", 0},
    {"subtitle", FIELD_KEY(graph_options, style.subtitle), "TEXT", 0, "A second heading", 0},
    {"notes", FIELD_KEY(graph_options, style.notes), "TEXT", 0, "Text to keep in the file", 0},
    {"countname", FIELD_KEY(graph_options, style.count_name), "TEXT", 0,
     "What is counted (default samples, or the input's unit)", 0},
    {"nametype", FIELD_KEY(graph_options, style.name_type), "TEXT", 0,
     "What a frame is, such as Function:", 0},
    {"fonttype", FIELD_KEY(graph_options, style.font_type), "FAMILY", 0,
     "The font (default monospace)", 0},
    {"fontsize", OPTION_FONT_SIZE, "PIXELS", 0, "The size of labels", 0},
    {"fontwidth", OPTION_FONT_WIDTH, "EMS", 0, "The mean width of the font's characters", 0},
    {"width", OPTION_WIDTH, "PIXELS", 0, "The picture's width (default 1200)", 0},
    {"height", OPTION_HEIGHT, "PIXELS", 0, "Each row's height", 0},
    {"minwidth", OPTION_MIN_WIDTH, "PIXELS", 0, "Leave out narrower frames; or a share, as in 1%",
     0},
    {"total", OPTION_TOTAL, "COUNT", 0, "The count that the full width stands for", 0},
    {"factor", OPTION_FACTOR, "NUMBER", 0, "Multiply the counts that are shown", 0},
    {"colors", OPTION_COLORS, "PALETTE", 0, "Colour by name: " PALETTE_NAMES, 0},
    {"color", 0, NULL, OPTION_ALIAS | OPTION_HIDDEN, NULL, 0},
    {"bgcolors", OPTION_BACKGROUND, "COLOUR", 0, "The background: " BACKGROUND_NAMES, 0},
    {"hash", OPTION_HASH, NULL, 0, "Choose shades by name (the default)", 0},
    {"random", FIELD_KEY(graph_options, is_random), NULL, 0, "Choose other shades on each run", 0},
    {"cp", FIELD_KEY(graph_options, keeps_palette), NULL, 0,
     "Use the colours in ./" MAP_PATH ", and add new ones", 0},
    {"reverse", FIELD_KEY(graph_options, style.reverse), NULL, 0, "Merge stacks from the leaf", 0},
    {"inverted", FIELD_KEY(graph_options, style.inverted), NULL, 0, "Put the root at the top", 0},
    {"flamechart", FIELD_KEY(graph_options, style.flamechart), NULL, 0,
     "Keep folded lines in order, from left to right", 0},
    {"negate", FIELD_KEY(graph_options, style.negate), NULL, 0,
     "Swap the hues of a two-count graph", 0},
    {"encoding", OPTION_ENCODING, "NAME", OPTION_HIDDEN, NULL, 0},
    {"nameattr", OPTION_NAME_ATTRIBUTES, "FILE", OPTION_HIDDEN, NULL, 0},
    {0},
};

static const char *parse_background(struct argp_state *state, const char *text)
{
    static const char *const named[][2] = {
        {"yellow", "#faf6d8"},
        {"blue", "#e6ebfb"},
        {"green", "#e4f5e2"},
        {"grey", "#efefef"},
    };
    for (size_t i = 0; i < COUNT_OF(named); i++)
        if (strcmp(text, named[i][0]) == 0)
            return named[i][1];
    if (*text != '#' || strspn(text + 1, "0123456789abcdefABCDEF") != 6 || text[7])
        argp_error(state, "--bgcolors takes " BACKGROUND_NAMES ", not '%s'", text);
    return text;
}

static const char *parse_scheme(struct argp_state *state, const char *text)
{
    OWNED(palette) *palette = palette_create(text, 0);
    if (!palette)
        argp_error(state, "--colors takes " PALETTE_NAMES ", not '%s'", text);
    return text;
}

static void parse_min_width(struct argp_state *state, struct graph_options *graph, const char *text)
{
    SCOPED(pointer_free) char *number = memory_copy_text(text);
    char *sign = strrchr(number, '%');
    bool is_percent = sign && !sign[1];
    if (is_percent)
        *sign = '\0';
    graph->style.min_width = cli_number(state, "--minwidth", number, 0, is_percent ? 100 : 1e6);
    graph->style.min_width_is_percent = is_percent;
    graph->has_min_width = true;
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct graph_options *graph = state->input;
    struct flamegraph_options *style = &graph->style;
    switch (key) {
    case ARGP_KEY_INIT:
        *style = flamegraph_defaults;
        return 0;
    case OPTION_WIDTH:
        style->width = (int)cli_number(state, "--width", argument, 50, 1e6);
        return 0;
    case OPTION_HEIGHT:
        style->row_height = (int)cli_number(state, "--height", argument, 2, 1000);
        return 0;
    case OPTION_FONT_SIZE:
        style->font_size = cli_number(state, "--fontsize", argument, 1, 1000);
        return 0;
    case OPTION_FONT_WIDTH:
        style->font_width = cli_number(state, "--fontwidth", argument, 0.01, 10);
        return 0;
    case OPTION_TOTAL:
        style->total = cli_number(state, "--total", argument, 0, 1e30);
        return 0;
    case OPTION_FACTOR:
        style->factor = cli_number(state, "--factor", argument, 1e-18, 1e18);
        return 0;
    case OPTION_MIN_WIDTH:
        parse_min_width(state, graph, argument);
        return 0;
    case OPTION_COLORS:
        graph->scheme = parse_scheme(state, argument);
        return 0;
    case OPTION_BACKGROUND:
        style->background = parse_background(state, argument);
        return 0;
    case OPTION_NAME_ATTRIBUTES:
        argp_error(state, "--nameattr is not supported, as it would let a file add links and "
                          "scripts to the SVG; leave it out");
        return 0;
    case OPTION_ENCODING:
        if (strcasecmp(argument, "UTF-8") != 0 && strcasecmp(argument, "UTF8") != 0)
            argp_error(state, "--encoding takes only UTF-8; convert the input with iconv -t UTF-8");
        return 0;
    case OPTION_HASH: /* the default */
        return 0;
    default:
        return cli_parse_field(options, key, argument, state);
    }
}

const struct argp graph_options_argp = {.options = options, .parser = parse_option};

static bool update_map(struct palette *palette, const struct view *view, struct error *error)
{
    SCOPED(stream_close) FILE *old = fopen(MAP_PATH, "re");
    if (!old && errno != ENOENT)
        return error_set(error, "cannot read " MAP_PATH ": %s", strerror(errno));
    if (old && !palette_read_map(palette, old, MAP_PATH, error))
        return false;
    array_each(frame, view->frames)
        palette_pin(palette, frame->name, palette_colour(palette, frame));
    OWNED(atomic_file) *file = atomic_file_create(MAP_PATH, DEFFILEMODE, error);
    if (!file)
        return false;
    palette_write_map(palette, file->stream);
    return atomic_file_commit(file, error);
}

static bool resolve_palette(struct graph_options *graph, const struct view *view,
                            struct error *error)
{
    if (!graph->scheme && !graph->is_random && !graph->keeps_palette)
        return true;
    uint64_t seed = 0;
    if (graph->is_random && getentropy(&seed, sizeof seed) != 0)
        return error_set(error, "--random: %s", strerror(errno));
    graph->palette = palette_create(graph->scheme ? graph->scheme : "hot", seed);
    graph->style.palette = graph->palette;
    return !graph->keeps_palette || update_map(graph->palette, view, error);
}

static void check_total(double total, const struct profile *profile)
{
    double sum = 0;
    array_each(sample, profile->samples)
        sum += profile_count_of(profile, sample->weight);
    if (total > 0 && total < sum * (1 - 1e-9))
        warner_say(&cli_warner, "--total %.15g is ignored, as the counts add up to %.15g", total,
                   sum);
}

bool graph_options_finish(struct graph_options *graph, const struct view *view, struct error *error)
{
    const struct profile *profile = view->profile;
    struct flamegraph_options *style = &graph->style;
    array_each(sample, profile->samples)
        if (style->flamechart && (profile->period || !sample->labels.block))
            return error_set(error,
                             "--flamechart needs text with its stacks in order of time; other "
                             "profiles keep only each stack's total");
    check_total(style->total, profile);
    style->sorts_lines = !profile->period;
    if (style->sorts_lines && !graph->has_min_width)
        style->min_width = FOLDED_MIN_WIDTH;
    array_each(sample, profile->samples)
        if (profile->has_earlier)
            arrput(graph->before, sample->earlier);
    style->before = graph->before;
    return resolve_palette(graph, view, error);
}

void graph_options_clear(struct graph_options *graph)
{
    palette_release(&graph->palette);
    arrfree(graph->before);
}
