/* The title has a line to itself. What follows flows like words, so nothing overlaps at any width.
 */
#include "flamegraph/heading.h"

#include <string.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/text.h"
#include "flamegraph/columns.h"
#include "flamegraph/diff_colors.h"
#include "flamegraph/label.h"
#include "flamegraph/paint.h"
#include "flamegraph/strip.h"

enum { TITLE_BASELINE = 28, LINE_HEIGHT = 19, ITEM_GAP = 12, SWATCH_WIDTH = 14, SWATCH_GAP = 5 };

/* Mean character widths in pixels, overestimated because the reader's font is unknown. */
enum { TITLE_CHARACTER_WIDTH = 11, NOTE_CHARACTER_WIDTH = 7 };

enum { MOST_HOTTEST = 5, WIDEST_HOTTEST = 32, MOST_FINDING_LINES = 4 };

struct flow {
    const struct picture *picture;
    int x, y;    /* of the next item's baseline */
    char *facts; /* those of this line, yet to be written */
};

static int span_of(const struct picture *picture)
{
    return picture->options->width - 2 * PICTURE_MARGIN;
}

static void end_line(struct flow *flow)
{
    flow->y += flow->x > PICTURE_MARGIN ? LINE_HEIGHT : 0;
    flow->x = PICTURE_MARGIN;
}

/* Gives the item's left edge. */
static int make_room(struct flow *flow, int width)
{
    if (flow->x + width > PICTURE_MARGIN + span_of(flow->picture))
        end_line(flow);
    flow->x += width + ITEM_GAP;
    return flow->x - width - ITEM_GAP;
}

static void write_text(struct flow *flow, const char *class, int x, const char *clean)
{
    FILE *stream = flow->picture->stream;
    fprintf(stream, "<text class=\"%s\" x=\"%d\" y=\"%d\">", class, x, flow->y);
    xml_write_fitted(stream, clean, span_of(flow->picture) / NOTE_CHARACTER_WIDTH);
    fputs("</text>\n", stream);
}

static int width_of(const char *clean)
{
    return (int)fmin((double)columns_of(clean), INT16_MAX) * NOTE_CHARACTER_WIDTH;
}

static void write_note(struct flow *flow, const char *text)
{
    if (!text || !*text)
        return;
    SCOPED(pointer_free) char *clean = text_clean(text);
    write_text(flow, "note", make_room(flow, width_of(clean)), clean);
}

static void write_title(const struct picture *picture)
{
    const struct profile *profile = picture->view->profile;
    const char *title = picture->options->title;
    if (!title)
        title = profile->command ? profile_string(profile, profile->command) : "Flame graph";
    SCOPED(pointer_free) char *clean = text_clean_command(title);
    fputs("<title>", picture->stream);
    xml_write(picture->stream, clean);
    fprintf(picture->stream, "</title>\n<text id=\"title\" x=\"%d\" y=\"%d\">", PICTURE_MARGIN,
            TITLE_BASELINE);
    xml_write_fitted(picture->stream, clean, span_of(picture) / TITLE_CHARACTER_WIDTH);
    fputs("</text>\n", picture->stream);
}

/* Lines break at spaces. */
static void write_finding(struct flow *flow, const char *text)
{
    SCOPED(pointer_free) char *clean = text_clean(text);
    fputs("<g class=\"finding\"><desc>", flow->picture->stream);
    xml_write(flow->picture->stream, clean);
    fputs("</desc>", flow->picture->stream);
    char *rest = clean;
    for (int lines = 1; rest; lines++) {
        char *line = TAKE(rest);
        const char *end = columns_skip(line, span_of(flow->picture) / NOTE_CHARACTER_WIDTH);
        if (*end && lines < MOST_FINDING_LINES && (rest = memrchr(line, ' ', (size_t)(end - line))))
            *rest++ = '\0';
        write_text(flow, "", PICTURE_MARGIN, line);
        flow->y += LINE_HEIGHT;
    }
    fputs("</g>\n", flow->picture->stream);
}

