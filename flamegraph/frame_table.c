#include "flamegraph/frame_table.h"

#include <inttypes.h>

#include "base/array.h"
#include "flamegraph/columns.h"
#include "flamegraph/label.h"
#include "flamegraph/paint.h"

enum { WIDEST_ROOM = 300, MOST_ORIGINS = 8 };

struct frame_table frame_table_start(const struct picture *picture)
{
    return (struct frame_table){
        picture, .places = memory_allocate(arrlenu(picture->view->frames), sizeof(uint32_t))};
}

void frame_table_clear(struct frame_table *table)
{
    view_release(&table->namesakes);
    free(table->places);
    free(table->origin_places);
    free(table->weights);
}

/* `rests` lists the label's length after each leading qualifier is dropped in turn. */
static void write_label(FILE *stream, const char *name)
{
    SCOPED(pointer_free) char *label = label_shorten(name);
    if (strcmp(label, name) != 0)
        xml_write_attribute(stream, "label", label);
    const char *last = label;
    for (;;) {
        int room = (int)fmin((double)columns_of(last) - 1, WIDEST_ROOM);
        const char *rest = label_drop_qualifiers(last, room);
        if (rest == last)
            break;
        fputs(last == label ? " rests=\"" : " ", stream);
        xml_write_whole(stream, utf8_length(rest));
        last = rest;
    }
    if (last != label)
        fputc('"', stream);
}

static void write_origin(FILE *stream, const struct view *view, const struct view_frame *frame)
{
    const struct profile *profile = view->profile;
    if (frame->role != FRAME_CODE)
        return;
    string_id path = profile->mappings[view_frame_mapping(view, frame)].path;
    xml_write_attribute(stream, "module", text_base_name(profile_string(profile, path)));
    if (frame->function == VIEW_NO_FUNCTION || !profile->functions[frame->function].file)
        return;
    const char *file = profile_string(profile, profile->functions[frame->function].file);
    xml_write_attribute(stream, "file", text_base_name(file));
    uint32_t line = view_frame_line(view, frame);
    if (line)
        fprintf(stream, " line=\"%" PRIu32 "\"", line);
}

static void write_frame(const struct picture *picture, uint32_t id)
{
    FILE *stream = picture->stream;
    const struct view_frame *frame = &picture->view->frames[id];
    fputs("<frame", stream);
    paint_write_attributes(picture, id);
    if (frame->role == FRAME_GROUP)
        fputs(" isThread=\"1\"", stream);
    if (frame->role == FRAME_CODE)
        write_label(stream, frame->name);
    if (!frame->has_namesakes)
        write_origin(stream, picture->view, frame);
    fputc('>', stream);
    xml_write(stream, frame->name);
    fputs("</frame>\n", stream);
}

uint32_t frame_table_add(struct frame_table *table, uint32_t frame)
{
    if (!table->places[frame]) {
        table->places[frame] = ++table->count;
        write_frame(table->picture, frame);
    }
    return table->places[frame] - 1;
}

static uint32_t add_origin(struct frame_table *table, uint32_t function)
{
    FILE *stream = table->picture->stream;
    if (!table->origin_places[function]) {
        table->origin_places[function] = ++table->origin_count;
        fputs("<origin", stream);
        write_origin(stream, table->namesakes, &table->namesakes->frames[function]);
        fputs("/>\n", stream);
    }
    return table->origin_places[function] - 1;
}

static int heaviest_first(const void *left, const void *right, void *weights)
{
    const double *weight_of = weights;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return COMPARE(weight_of[b], weight_of[a]) ?: COMPARE(a, b);
}

/* An array of the frames that the range has in `namesakes`. Sets their weights. */
static uint32_t *find_functions(struct frame_table *table, const struct stack_partition *partition,
                                const struct stack_range *range)
{
    const struct view *view = table->namesakes;
    uint32_t *functions = NULL;
    for (const struct stack_item *item = range->begin; item < range->end; item++) {
        struct stack_item twin = *item;
        twin.entries = view_stack(view, view->sample_stacks[item->sample]).entries;
        uint32_t function =
            view_entry_frame(stack_partition_entry(partition, &twin, range->depth - 1));
        double weight = view->profile->samples[item->sample].weight;
        /* A stack that vanished still has a source. */
        if (partition->options->before)
            weight += partition->options->before[item->sample];
        if (weight > 0 && table->weights[function] == 0)
            arrput(functions, function);
        table->weights[function] += weight;
    }
    return functions;
}

void frame_table_add_origins(struct frame_table *table, const struct stack_partition *partition,
                             const struct stack_range *range, uint32_t **places)
{
    const struct view *view = table->picture->view;
    if (!view->frames[range->frame].has_namesakes)
        return;
    if (!table->namesakes) {
        table->namesakes = view_split_namesakes(view);
        size_t count = arrlenu(table->namesakes->frames);
        table->origin_places = memory_allocate(count, sizeof *table->origin_places);
        table->weights = memory_allocate(count, sizeof *table->weights);
    }
    SCOPED(array_free) uint32_t *functions = find_functions(table, partition, range);
    if (functions)
        qsort_r(functions, arrlenu(functions), sizeof *functions, heaviest_first, table->weights);
    array_each(function, functions) {
        if (function - functions < MOST_ORIGINS)
            arrput(*places, add_origin(table, *function));
        table->weights[*function] = 0;
    }
}
