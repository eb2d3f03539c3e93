#include "flamegraph/paint.h"

#include <string.h>

#include "base/array.h"

enum { SHADE_COUNT = 3 };

/* Red-green colour blindness leaves lightness and the axis from yellow to blue, so the fills differ
 * along those two. They are written out for each theme, as some renderers lack CSS variables. */
static const struct {
    const char *selector, *light, *dark;
} fills[] = {
    {"#page", "#fdfcfa", "#15181d"},
    {"#title", "#1c2128", "#eceff3"},
    {".note", "#505964", "#a9b2bd"},
    {".tick", "#505964", "#a9b2bd"},
    {".program .r", "#f7953f", "#ee9145"},
    {".program .w", "#62a8ee", "#62a4e8"},
    {".library .r", "#fbdf7e", "#f0d77f"},
    {".library .w", "#b9defa", "#b3d7f2"},
    {".jit .r", "#8fc7a2", "#8fc7a2"},
    {".jit .w", "#c3aed0", "#c3aed0"},
    {".kernel .r", "#9c3316", "#b04424"},
    {".kernel .w", "#27489c", "#3a5fc0"},
    {".waker rect", "#a5d8e6", "#a5d8e6"},
    {".group .r", "#e9e2d9", "#4a453f"},
    {".group .w", "#dde2e9", "#3c444f"},
    {".truncated .r", "#b9b3ac", "#67625c"},
    {".truncated .w", "#afb5bd", "#5b636d"},
    {"#frames .group text", "#14171c", "#f4f5f7"},
    {"#frames .truncated text", "#14171c", "#f4f5f7"},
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

static void write_theme(FILE *stream, const char *scope)
{
    for (size_t i = 0; i < COUNT_OF(fills); i++)
        if (!*scope || strcmp(fills[i].light, fills[i].dark) != 0)
            fprintf(stream, "%s%s { fill: %s; }\n", scope, fills[i].selector,
                    *scope ? fills[i].dark : fills[i].light);
    fprintf(stream, "%s{ background: %s; }\n", *scope ? scope : "svg ",
            *scope ? fills[0].dark : fills[0].light);
}

void paint_write_style(FILE *stream)
{
    fputs(
        "svg { font-family: system-ui, 'Segoe UI', 'Helvetica Neue', 'DejaVu Sans', sans-serif; }\n"
        "#title { font-size: 17px; font-weight: 600; }\n"
        ".note { font-size: 12px; }\n"
        ".tick { font-size: 10px; text-anchor: middle; }\n"
        "#frames text { fill: #14171c; fill-opacity: 1; }\n"
        ".s1 { fill-opacity: 0.93; }\n"
        ".s2 { fill-opacity: 0.86; }\n"
        ".inlined { font-style: italic; }\n"
        ".program.inlined, .library.inlined, .jit.inlined { fill-opacity: 0.72; }\n"
        ".vanished { stroke: #7b6596; stroke-width: 0.6; stroke-dasharray: 3 2; }\n",
        stream);
    write_theme(stream, "");
    write_theme(stream, "svg.dark ");
    fputs("@media (prefers-color-scheme: dark) {\n", stream);
    write_theme(stream, "svg:not(.light) ");
    fputs("}\n", stream);
}

/* The letter of a suffix such as "_[j]", or 0. */
static char annotation_of(const char *name)
{
    size_t size = strlen(name);
    bool has_one = size > 4 && memcmp(name + size - 4, "_[", 2) == 0 && name[size - 1] == ']';
    return has_one ? name[size - 2] : '\0';
}

enum paint_kind paint_kind(const struct picture *picture, uint32_t frame)
{
    if (frame == PAINT_ROOT || picture->view->frames[frame].role == FRAME_THREAD)
        return PAINT_GROUP;
    const struct view_frame *code = &picture->view->frames[frame];
    char annotation = annotation_of(code->name);
    if (strcmp(code->name, VIEW_TRUNCATED_NAME) == 0)
        return PAINT_TRUNCATED;
    if (annotation == 'k')
        return PAINT_KERNEL;
    if (annotation == 'w')
        return PAINT_WAKER;
    if (annotation == 'j' || code->kind == CODE_JIT)
        return PAINT_JIT;
    return code->kind == CODE_LIBRARY ? PAINT_LIBRARY : PAINT_PROGRAM;
}

const char *paint_kind_class(enum paint_kind kind)
{
    static const char *const classes[PAINT_KIND_COUNT] = {
        [PAINT_PROGRAM] = "program",    [PAINT_LIBRARY] = "library", [PAINT_JIT] = "jit",
        [PAINT_KERNEL] = "kernel",      [PAINT_WAKER] = "waker",     [PAINT_GROUP] = "group",
        [PAINT_TRUNCATED] = "truncated"};
    return classes[kind];
}

struct paint_text paint_class(const struct picture *picture, uint32_t frame)
{
    struct paint_text classes = {""};
    if (picture->options->before || *paint_fill(picture, frame).text)
        return classes;
    const char *name = frame == PAINT_ROOT ? "" : picture->view->frames[frame].name;
    enum paint_kind kind = paint_kind(picture, frame);
    /* By name, so that a function looks the same in every graph. */
    unsigned shade = kind < PAINT_KERNEL ? hash_bytes(name, strlen(name)) % SHADE_COUNT : 0;
    snprintf(classes.text, sizeof classes.text, "%s s%u%s", paint_kind_class(kind), shade,
             annotation_of(name) == 'i' ? " inlined" : "");
    return classes;
}

struct paint_text paint_fill(const struct picture *picture, uint32_t frame)
{
    (void)picture, (void)frame;
    return (struct paint_text){""};
}

/* Numbers each path from the root. Path 0 is the root, and a key is a path and one more frame. */
static uint32_t extend_path(struct interner *paths, uint32_t path, uint32_t frame)
{
    const uint32_t key[] = {path, frame};
    return interner_add(paths, key, sizeof key) + 1;
}

bool *paint_find_inlined(const struct picture *picture)
{
    const struct view *view = picture->view;
    const struct box *boxes = picture->layout.boxes;
    size_t count = arrlenu(boxes);
    SCOPED(interner_clear) struct interner paths = {0};
    SCOPED(pointer_free) uint32_t *box_paths = memory_allocate(count, sizeof *box_paths);
    SCOPED(pointer_free) uint32_t *row_paths = memory_allocate(count, sizeof *row_paths);
    for (size_t i = 0; i < count; i++)
        if (boxes[i].depth && picture_shows(picture, &boxes[i]))
            box_paths[i] = row_paths[boxes[i].depth] =
                extend_path(&paths, row_paths[boxes[i].depth - 1], boxes[i].frame);

    uint32_t shown = interner_count(&paths);
    SCOPED(pointer_free) double *balances = memory_allocate(shown + 1, sizeof *balances);
    for (size_t i = 0; i < arrlenu(view->sample_stacks); i++) {
        struct view_stack stack = view_stack(view, view->sample_stacks[i]);
        double weight = view->profile->samples[i].weight;
        for (uint32_t row = 0, path = 0; row < stack.depth; row++) {
            path = extend_path(&paths, path, view_entry_frame(stack.entries[row]));
            if (path > shown)
                break;
            balances[path] += stack.entries[row] & VIEW_INLINED ? weight : -weight;
        }
    }
    bool *inlined = memory_allocate(count, sizeof *inlined);
    for (size_t i = 0; i < count; i++)
        inlined[i] = balances[box_paths[i]] > 0;
    return inlined;
}