/* Consecutive facts share one <text> while they fit on a line, so that the renderer spaces them. */
static void flush_facts(struct flow *flow)
{
    write_note(flow, flow->facts);
    end_line(flow);
    free(TAKE(flow->facts));
}

PRINTF_LIKE(2) static void add_fact(struct flow *flow, const char *format, ...)
{
    SCOPED(pointer_free) char *fact = MEMORY_FORMAT_REST(format);
    if (flow->facts &&
        width_of(flow->facts) + width_of(" · ") + width_of(fact) > span_of(flow->picture))
        flush_facts(flow);
    memory_append(&flow->facts, "%s%s", flow->facts ? " · " : "", fact);
}

static void add_recording(struct flow *flow, const struct profile *profile, const char *when)
{
    time_t start = profile->start_time / SECOND;
    struct tm parts;
    char date[64];
    if (when)
        add_fact(flow, "%s", when);
    else if (start && gmtime_r(&start, &parts) && strftime(date, sizeof date, "%F %T UTC", &parts))
        add_fact(flow, "%s", date);
    if (profile->duration)
        add_fact(flow, "%s", duration_show(profile->duration).text);
    if (profile->period)
        add_fact(flow, "%g Hz", (double)SECOND / (double)profile->period);
}

static void add_filters(struct flow *flow, const struct view_options *options)
{
    if (options->mode == VIEW_BLAME)
        add_fact(flow, "waits for locks, under their holders' stacks");
    else if (options->mode != VIEW_WALL)
        add_fact(flow, "%s only", view_mode_description(options->mode));
    if (options->thread)
        add_fact(flow, "--thread %s", options->thread);
    if (options->focus)
        add_fact(flow, "--focus %s", options->focus);
    if (options->ignore)
        add_fact(flow, "--ignore %s", options->ignore);
}

static void add_states(struct flow *flow, const struct box *root)
{
    const char *whose = picture_blames(flow->picture) ? "holder " : "";
    if (root->running > 0 && (root->queued > 0 || root->waiting > 0 || *whose))
        add_fact(flow, "%srunning %.1f%%", whose, 100 * root->running / root->total);
    if (root->queued > 0)
        add_fact(flow, "%squeued %.1f%%", whose, 100 * root->queued / root->total);
    if (root->waiting > 0)
        add_fact(flow, "%swaiting %.1f%%%s%s%s", whose, 100 * root->waiting / root->total,
                 root->waits ? " (" : "", picture_waits(flow->picture, root->waits),
                 root->waits ? ")" : "");
}

static void write_facts(struct flow *flow)
{
    const struct picture *picture = flow->picture;
    const struct box *root = picture->layout.boxes;
    add_recording(flow, picture->view->profile, picture->options->when);
    SCOPED(pointer_free)
    char *count = picture_format_count(picture, picture_count(picture, root->total));
    SCOPED(pointer_free) char *before = picture_format_count(picture, root->before);
    const struct unit *unit = picture_own_unit(picture);
    if (unit) {
        free(count);
        count =
            memory_copy_text(unit_show_fully(unit, root->total * picture->options->factor).text);
    }
    if (picture->options->before)
        add_fact(flow, "%s after, %s before", count, before);
    else
        add_fact(flow, "%s", count);
    if (picture_counts_faults(picture)) {
        add_fact(flow, "page faults show where memory is first touched");
        add_fact(flow, "this is not an allocation profile");
    }
    add_filters(flow, &picture->view->options);
    if (!picture->options->before)
        add_states(flow, root);
    flush_facts(flow);
}

