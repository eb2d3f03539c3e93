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
    OPTION_TITLE = 0x900,
    OPTION_SUBTITLE,
    OPTION_NOTES,
    OPTION_COUNT_NAME,
    OPTION_NAME_TYPE,
    OPTION_FONT_TYPE,
    OPTION_WIDTH,
    OPTION_HEIGHT,
    OPTION_MIN_WIDTH,
    OPTION_FONT_SIZE,
    OPTION_FONT_WIDTH,
    OPTION_TOTAL,
    OPTION_FACTOR,
    OPTION_COLORS,
    OPTION_BACKGROUND,
    OPTION_HASH,
    OPTION_RANDOM,
    OPTION_KEEP_PALETTE,
    OPTION_REVERSE,
    OPTION_INVERTED,
    OPTION_FLAMECHART,
    OPTION_NEGATE,
    OPTION_ENCODING,
    OPTION_NAME_ATTRIBUTES,
};

static const struct argp_option options[] = {
    {"title", OPTION_TITLE, "TEXT", 0, "The heading", 0},
    {"subtitle", OPTION_SUBTITLE, "TEXT", 0, "A second heading", 0},
    {"notes", OPTION_NOTES, "TEXT", 0, "Text to keep in the file", 0},
    {"countname", OPTION_COUNT_NAME, "TEXT", 0, "What is counted (default samples)", 0},
    {"nametype", OPTION_NAME_TYPE, "TEXT", 0, "What a frame is, such as Function:", 0},
    {"fonttype", OPTION_FONT_TYPE, "FAMILY", 0, "The font (default monospace)", 0},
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
    {"random", OPTION_RANDOM, NULL, 0, "Choose other shades on each run", 0},
    {"cp", OPTION_KEEP_PALETTE, NULL, 0, "Use the colours in ./" MAP_PATH ", and add new ones", 0},
    {"reverse", OPTION_REVERSE, NULL, 0, "Merge stacks from the leaf", 0},
    {"inverted", OPTION_INVERTED, NULL, 0, "Put the root at the top", 0},
    {"flamechart", OPTION_FLAMECHART, NULL, 0, "Keep folded lines in order, from left to right", 0},
    {"negate", OPTION_NEGATE, NULL, 0, "Swap the hues of a two-count graph", 0},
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

static const char **text_field(struct flamegraph_options *style, int key)
{
    switch (key) {
    case OPTION_TITLE:
        return &style->title;
    case OPTION_SUBTITLE:
        return &style->subtitle;
    case OPTION_NOTES:
        return &style->notes;
    case OPTION_COUNT_NAME:
        return &style->count_name;
    case OPTION_NAME_TYPE:
        return &style->name_type;
    case OPTION_FONT_TYPE:
        return &style->font_type;
    default:
        return NULL;
    }
}

static bool *switch_field(struct graph_options *graph, int key)
{
    switch (key) {
    case OPTION_RANDOM:
        return &graph->is_random;
    case OPTION_KEEP_PALETTE:
        return &graph->keeps_palette;
    case OPTION_REVERSE:
        return &graph->style.reverse;
    case OPTION_INVERTED:
        return &graph->style.inverted;
    case OPTION_FLAMECHART:
        return &graph->style.flamechart;
    case OPTION_NEGATE:
        return &graph->style.negate;
    default:
        return NULL;
    }
}

static error_t parse_number(int key, const char *text, struct argp_state *state)
{
    struct flamegraph_options *style = &((struct graph_options *)state->input)->style;
    switch (key) {
    case OPTION_WIDTH:
        style->width = (int)cli_number(state, "--width", text, 50, 1e6);
        return 0;
    case OPTION_HEIGHT:
        style->row_height = (int)cli_number(state, "--height", text, 2, 1000);
        return 0;
    case OPTION_FONT_SIZE:
        style->font_size = cli_number(state, "--fontsize", text, 1, 1000);
        return 0;
    case OPTION_FONT_WIDTH:
        style->font_width = cli_number(state, "--fontwidth", text, 0.01, 10);
        return 0;
    case OPTION_TOTAL:
        style->total = cli_number(state, "--total", text, 0, 1e30);
        return 0;
    case OPTION_FACTOR:
        style->factor = cli_number(state, "--factor", text, 1e-18, 1e18);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct graph_options *graph = state->input;
    const char **text = text_field(&graph->style, key);
    bool *is_on = switch_field(graph, key);
    if (text)
        *text = argument;
    else if (is_on)
        *is_on = true;
    else if (key == ARGP_KEY_INIT)
        graph->style = flamegraph_defaults;
    else if (key == OPTION_MIN_WIDTH)
        parse_min_width(state, graph, argument);
    else if (key == OPTION_COLORS)
        graph->scheme = parse_scheme(state, argument);
    else if (key == OPTION_BACKGROUND)
        graph->style.background = parse_background(state, argument);
    else if (key == OPTION_NAME_ATTRIBUTES)
        argp_error(state, "--nameattr is not supported, as it would let a file add links and "
                          "scripts to the SVG; leave it out");
    else if (key == OPTION_ENCODING && strcasecmp(argument, "UTF-8") != 0 &&
             strcasecmp(argument, "UTF8") != 0)
        argp_error(state, "--encoding takes only UTF-8; convert the input with iconv -t UTF-8");
    else if (key != OPTION_ENCODING && key != OPTION_HASH)
        return parse_number(key, argument, state);
    return 0;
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
    palette_write_map(palette, atomic_file_stream(file));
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
            return error_set(error, "--flamechart needs folded lines in order of time; other "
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
