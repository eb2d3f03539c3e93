#include "profile/view.h"

#include <inttypes.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "profile/namesakes.h"

/* Deep stacks end a batch early, so that it stays in the cache. */
enum { BATCH_ENTRIES = 4096 };

/* Where a location's entries are in `expanded`. A count of 0 means not expanded yet. */
struct span {
    uint32_t start, count;
};

struct builder {
    struct view *view;
    struct span *spans; /* by location */
    uint32_t *singles;  /* by location: its frame plus one, if it expands to one plain entry */
    uint32_t *expanded; /* array */
    uint32_t *rows;     /* array: the stacks being built, end to end */
    /* Whether two samples so far might have the same row. They can't while each has a stack of its
     * own, and each location a frame of its own. */
    bool may_repeat;
    struct namesakes namesakes;
    uint32_t *chosen; /* array, reused */
};

static void builder_clear(struct builder *builder)
{
    free(builder->spans);
    arrfree(builder->expanded);
    free(builder->singles);
    arrfree(builder->rows);
    arrfree(builder->chosen);
    namesakes_clear(&builder->namesakes);
}

static void read_mark(struct view *view, struct view_frame *frame)
{
    static const char marks[][sizeof "_[k]"] = {[MARK_KERNEL] = "_[k]",
                                                [MARK_JIT] = "_[j]",
                                                [MARK_INLINED] = "_[i]",
                                                [MARK_WAKER] = "_[w]"};
    size_t size = strlen(frame->name), mark_size = sizeof *marks - 1;
    frame->label = frame->name;
    for (enum frame_mark mark = MARK_KERNEL; size > mark_size && mark <= MARK_WAKER; mark++) {
        if (strcmp(frame->name + size - mark_size, marks[mark]) != 0)
            continue;
        uint32_t id = interner_add(&view->labels, frame->name, size - mark_size);
        frame->label = view->labels.entries[id].bytes;
        frame->mark = mark;
    }
    if (frame->mark == MARK_JIT)
        frame->kind = CODE_JIT;
}

static uint32_t add_name(struct view *view, const struct view_frame *frame)
{
    if (!view->options.splits_namesakes || frame->role != FRAME_CODE)
        return interner_add(&view->names, frame->name, view_frame_key_size(frame));
    SCOPED(pointer_free)
    char *key = memory_format("%s%c%08" PRIx32 "%08" PRIx32, frame->name, '\0', frame->function,
                              view_frame_mapping(view, frame));
    return interner_add(&view->names, key, strlen(key) + 1 + strlen(key + strlen(key) + 1));
}

static uint32_t add_frame(struct view *view, const char *name, struct view_frame frame)
{
    SCOPED(pointer_free) char *clean = text_clean(*name ? name : "[unknown]");
    frame.name = clean;
    uint32_t id = add_name(view, &frame);
    if (id == arrlenu(view->frames)) {
        frame.name = view->names.entries[id].bytes;
        read_mark(view, &frame);
        arrput(view->frames, frame);
    }
    struct view_frame *first = &view->frames[id];
    first->has_namesakes |= first->function != frame.function ||
                            view_frame_mapping(view, first) != view_frame_mapping(view, &frame);
    return id;
}

/* Kernel frames from another tool, which names their module, keep the names that it gave them. */
static bool is_marked_as_kernel(const struct profile *profile, uint32_t location)
{
    const struct profile_mapping *mapping =
        &profile->mappings[profile->locations[location].mapping];
    return mapping->kind == CODE_KERNEL &&
           (!mapping->path || strcmp(profile_string(profile, mapping->path), "[kernel]") == 0);
}

static uint32_t add_code_frame(struct builder *builder, uint32_t location, struct profile_line line)
{
    struct view *view = builder->view;
    const struct profile *profile = view->profile;
    const struct profile_function *function = &profile->functions[line.function];
    enum code_kind kind = profile->mappings[profile->locations[location].mapping].kind;
    const char *name = profile_string(profile, function->name);
    const char *suffix = is_marked_as_kernel(profile, location) ? "_[k]" : "";
    const char *path = profile_string(profile, function->file);
    const char *ending =
        language_name(kind) ? namesakes_ending(&builder->namesakes, name, path) : "";
    const char *file = *ending ? ending : text_base_name(path);
    SCOPED(pointer_free) char *text = NULL;
    if (view->options.lines && *file && line.line)
        text = memory_format("%s (%s:%" PRIu32 ")%s", name, file, line.line, suffix);
    else if (*ending)
        text = memory_format("%s (%s)", name, ending);
    else if (*suffix)
        text = memory_format("%s%s", name, suffix);
    return add_frame(
        view, text ? text : name,
        (struct view_frame){.kind = kind, .location = location, .function = line.function});
}

