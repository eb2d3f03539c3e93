#include "flamegraph/paint.h"

#include <string.h>

#include "base/array.h"

/* Red-green colour blindness leaves lightness and the axis from yellow to blue, so the fills differ
 * along those two. They are written out for each theme, as some renderers lack CSS variables. */
static const struct {
    const char *selector, *light, *dark;
} fills[] = {
    {"#page", "#fdfcfa", "#15181d"},
    {"#title", "#1c2128", "#eceff3"},
    {".note", "#505964", "#a9b2bd"},
    {".tick", "#505964", "#a9b2bd"},
    {".finding", "#a3231f", "#ff9189"},
    {".lane", "#f1efeb", "#20242b"},
    {".program .r", "#f7953f", "#ee9145"},
    {".program .q", "#d9679f", "#d46a9e"},
    {".program .w", "#62a8ee", "#62a4e8"},
    {".library .r", "#f8da6e", "#f0d77f"},
    {".library .q", "#fbcfd6", "#f2c8d0"},
    {".library .w", "#b9defa", "#b3d7f2"},
    {".jit .r", "#8fc7a2", "#8fc7a2"},
    {".jit .q", "#b58a98", "#b58a98"},
    {".jit .w", "#c3aed0", "#c3aed0"},
    {".python .r", "#a8cf5c", "#a3c85b"},
    {".python .q", "#c79c8a", "#c79c8a"},
    {".python .w", "#6fcbc6", "#6cc4c0"},
    {".java .r", "#74c982", "#70c27e"},
    {".java .q", "#c69ab4", "#c69ab4"},
    {".java .w", "#aaa4ec", "#a5a0e6"},
    {".javascript .r", "#7fd1a8", "#7acaa2"},
    {".javascript .q", "#d1a493", "#d1a493"},
    {".javascript .w", "#72c9dc", "#6fc2d4"},
    {".shade1 .r", "#f9a24b", "#f09d4f"},
    {".shade2 .r", "#fbaf55", "#f2aa59"},
    {".program.inlined .r", "#fab57e", "#f2ae78"},
    {".program.inlined .q", "#e594bc", "#e094ba"},
    {".program.inlined .w", "#8dc0f3", "#88b9ee"},
    {".library.inlined .r", "#fceaa8", "#f5e6ad"},
    {".library.inlined .q", "#fde3e7", "#f6dce1"},
    {".library.inlined .w", "#d6ecfc", "#d0e6f7"},
    {".jit.inlined .r", "#b4dac1", "#b4dac1"},
    {".jit.inlined .q", "#cdafb9", "#cdafb9"},
    {".jit.inlined .w", "#d9cbe1", "#d9cbe1"},
    {".kernel .r", "#9c3316", "#b04424"},
    {".kernel .q", "#6f1f5c", "#862c70"},
    {".kernel .w", "#27489c", "#3a5fc0"},
    {".waker rect", "#a5d8e6", "#a5d8e6"},
    {".group .r", "#e9e2d9", "#4a453f"},
    {".group .q", "#ecdde3", "#4f3e47"},
    {".group .w", "#dde2e9", "#3c444f"},
    {".truncated .r", "#736e68", "#67625c"},
    {".truncated .q", "#7a6971", "#6d5c64"},
    {".truncated .w", "#68707a", "#5b636d"},
    {"#frames .group text", "#14171c", "#f4f5f7"},
    {"#frames .truncated text", "#ffffff", "#ffffff"},
    {"#frames .kernel text", "#ffffff", "#ffffff"},
    {".less4", "#4f97d8", "#4f97d8"},
    {".less3", "#7fb5e4", "#74a9d8"},
    {".less2", "#a9cfee", "#93b8d8"},
    {".less1", "#cde1f3", "#abc0d3"},
    {".same", "#e9e7e3", "#bcbcbc"},
    {".more1", "#fadcc4", "#d8bda5"},
    {".more2", "#f8bb94", "#e4aa82"},
    {".more3", "#f29868", "#e98f5f"},
    {".more4", "#e87044", "#e87044"},
    {".vanished", "#e6dcf0", "#c9bbd9"},
};

/* Folded text has no kinds of code, so it would be all one colour. These shades are picked by a
 * hash of the name, so that a function looks the same in every graph. */
static const char *const shades[] = {"", " shade1", " shade2"};

static void write_theme(FILE *stream, const char *scope)
{
    for (size_t i = 0; i < COUNT_OF(fills); i++)
        if (!*scope || strcmp(fills[i].light, fills[i].dark) != 0)
            fprintf(stream, "%s%s { fill: %s; }\n", scope, fills[i].selector,
                    *scope ? fills[i].dark : fills[i].light);
    fprintf(stream, "%s.gaps { stroke: %s; }\n", scope, *scope ? fills[0].dark : fills[0].light);
    fprintf(stream, "%s{ background: %s; }\n", *scope ? scope : "svg ",
            *scope ? fills[0].dark : fills[0].light);
}