/* The functions with the most time of their own on a CPU. */
static void write_hottest(struct flow *flow)
{
    const struct view *view = flow->picture->view;
    double running = flow->picture->layout.boxes->running;
    if (running <= 0 || flow->picture->options->before || picture_blames(flow->picture))
        return;
    SCOPED(pointer_free) double *self = memory_allocate(arrlenu(view->frames), sizeof *self);
    array_each(sample, view->profile->samples) {
        struct view_stack stack =
            view_stack(view, view->sample_stacks[sample - view->profile->samples]);
        if (sample->labels.state == STATE_RUNNING)
            self[view_entry_frame(stack.entries[stack.depth - 1])] += sample->weight;
    }
    SCOPED(pointer_free) char *text = memory_copy_text("Hottest on a CPU:");
    for (int rank = 0; rank < MOST_HOTTEST; rank++) {
        size_t best = 0;
        for (size_t i = 1; i < arrlenu(view->frames); i++)
            if ((COMPARE(self[i], self[best])
                     ?: strcmp(view->frames[best].name, view->frames[i].name)) > 0)
                best = i;
        SCOPED(pointer_free) char *label = label_shorten(view->frames[best].name);
        SCOPED(pointer_free)
        char *item =
            memory_format("%s %s %.0f%%", rank ? "," : "",
                          label_drop_qualifiers(label, WIDEST_HOTTEST), 100 * self[best] / running);
        if (rank && (self[best] < running / 100 ||
                     width_of(text) + width_of(item) > span_of(flow->picture)))
            break;
        memory_append(&text, "%s", item);
        self[best] = 0;
    }
    write_note(flow, text);
    end_line(flow);
}

/* `group` and `class` are those of a frame's <g> and <rect>. */
static void write_key(struct flow *flow, const char *group, const char *class, const char *word)
{
    FILE *stream = flow->picture->stream;
    int x = make_room(flow, SWATCH_WIDTH + SWATCH_GAP + width_of(word));
    fprintf(stream,
            "<g class=\"%s\"><rect class=\"%s\" x=\"%d\" y=\"%d\" width=\"%d\" height=\"12\" "
            "rx=\"2\"/></g>",
            group, class, x, flow->y - 10, SWATCH_WIDTH);
    write_text(flow, strstr(group, "inlined") ? "note inlined" : "note",
               x + SWATCH_WIDTH + SWATCH_GAP, word);
}

/* What the legend must explain. The first three are bit sets of enum paint_kind. */
struct legend_kinds {
    unsigned running, queued, waiting;
    const struct box *inlined; /* the widest such, or NULL */
};

static struct legend_kinds find_legend_kinds(const struct picture *picture)
{
    struct legend_kinds kinds = {0};
    array_each(box, picture->layout.boxes) {
        enum paint_kind kind = paint_kind(picture, paint_frame_of(box));
        if (kind >= PAINT_GROUP || !picture_draws(picture, box))
            continue;
        kinds.running |= (unsigned)paint_has_running(box) << kind;
        kinds.queued |= (unsigned)(box->queued > 0) << kind;
        kinds.waiting |= (unsigned)(box->waiting > 0) << kind;
        if (paint_is_inlined(picture, box) && (!kinds.inlined || box->total > kinds.inlined->total))
            kinds.inlined = box;
    }
    return kinds;
}

/* `state` is NULL for input that has none, which doesn't tell programs from libraries either. */
static void write_kinds(struct flow *flow, unsigned kinds, const char *state, const char *class)
{
    static const char *const words[PAINT_GROUP] = {
        [PAINT_PROGRAM] = "program", [PAINT_LIBRARY] = "library",      [PAINT_JIT] = "JIT",
        [PAINT_PYTHON] = "Python",   [PAINT_KERNEL] = "kernel",        [PAINT_WAKER] = "waker",
        [PAINT_JAVA] = "Java",       [PAINT_JAVASCRIPT] = "JavaScript"};
    if (!kinds)
        return;
    /* Bold letters are wider, which a short word has no slack for. */
    int state_width = state ? (int)fmax(width_of(state), width_of("Running")) : 0;
    int width = state_width;
    for (enum paint_kind kind = 0; kind < PAINT_GROUP; kind++)
        if (kinds >> kind & 1)
            width += ITEM_GAP + SWATCH_WIDTH + SWATCH_GAP + width_of(words[kind]);
    flow->x = make_room(flow, width); /* a state's keys stay together if they can */
    if (state)
        write_text(flow, "note state", make_room(flow, state_width), state);
    bool is_vague = !state && !(kinds >> PAINT_LIBRARY & 1);
    for (enum paint_kind kind = 0; kind < PAINT_GROUP; kind++)
        if (kinds >> kind & 1)
            write_key(flow, paint_kind_class(kind), class,
                      is_vague && kind == PAINT_PROGRAM ? "code" : words[kind]);
    flow->x += ITEM_GAP;
}