static uint32_t add_unnamed_frame(struct view *view, uint32_t id)
{
    const struct profile_location *location = &view->profile->locations[id];
    const struct profile_mapping *mapping = &view->profile->mappings[location->mapping];
    const char *module = text_base_name(profile_string(view->profile, mapping->path));
    SCOPED(pointer_free)
    char *text = memory_format("%s%s0x%" PRIx64, module, *module ? "+" : "", location->address);
    return add_frame(
        view, text,
        (struct view_frame){.kind = mapping->kind, .location = id, .function = VIEW_NO_FUNCTION});
}

static struct span expand_location(struct builder *builder, uint32_t location)
{
    struct view *view = builder->view;
    struct profile_lines lines = profile_lines(view->profile, location);
    uint32_t start = (uint32_t)arrlenu(builder->expanded);
    if (lines.count == 0)
        arrput(builder->expanded, add_unnamed_frame(view, location));
    for (size_t i = lines.count; i-- > 0;) {
        uint32_t inlined = i + 1 < lines.count ? VIEW_INLINED : 0;
        if (inlined && view->options.no_inline)
            break;
        uint32_t frame = add_code_frame(builder, location, lines.lines[i]);
        if (view->frames[frame].mark == MARK_INLINED)
            inlined = VIEW_INLINED;
        view->frames[frame].may_be_inlined |= inlined != 0;
        arrput(builder->expanded, frame | inlined);
    }
    return (struct span){start, (uint32_t)arrlenu(builder->expanded) - start};
}

/* `start` is where the stack begins in `rows`. */
static void append_location(struct builder *builder, uint32_t location, size_t start)
{
    struct span *span = &builder->spans[location];
    if (span->count == 0) {
        size_t known = arrlenu(builder->view->frames);
        *span = expand_location(builder, location);
        builder->may_repeat |= span->count > 1 || arrlenu(builder->view->frames) == known;
    }
    for (uint32_t i = 0; builder->expanded && i < span->count; i++) {
        uint32_t entry = builder->expanded[span->start + i];
        if (span->count == 1 && !(entry & VIEW_INLINED))
            builder->singles[location] = entry + 1;
        if (!(builder->view->options.no_inline && entry & VIEW_INLINED) ||
            arrlenu(builder->rows) == start)
            arrput(builder->rows, entry);
        else
            builder->may_repeat = true;
    }
}

/* A fast path (`make bench ONLY=svg`): appends locations from the root for as long as each is one
 * plain frame. Returns how many are left. */
static size_t append_singles(struct builder *builder, const uint32_t *locations, size_t depth)
{
    const uint32_t *singles = builder->singles;
    uint32_t *next = arraddnptr(builder->rows, depth);
    for (; depth > 0 && singles[locations[depth - 1]]; depth--)
        *next++ = singles[locations[depth - 1]] - 1;
    arrsetlen(builder->rows, arrlenu(builder->rows) - depth);
    return depth;
}

static void append_group(struct builder *builder, string_id name)
{
    struct view *view = builder->view;
    arrput(builder->rows, add_frame(view, profile_string(view->profile, name),
                                    (struct view_frame){.role = FRAME_GROUP}));
}

static void append_stack(struct builder *builder, const struct profile_sample *sample)
{
    struct view *view = builder->view;
    struct profile_stack stack =
        view_locations(view, (size_t)(sample - view->profile->samples), &builder->chosen);
    size_t start = arrlenu(builder->rows);
    if (sample->labels.process)
        append_group(builder, sample->labels.process);
    if (view->options.threads)
        append_group(builder, sample->labels.thread);
    bool lacks_holder =
        view->options.mode == VIEW_BLAME && !view->profile->blames[sample->labels.blame].state;
    if (walk_end_is_cut(sample->labels.walk_end) || stack.depth == 0)
        arrput(builder->rows,
               add_frame(view, lacks_holder ? VIEW_NO_HOLDER_NAME : VIEW_TRUNCATED_NAME,
                         (struct view_frame){.role = FRAME_TRUNCATED}));
    builder->may_repeat |= arrlenu(builder->rows) > start ||
                           (sample > view->profile->samples && sample->stack <= sample[-1].stack);
    for (size_t left = stack.depth; (left = append_singles(builder, stack.locations, left)) > 0;)
        append_location(builder, stack.locations[--left], start);
}

