#include "report/call_steps.h"

#include "base/array.h"

static uint32_t site_of(struct interner *sites, const struct profile *profile,
                        struct call_step step, bool callee_is_inlined)
{
    const struct profile_location *location = &profile->locations[step.location];
    uint64_t key[] = {location->mapping, location->address, 0};
    if (step.line) {
        key[0] = profile->functions[step.function].file;
        key[1] = 0;
        key[2] = step.line;
    } else if (callee_is_inlined || !location->address) {
        return 0; /* the address, if there is one, is not that of a call */
    }
    return interner_add(sites, key, sizeof key) + 1;
}

/* Expands a location into steps as the view does into frames, but innermost first. */
static void add_location(struct call_steps *steps, struct interner *sites, uint32_t location)
{
    const struct profile *profile = steps->view->profile;
    struct profile_lines list = profile_lines(profile, location);
    const struct profile_line unnamed = {VIEW_NO_FUNCTION, 0};
    if (!list.count)
        list = (struct profile_lines){&unnamed, 1};
    size_t first = steps->view->options.no_inline ? list.count - 1 : 0;
    for (size_t i = first; i < list.count; i++) {
        struct call_step step = {list.lines[i].function, location, list.lines[i].line, 0};
        step.site = site_of(sites, profile, step, i > first);
        arrput(steps->steps, step);
    }
}

struct call_steps call_steps_of(const struct view *view)
{
    const struct profile *profile = view->profile;
    struct call_steps steps = {
        .view = view,
        .paths = memory_allocate(interner_count(&profile->stacks), sizeof *steps.paths),
    };
    arrput(steps.steps, ((struct call_step){.function = VIEW_NO_FUNCTION}));

    size_t locations = arrlenu(profile->locations);
    SCOPED(pointer_free) uint32_t *starts = memory_allocate(locations + 1, sizeof *starts);
    SCOPED(interner_clear) struct interner sites = {0};
    starts[0] = 1;
    for (uint32_t location = 0; location < locations; location++) {
        add_location(&steps, &sites, location);
        starts[location + 1] = (uint32_t)arrlenu(steps.steps);
    }

    SCOPED(array_free) uint32_t *scratch = NULL;
    array_each(sample, profile->samples) {
        struct call_path *path = &steps.paths[sample->stack];
        if (path->count)
            continue;
        struct profile_stack stack =
            view_locations(view, (size_t)(sample - profile->samples), &scratch);
        path->start = arrlenu(steps.path_steps);
        for (size_t i = 0; i < stack.depth; i++)
            for (uint32_t id = starts[stack.locations[i]]; id < starts[stack.locations[i] + 1];
                 id++)
                arrput(steps.path_steps, id);
        path->count = arrlenu(steps.path_steps) - path->start;
    }
    return steps;
}

void call_steps_clear(struct call_steps *steps)
{
    arrfree(steps->steps);
    arrfree(steps->path_steps);
    free(steps->paths);
}