void paint_write_style(FILE *stream)
{
    fputs(
        "svg { font-family: system-ui, 'Segoe UI', 'Helvetica Neue', 'DejaVu Sans', sans-serif; }\n"
        "#title { font-size: 17px; font-weight: 600; }\n"
        ".note, .finding { font-size: 12px; }\n"
        ".caption { font-size: 10px; }\n"
        ".episode text { font-size: 10px; }\n"
        ".episode .span { fill-opacity: 0.12; }\n"
        ".state { font-weight: 600; }\n"
        ".tick { font-size: 10px; text-anchor: middle; }\n"
        "#frames text { fill: #14171c; }\n"
        ".gaps { fill: none; pointer-events: none; }\n"
        ".inlined { font-style: italic; }\n"
        ".vanished { stroke: #7b6596; stroke-width: 0.6; stroke-dasharray: 3 2; }\n",
        stream);
    write_theme(stream, "");
    write_theme(stream, "svg.dark ");
    fputs("@media (prefers-color-scheme: dark) {\n", stream);
    write_theme(stream, "svg:not(.light) ");
    fputs("}\n", stream);
}

enum paint_kind paint_kind(const struct picture *picture, uint32_t frame)
{
    if (frame == PAINT_ROOT || picture->view->frames[frame].role == FRAME_GROUP)
        return PAINT_GROUP;
    const struct view_frame *code = &picture->view->frames[frame];
    if (strcmp(code->name, VIEW_TRUNCATED_NAME) == 0 ||
        strcmp(code->name, VIEW_NO_HOLDER_NAME) == 0 ||
        strcmp(code->name, LANGUAGE_UNREAD_NAME) == 0)
        return PAINT_TRUNCATED;
    if (code->mark == MARK_KERNEL || code->kind == CODE_KERNEL)
        return PAINT_KERNEL;
    if (code->mark == MARK_WAKER)
        return PAINT_WAKER;
    if (code->kind == CODE_JIT)
        return PAINT_JIT;
    if (code->kind == CODE_PYTHON)
        return PAINT_PYTHON;
    if (code->kind == CODE_JAVA)
        return PAINT_JAVA;
    if (code->kind == CODE_JAVASCRIPT)
        return PAINT_JAVASCRIPT;
    return code->kind == CODE_LIBRARY ? PAINT_LIBRARY : PAINT_PROGRAM;
}

const char *paint_kind_class(enum paint_kind kind)
{
    static const char *const classes[PAINT_KIND_COUNT] = {
        [PAINT_PROGRAM] = "program",      [PAINT_LIBRARY] = "library", [PAINT_JIT] = "jit",
        [PAINT_KERNEL] = "kernel",        [PAINT_WAKER] = "waker",     [PAINT_GROUP] = "group",
        [PAINT_TRUNCATED] = "truncated",  [PAINT_PYTHON] = "python",   [PAINT_JAVA] = "java",
        [PAINT_JAVASCRIPT] = "javascript"};
    return classes[kind];
}

struct paint_text paint_class(const struct picture *picture, uint32_t frame)
{
    struct paint_text classes = {""};
    if (picture->options->before || *paint_fill(picture, frame).text)
        return classes;
    const char *name = frame == PAINT_ROOT ? "" : picture->view->frames[frame].name;
    enum paint_kind kind = paint_kind(picture, frame);
    const char *variant = "";
    if (frame != PAINT_ROOT && picture->view->frames[frame].mark == MARK_INLINED)
        variant = " inlined";
    else if (kind == PAINT_PROGRAM && picture->view->frames[frame].kind == CODE_UNKNOWN &&
             !picture->view->profile->period)
        variant = shades[hash_bytes(name, strlen(name)) % COUNT_OF(shades)];
    stpcpy(stpcpy(classes.text, paint_kind_class(kind)), variant);
    return classes;
}

struct paint_text paint_fill(const struct picture *picture, uint32_t frame)
{
    const struct palette *palette = picture->options->palette;
    struct paint_text fill = {""};
    if (palette && !picture->options->before)
        snprintf(
            fill.text, sizeof fill.text, "#%06x",
            palette_colour(palette, frame == PAINT_ROOT ? NULL : &picture->view->frames[frame]));
    return fill;
}

void paint_write_attributes(const struct picture *picture, uint32_t frame)
{
    xml_write_attribute(picture->stream, "class", paint_class(picture, frame).text);
    xml_write_attribute(picture->stream, "fill", paint_fill(picture, frame).text);
}

bool paint_is_inlined(const struct picture *picture, const struct box *box)
{
    return box->depth && (box->inlined > box->total / 2 ||
                          picture->view->frames[box->frame].mark == MARK_INLINED);
}
