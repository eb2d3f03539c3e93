#include "profile/formats/callgrind.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>

#include "base/array.h"
#include "base/text.h"

#define NO_CALLEE UINT32_MAX

/* A line of a frame's function: its own cost there, or that of a call from there. */
struct site {
    uint32_t frame, line, callee;
};

struct cost {
    struct site site;
    int64_t samples;
};

struct costs {
    struct interner sites;
    struct cost *all; /* array, by site */
    int64_t total;
};

static void costs_clear(struct costs *costs)
{
    interner_clear(&costs->sites);
    arrfree(costs->all);
}

static void add_cost(struct costs *costs, struct site site, int64_t samples)
{
    uint32_t id = interner_add(&costs->sites, &site, sizeof site);
    if (id >= arrlenu(costs->all))
        arrput(costs->all, ((struct cost){site, 0}));
    costs->all[id].samples += samples;
}

static string_id file_of(const struct view *view, uint32_t frame)
{
    const struct view_frame *shown = &view->frames[frame];
    bool has_function = shown->role == FRAME_CODE && shown->function != VIEW_NO_FUNCTION;
    return has_function ? view->profile->functions[shown->function].file : 0;
}

/* The line that each level of a sample's stack was at; 0 if it is unknown, or in another file than
 * the one that its frame is listed under. */
static void find_lines(const struct view *view, size_t sample, uint32_t *lines)
{
    const struct profile *profile = view->profile;
    SCOPED(array_free) uint32_t *chosen = NULL;
    struct profile_stack locations = view_locations(view, sample, &chosen);
    struct view_stack stack = view_stack(view, view->sample_stacks[sample]);
    memset(lines, 0, stack.depth * sizeof *lines);
    size_t level = stack.depth;
    for (size_t i = 0; i < locations.depth; i++) {
        struct profile_lines list = profile_lines(profile, locations.locations[i]);
        level -= list.count == 0;
        for (size_t j = view->options.no_inline && list.count ? list.count - 1 : 0; j < list.count;
             j++) {
            uint32_t frame = view_entry_frame(stack.entries[--level]);
            if (profile->functions[list.lines[j].function].file == file_of(view, frame))
                lines[level] = list.lines[j].line;
        }
    }
}

static struct costs count_costs(const struct view *view)
{
    struct costs costs = {0};
    SCOPED(array_free) uint32_t *lines = NULL;
    SCOPED(pointer_free)
    size_t *entered_in = memory_allocate(arrlenu(view->frames), sizeof *entered_in);
    double exact_total = 0;
    for (size_t i = 0; i < arrlenu(view->profile->samples); i++) {
        exact_total += profile_count_of(view->profile, view->profile->samples[i].weight);
        int64_t samples = llround(exact_total) - costs.total;
        costs.total += samples;
        struct view_stack stack = view_stack(view, view->sample_stacks[i]);
        array_clear(lines);
        find_lines(view, i, arraddnptr(lines, stack.depth));
        for (size_t level = 0; level < stack.depth; level++) {
            struct site site = {view_entry_frame(stack.entries[level]), lines[level], NO_CALLEE};
            entered_in[site.frame] = i + 1;
            if (level + 1 < stack.depth)
                site.callee = view_entry_frame(stack.entries[level + 1]);
            /* Readers add up the calls to a function to get its total, so in a recursion only the
             * outermost call carries the cost. */
            add_cost(&costs, site,
                     site.callee != NO_CALLEE && entered_in[site.callee] == i + 1 ? 0 : samples);
        }
    }
    return costs;
}

static int by_site(const void *left, const void *right)
{
    const struct cost *a = left, *b = right;
    return COMPARE(a->site.frame, b->site.frame) ?: COMPARE(a->site.line, b->site.line) ?: COMPARE(a->site.callee, b->site.callee);
}

/* Always writes "(ID) name", since a bare name that starts with "(" would be read as an id. */
static void write_name(FILE *stream, const char *prefix, const char *key, uint32_t id,
                       const char *name, bool *is_known)
{
    SCOPED(pointer_free) char *clean = *is_known ? NULL : text_clean(*name ? name : "???");
    fprintf(stream, "%s%s=(%" PRIu32 ")%s%s\n", prefix, key, id + 1, clean ? " " : "",
            clean ? clean : "");
    *is_known = true;
}

/* Which ids have been given their names. */
struct known {
    bool *objects, *files, *frames;
};

static void write_function(FILE *stream, const struct view *view, uint32_t frame,
                           const char *prefix, struct known known)
{
    const struct profile *profile = view->profile;
    const struct view_frame *shown = &view->frames[frame];
    string_id object = shown->role == FRAME_CODE
                           ? profile->mappings[profile->locations[shown->location].mapping].path
                           : 0;
    string_id file = file_of(view, frame);
    write_name(stream, prefix, "ob", object, profile_string(profile, object),
               &known.objects[object]);
    write_name(stream, prefix, *prefix ? "fi" : "fl", file, profile_string(profile, file),
               &known.files[file]);
    write_name(stream, prefix, "fn", frame, shown->name, &known.frames[frame]);
}

/* An event's name is one word. */
static struct unit_text event_name(const struct profile *profile)
{
    if (!profile->unit.kind)
        return (struct unit_text){"Samples"};
    struct unit_text name = unit_describe(&profile->unit);
    for (char *letter = name.text; *letter; letter++)
        *letter = isalnum((unsigned char)*letter) ? *letter : '_';
    return name;
}

void callgrind_write(FILE *stream, const struct view *view)
{
    const struct profile *profile = view->profile;
    SCOPED(costs_clear) struct costs costs = count_costs(view);
    array_sort(costs.all, by_site);
    size_t strings = interner_count(&profile->strings);
    SCOPED(pointer_free)
    bool *flags = memory_allocate(2 * strings + arrlenu(view->frames), sizeof *flags);
    struct known known = {flags, flags + strings, flags + 2 * strings};

    SCOPED(pointer_free)
    char *command = text_clean_command(profile_string(profile, profile->command));
    fputs("# callgrind format\nversion: 1\ncreator: stacktap " STACKTAP_VERSION "\n", stream);
    if (*command)
        fprintf(stream, "cmd: %s\n", command);
    fprintf(stream, "positions: line\nevents: %s\nsummary: %" PRId64 "\n", event_name(profile).text,
            costs.total);
    array_each(cost, costs.all) {
        if (cost == costs.all || cost->site.frame != cost[-1].site.frame) {
            fputc('\n', stream);
            write_function(stream, view, cost->site.frame, "", known);
        }
        if (cost->site.callee != NO_CALLEE) {
            write_function(stream, view, cost->site.callee, "c", known);
            fputs("calls=1 0\n", stream); /* sampling cannot count calls */
        }
        fprintf(stream, "%" PRIu32 " %" PRId64 "\n", cost->site.line, cost->samples);
    }
}