static const char *widest_class(const struct box *box)
{
    double running = box->total - box->queued - box->waiting;
    return box->waiting > fmax(running, box->queued) ? "w" : box->queued > running ? "q" : "r";
}

static void write_colours(struct flow *flow)
{
    const struct box *root = flow->picture->layout.boxes;
    struct legend_kinds kinds = find_legend_kinds(flow->picture);
    bool has_states = root->running > 0 || root->queued > 0 || root->waiting > 0;
    if (!has_states && kinds.running == 1U << PAINT_PROGRAM && !kinds.inlined)
        return; /* one colour needs no key */
    bool blames = picture_blames(flow->picture);
    write_kinds(flow, kinds.running,
                !has_states ? NULL
                : blames    ? "Holder running"
                            : "Running",
                "r");
    write_kinds(flow, kinds.queued, blames ? "Holder queued" : "Queued", "q");
    write_kinds(flow, kinds.waiting, blames ? "Holder waiting" : "Waiting", "w");
    if (!kinds.inlined)
        return;
    SCOPED(pointer_free)
    char *group = memory_format("%s inlined",
                                paint_kind_class(paint_kind(flow->picture, kinds.inlined->frame)));
    write_key(flow, group, widest_class(kinds.inlined), "inlined");
}

static void write_changes(struct flow *flow)
{
    int x = make_room(flow, DIFF_LEGEND_WIDTH), y = flow->y;
    diff_colors_write_legend(flow->picture, x, y);
    bool is_full = flow->x + DIFF_LEGEND_WIDTH / 4 > span_of(flow->picture);
    flow->y += is_full ? DIFF_LEGEND_DESCENT : 0;
    if (is_full)
        end_line(flow);
    if (arrlast(flow->picture->layout.boxes).has_vanished)
        write_key(flow, "", "vanished", "vanished");
    flow->y += is_full ? 0 : DIFF_LEGEND_DESCENT;
}

int heading_write(const struct picture *picture)
{
    const struct flamegraph_options *options = picture->options;
    struct flow flow = {picture, PICTURE_MARGIN, TITLE_BASELINE + LINE_HEIGHT + 1, NULL};
    write_title(picture);
    if (options->notes) {
        fputs("<desc>", picture->stream);
        xml_write(picture->stream, options->notes);
        fputs("</desc>\n", picture->stream);
    }
    array_each(finding, options->insights.findings)
        write_finding(&flow, *finding);
    fputs("<g id=\"facts\">\n", picture->stream);
    write_note(&flow, options->subtitle);
    end_line(&flow);
    write_facts(&flow);
    fputs("</g>\n<g id=\"hottest\">\n", picture->stream);
    write_hottest(&flow);
    flow.y += 2;
    fputs("</g>\n<g id=\"legend\">\n", picture->stream);
    if (options->before)
        write_changes(&flow);
    else if (!options->palette)
        write_colours(&flow);
    fputs("</g>\n", picture->stream);
    end_line(&flow);
    int bottom = flow.y - LINE_HEIGHT / 4;
    return bottom + strip_write(picture, bottom - LINE_HEIGHT / 4);
}