/* Gives how many of the samples it took. */
static size_t add_stacks(struct builder *builder, const struct profile_sample *samples, size_t most)
{
    size_t starts[INTERNER_BATCH + 1] = {0}, count = 0;
    array_clear(builder->rows);
    while (count < most && count < INTERNER_BATCH && starts[count] < BATCH_ENTRIES) {
        append_stack(builder, &samples[count]);
        starts[++count] = arrlenu(builder->rows);
    }
    struct view *view = builder->view;
    uint32_t *ids = arraddnptr(view->sample_stacks, count);
    if (builder->may_repeat)
        interner_add_lists(&view->stacks, builder->rows, starts, count, ids);
    else /* which saves the index (`make bench ONLY=svg`) */
        for (size_t i = 0; i < count; i++)
            ids[i] = interner_append(&view->stacks, builder->rows + starts[i],
                                     (starts[i + 1] - starts[i]) * sizeof *builder->rows);
    return count;
}

uint32_t view_frame_line(const struct view *view, const struct view_frame *frame)
{
    uint32_t line = view->profile->functions[frame->function].start_line;
    struct profile_lines lines = profile_lines(view->profile, frame->location);
    for (size_t i = 0; i < lines.count && !line; i++)
        if (lines.lines[i].function == frame->function)
            line = lines.lines[i].line;
    return line;
}

bool view_lacks_labels(const struct profile *profile)
{
    array_each(sample, profile->samples)
        if (sample->labels.thread || sample->labels.state != STATE_UNKNOWN)
            return false;
    return arrlenu(profile->samples) > 0;
}

struct view *view_create(const struct profile *profile, const struct view_options *options,
                         struct error *error)
{
    if (options->threads && view_lacks_labels(profile)) {
        error_format(error, "--threads needs thread names, which this input lacks (folded text "
                            "has none); give --threads when recording");
        return NULL;
    }
    struct view *view = NEW(struct view);
    view->source = view->profile = profile;
    view->options = *options;
    if (options->mode == VIEW_BLAME) {
        view->blamed = *profile;
        view->blamed.samples = NULL;
        array_each(sample, profile->samples)
            arrput(view->blamed.samples, profile_blamed_sample(profile, *sample));
        view->profile = profile = &view->blamed;
    }
    SCOPED(builder_clear)
    struct builder builder = {
        .view = view,
        .spans = memory_allocate(arrlenu(profile->locations), sizeof(struct span)),
        .singles = memory_allocate(arrlenu(profile->locations), sizeof(uint32_t)),
    };
    view->sorts = language_sort_locations(profile);
    view->is_call_helper = options->frames == FRAMES_ALL ? NULL : call_helpers_find(profile);
    builder.may_repeat = view->sorts || view->is_call_helper;
    namesakes_add(&builder.namesakes, profile);
    array_each(other, options->compared)
        namesakes_add(&builder.namesakes, *other);
    for (size_t i = 0, count = arrlenu(profile->samples); i < count;)
        i += add_stacks(&builder, profile->samples + i, count - i);
    return view;
}

struct view *view_split_namesakes(const struct view *view)
{
    struct view_options options = view->options;
    options.splits_namesakes = true;
    struct error unused; /* these options have been served once */
    array_each(frame, view->frames)
        if (frame->has_namesakes)
            return view_create(view->source, &options, &unused);
    return NULL;
}

void view_destroy(struct view *view)
{
    arrfree(view->blamed.samples);
    arrfree(view->frames);
    arrfree(view->sorts);
    arrfree(view->is_call_helper);
    arrfree(view->sample_stacks);
    interner_clear(&view->names);
    interner_clear(&view->labels);
    interner_clear(&view->stacks);
    free(view);
}

#define STATE_BIT(state) (1U << (state))

static const struct {
    const char *name, *description;
    unsigned states;
} modes[VIEW_MODE_COUNT] = {
    [VIEW_WALL] = {"wall", "sampled", ~0U},
    [VIEW_CPU] = {"cpu", "running", STATE_BIT(STATE_RUNNING)},
    [VIEW_QUEUED] = {"queued", "queued", STATE_BIT(STATE_QUEUED)},
    [VIEW_RUNNABLE] = {"runnable", "running or queued",
                       STATE_BIT(STATE_RUNNING) | STATE_BIT(STATE_QUEUED)},
    [VIEW_WAIT] = {"wait", "waiting", STATE_BIT(STATE_WAITING)},
    [VIEW_BLAME] = {"blame", "lock-waiting", STATE_BIT(STATE_WAITING)},
};

const char *view_mode_name(enum view_mode mode)
{
    return modes[mode].name;
}

bool view_mode_parse(const char *text, enum view_mode *mode)
{
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        if (strcmp(text, modes[i].name) == 0) {
            *mode = (enum view_mode)i;
            return true;
        }
    }
    return false;
}

const char *view_mode_description(enum view_mode mode)
{
    return modes[mode].description;
}

bool view_mode_keeps(enum view_mode mode, const struct labels *labels)
{
    return modes[mode].states & STATE_BIT(labels->state) &&
           (mode != VIEW_BLAME || wait_kind_is_lock(labels->wait));
}
