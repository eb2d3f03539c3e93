#include "flamegraph/data.h"

#include <inttypes.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "base/utf8.h"
#include "flamegraph/diff_colors.h"
#include "flamegraph/label.h"
#include "flamegraph/paint.h"
#include "flamegraph/prefix_tree.h"

/* In bytes: enough for zooming to find detail, few enough for the file to open at once. */
enum { DATA_BUDGET = 3 << 20 };

enum { WIDEST_ROOM = 300 };

static void write_settings(const struct picture *picture)
{
    const struct flamegraph_options *options = picture->options;
    const struct {
        const char *name;
        double value;
    } numbers[] = {
        {"margin", PICTURE_MARGIN},
        {"padding", LABEL_PADDING},
        {"shortestLabel", SHORTEST_LABEL},
        {"rowHeight", options->row_height},
        {"fontSize", options->font_size},
        {"characterWidth", picture->character_width},
        {"minWidth", flamegraph_min_pixels(options)},
        {"inverted", options->inverted},
        {"reverse", options->reverse},
        {"flamechart", options->flamechart},
        {"sortsLines", options->sorts_lines},
        {"negate", options->negate},
        {"factor", options->factor},
        {"total", options->total},
        {"isDifferential", options->before != NULL},
        {"vanishedGap", LAYOUT_VANISHED_GAP},
        {"drawsVanished", options->draws_vanished},
    };
    fputs("<settings", picture->stream);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        fprintf(picture->stream, " %s=\"%.15g\"", numbers[i].name, numbers[i].value);
    fputs("/>\n<words", picture->stream);
    xml_write_attribute(picture->stream, "countName", options->count_name);
    xml_write_attribute(picture->stream, "unit", picture_unit(picture, true));
    xml_write_attribute(picture->stream, "mode", view_mode_name(picture->view->options.mode));
    xml_write_attribute(picture->stream, "nameType", options->name_type);
    diff_colors_write_steps(picture);
    fputs("/>\n", picture->stream);
}

static void write_paint(const struct picture *picture, uint32_t frame)
{
    xml_write_attribute(picture->stream, "class", paint_class(picture, frame).text);
    xml_write_attribute(picture->stream, "fill", paint_fill(picture, frame).text);
}

/* `rests` lists the label's length after each leading qualifier is dropped in turn. */
static void write_label(FILE *stream, const char *name)
{
    SCOPED(pointer_free) char *label = label_shorten(name);
    if (strcmp(label, name) != 0)
        xml_write_attribute(stream, "label", label);
    const char *last = label;
    for (;;) {
        int room = (int)fmin(utf8_length(last) - 1, WIDEST_ROOM);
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

/* Where the function starts, or failing that a line that was sampled in it. */
static uint32_t line_of(const struct profile *profile, const struct view_frame *frame)
{
    uint32_t line = profile->functions[frame->function].start_line;
    struct profile_lines lines = profile_lines(profile, frame->location);
    for (size_t i = 0; i < lines.count && !line; i++)
        if (lines.lines[i].function == frame->function)
            line = lines.lines[i].line;
    return line;
}

static void write_origin(const struct picture *picture, const struct view_frame *frame)
{
    const struct profile *profile = picture->view->profile;
    string_id path = profile->mappings[profile->locations[frame->location].mapping].path;
    xml_write_attribute(picture->stream, "module", text_base_name(profile_string(profile, path)));
    if (frame->function == VIEW_NO_FUNCTION || !profile->functions[frame->function].file)
        return;
    const char *file = profile_string(profile, profile->functions[frame->function].file);
    xml_write_attribute(picture->stream, "file", text_base_name(file));
    uint32_t line = line_of(profile, frame);
    if (line)
        fprintf(picture->stream, " line=\"%" PRIu32 "\"", line);
}

static void write_frame(const struct picture *picture, uint32_t id)
{
    const struct view_frame *frame = &picture->view->frames[id];
    fputs("<frame", picture->stream);
    write_paint(picture, id);
    if (frame->role == FRAME_CODE) {
        write_label(picture->stream, frame->name);
        write_origin(picture, frame);
    }
    fputc('>', picture->stream);
    xml_write(picture->stream, frame->name);
    fputs("</frame>\n", picture->stream);
}

static void write_whole(FILE *stream, char separator, uint32_t number)
{
    putc_unlocked(separator, stream);
    xml_write_whole(stream, number);
}

/* A node's line has how far back its parent is, its frame, and a 1 if it was inlined. */
static void write_nodes(const struct picture *picture, const struct prefix_node *nodes)
{
    SCOPED(pointer_free) /* by frame: its place among those written, from 1 */
    uint32_t *places = memory_allocate(arrlenu(picture->view->frames), sizeof *places);
    uint32_t count = 0;
    for (size_t i = 1; i < arrlenu(nodes); i++) {
        if (places[nodes[i].frame])
            continue;
        places[nodes[i].frame] = ++count;
        write_frame(picture, nodes[i].frame);
    }
    fputs("<nodes>", picture->stream);
    for (uint32_t i = 1; i < arrlenu(nodes); i++) {
        write_whole(picture->stream, '\n', i - nodes[i].parent);
        write_whole(picture->stream, ' ', places[nodes[i].frame] - 1);
        if (nodes[i].is_inlined)
            write_whole(picture->stream, ' ', 1);
    }
    fputs("\n</nodes>\n", picture->stream);
}

static void write_groups(const struct picture *picture, const struct prefix_group *groups)
{
    FILE *stream = picture->stream;
    array_each(group, groups) {
        fputs("<group", stream);
        xml_write_attribute(stream, "thread",
                            profile_string(picture->view->profile, group->thread));
        xml_write_attribute(stream, "state", group->state ? thread_state_name(group->state) : NULL);
        xml_write_attribute(stream, "wait", group->wait ? wait_kind_name(group->wait) : NULL);
        fputs("/>\n", stream);
    }
}

/* Whole numbers are the usual case, and faster to print (`make bench ONLY=svg`). */
static void write_count(FILE *stream, double count)
{
    if (count > 0 && count <= UINT32_MAX && count == (uint32_t)count)
        write_whole(stream, ' ', (uint32_t)count);
    else
        fprintf(stream, " %.15g", count);
}

static void write_stacks(const struct picture *picture, const struct prefix_stack *stacks)
{
    fputs("<stacks>", picture->stream);
    array_each(stack, stacks) {
        write_whole(picture->stream, '\n', stack->place.node);
        write_whole(picture->stream, ' ', stack->place.group);
        write_whole(picture->stream, ' ', stack->place.flags);
        write_count(picture->stream, picture_count(picture, stack->weight));
        if (stack->before > 0)
            write_count(picture->stream, stack->before);
    }
    fputs("\n</stacks>\n", picture->stream);
}

void data_write(const struct picture *picture, struct stack_partition *partition)
{
    SCOPED(prefix_tree_clear)
    struct prefix_tree tree = prefix_tree_build(partition, DATA_BUDGET);
    fputs("<metadata><graph xmlns=\"urn:stacktap:flamegraph\">\n<root", picture->stream);
    write_paint(picture, PAINT_ROOT);
    fputs("/>\n", picture->stream);
    write_settings(picture);
    write_groups(picture, tree.groups);
    write_nodes(picture, tree.nodes);
    write_stacks(picture, tree.stacks);
    fputs("</graph></metadata>\n", picture->stream);
}
