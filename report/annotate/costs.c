/* Functions are the view's frames, as in the flat report, so that the two always agree. */
#include "base/array.h"
#include "profile/pattern.h"
#include "report/annotate/annotation.h"

/* One frame of one sample. */
struct visit {
    size_t sample;
    uint32_t frame, location;
    struct profile_lines lines;
    size_t level; /* in `lines`; 0 is the innermost */
    bool is_leaf; /* the location is the top of the stack */
};

struct accumulator {
    struct annotation *annotation;
    const bool *matches;       /* by the profile's function */
    bool *is_wanted;           /* by frame */
    size_t *frame_last_sample; /* by frame: one more than the last sample that had it on top */
    struct interner places;
    struct site *sites;       /* array, beside the places */
    size_t *site_last_sample; /* array, beside them: one more than the last sample that passed */
};

static void accumulator_clear(struct accumulator *accumulator)
{
    free(accumulator->is_wanted);
    free(accumulator->frame_last_sample);
    interner_clear(&accumulator->places);
    arrfree(accumulator->sites);
    arrfree(accumulator->site_last_sample);
}

/* Calls `act` for each frame of each sample, from the leaf, pairing the profile's locations with
 * the view's frames. */
static void visit_frames(struct accumulator *accumulator,
                         void (*act)(struct accumulator *, const struct visit *))
{
    const struct view *view = accumulator->annotation->printer.view;
    SCOPED(array_free) uint32_t *chosen = NULL;
    for (size_t i = 0; i < arrlenu(view->profile->samples); i++) {
        struct profile_stack stack = view_locations(view, i, &chosen);
        struct view_stack spelled = view_stack(view, view->sample_stacks[i]);
        for (size_t depth = 0; depth < stack.depth; depth++) {
            struct visit visit = {.sample = i,
                                  .location = stack.locations[depth],
                                  .lines = profile_lines(view->profile, stack.locations[depth]),
                                  .is_leaf = depth == 0};
            size_t levels = visit.lines.count ? visit.lines.count : 1;
            visit.level = view->options.no_inline ? levels - 1 : 0;
            for (; visit.level < levels; visit.level++) {
                visit.frame = view_entry_frame(spelled.entries[--spelled.depth]);
                if (visit.lines.count)
                    act(accumulator, &visit);
            }
        }
    }
}

static void choose(struct accumulator *accumulator, const struct visit *visit)
{
    accumulator->is_wanted[visit->frame] |=
        accumulator->matches[visit->lines.lines[visit->level].function];
}

static struct place place_of(const struct annotation *annotation, const struct visit *visit)
{
    const struct profile *profile = annotation->profile;
    struct profile_line line = visit->lines.lines[visit->level];
    struct place place = {.frame = visit->frame};
    if (annotation->options->instructions) {
        place.address = profile->locations[visit->location].address;
        place.mapping = profile->locations[visit->location].mapping;
    } else if (line.line) {
        place.file = profile->functions[line.function].file;
        place.line = line.line;
    }
    return place;
}

static void add_inlined_call(struct site *site, string_id name, double weight)
{
    site->cost.inlined += weight;
    array_each(call, site->calls) {
        if (call->name == name) {
            call->weight += weight;
            return;
        }
    }
    arrput(site->calls, ((struct inlined_call){name, weight}));
}

static void add_cost(struct accumulator *accumulator, const struct visit *visit)
{
    if (!accumulator->is_wanted[visit->frame])
        return;
    const struct profile *profile = accumulator->annotation->profile;
    struct place place = place_of(accumulator->annotation, visit);
    uint32_t id = interner_add(&accumulator->places, &place, sizeof place);
    if (id == arrlenu(accumulator->sites)) {
        arrput(accumulator->sites, (struct site){.place = place});
        arrput(accumulator->site_last_sample, 0);
    }
    struct site *site = &accumulator->sites[id];
    double weight = profile->samples[visit->sample].weight;
    if (accumulator->site_last_sample[id] != visit->sample + 1)
        site->cost.total += weight;
    accumulator->site_last_sample[id] = visit->sample + 1;

    /* A function can be inlined into itself: only its innermost copy is charged. */
    if (!visit->is_leaf || accumulator->frame_last_sample[visit->frame] == visit->sample + 1)
        return;
    accumulator->frame_last_sample[visit->frame] = visit->sample + 1;
    site->is_leaf = true;
    if (visit->level == 0 || accumulator->annotation->printer.view->options.no_inline)
        site->cost.self += weight;
    if (visit->level > 0)
        add_inlined_call(
            site, profile->functions[visit->lines.lines[visit->level - 1].function].name, weight);
}

/* Code with no line comes last. */
static int by_place(const void *left, const void *right)
{
    const struct place *a = &((const struct site *)left)->place;
    const struct place *b = &((const struct site *)right)->place;
    const uint64_t keys[][2] = {{a->frame, b->frame},     {!a->line, !b->line},
                                {a->file, b->file},       {a->line, b->line},
                                {a->mapping, b->mapping}, {a->address, b->address}};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (keys[i][0] != keys[i][1])
            return COMPARE(keys[i][0], keys[i][1]);
    return 0;
}

static int by_weight(const void *left, const void *right)
{
    const struct inlined_call *a = left, *b = right;
    return a->weight != b->weight ? COMPARE(b->weight, a->weight) : COMPARE(a->name, b->name);
}

static int by_cost(const void *left, const void *right)
{
    const struct frame_share *a = &((const struct annotated_function *)left)->share;
    const struct frame_share *b = &((const struct annotated_function *)right)->share;
    return a->total.value != b->total.value ? COMPARE(b->total.value, a->total.value)
                                            : COMPARE(a->frame, b->frame);
}

static void group_by_function(struct annotation *annotation, struct site *sites)
{
    SCOPED(array_free)
    struct frame_share *shares =
        shares_of_frames(annotation->printer.view, &annotation->printer.blocks);
    array_sort(sites, by_place);
    array_each(site, sites) {
        uint32_t frame = site->place.frame;
        if (site == sites || site[-1].place.frame != frame)
            arrput(annotation->functions, ((struct annotated_function){
                                              .name = annotation->printer.view->frames[frame].name,
                                              .share = shares[frame]}));
        struct annotated_function *function = &arrlast(annotation->functions);
        array_sort(site->calls, by_weight);
        function->sum.self += site->cost.self;
        function->sum.inlined += site->cost.inlined;
        arrput(function->sites, *site);
    }
    array_sort(annotation->functions, by_cost);
}

bool annotation_add_costs(struct annotation *annotation, struct error *error)
{
    SCOPED(pointer_free)
    bool *matches =
        pattern_find_functions(annotation->options->pattern, annotation->profile, error);
    if (!matches)
        return false;
    size_t frames = arrlenu(annotation->printer.view->frames);
    SCOPED(accumulator_clear)
    struct accumulator accumulator = {
        .annotation = annotation,
        .matches = matches,
        .is_wanted = memory_allocate(frames, sizeof(bool)),
        .frame_last_sample = memory_allocate(frames, sizeof(size_t)),
    };
    visit_frames(&accumulator, choose);
    visit_frames(&accumulator, add_cost);
    if (!accumulator.sites)
        return error_set(error,
                         "'%s' matches only frames that are not shown; leave out --no-inline, or "
                         "give --frames all",
                         annotation->options->pattern);
    group_by_function(annotation, accumulator.sites);
    return true;
}
