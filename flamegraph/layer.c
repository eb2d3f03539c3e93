#include "flamegraph/layer.h"

#include "base/array.h"
#include "flamegraph/frame_table.h"
#include "flamegraph/function_totals.h"

/* The functions' totals may add one part in this many to the budget. */
enum { TOTALS_PART = 4 };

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

/* A node's line has how far back its parent is, its frame, a 1 if it was inlined, and the origins
 * of a frame with namesakes. */
static void write_nodes(struct frame_table *table, const struct stack_partition *partition,
                        const struct prefix_node *nodes)
{
    FILE *stream = table->picture->stream;
    SCOPED(array_free) uint32_t *origins = NULL;
    SCOPED(pointer_free) size_t *ends = memory_allocate(arrlenu(nodes), sizeof *ends);
    for (size_t i = 1; i < arrlenu(nodes); i++) {
        frame_table_add(table, nodes[i].range.frame);
        frame_table_add_origins(table, partition, &nodes[i].range, &origins);
        ends[i] = arrlenu(origins);
    }
    fputs("<nodes>", stream);
    for (uint32_t i = 1; i < arrlenu(nodes); i++) {
        xml_write_cell(stream, '\n', i - nodes[i].parent);
        xml_write_cell(stream, ' ', frame_table_add(table, nodes[i].range.frame));
        if (nodes[i].is_inlined || ends[i] > ends[i - 1])
            xml_write_cell(stream, ' ', nodes[i].is_inlined);
        for (size_t j = ends[i - 1]; origins && j < ends[i]; j++)
            xml_write_cell(stream, ' ', origins[j]);
    }
    fputs("\n</nodes>\n", stream);
}

static void write_stacks(const struct picture *picture, const struct prefix_stack *stacks)
{
    FILE *stream = picture->stream;
    fputs("<stacks>", stream);
    array_each(stack, stacks) {
        xml_write_cell(stream, '\n', stack->place.node);
        xml_write_cell(stream, ' ', stack->place.group);
        xml_write_cell(stream, ' ', stack->place.flags);
        xml_write_cell(stream, ' ', picture_count(picture, stack->weight));
        if (stack->before > 0)
            xml_write_cell(stream, ' ', stack->before);
    }
    fputs("\n</stacks>\n", stream);
}

static void write_totals(struct frame_table *table, const struct function_totals *totals)
{
    const struct picture *picture = table->picture;
    FILE *stream = picture->stream;
    array_each(row, totals->rows)
        frame_table_add(table, row->frame);
    fputs(totals->is_complete ? "<totals isComplete=\"1\">" : "<totals>", stream);
    array_each(row, totals->rows) {
        xml_write_cell(stream, '\n', frame_table_add(table, row->frame));
        xml_write_cell(stream, ' ', row->group);
        xml_write_cell(stream, ' ', picture_count(picture, row->total));
        xml_write_cell(stream, ' ', picture_count(picture, row->self));
        if (row->before > 0)
            xml_write_cell(stream, ' ', row->before);
    }
    fputs("\n</totals>\n", stream);
}

/* For each of the picture's runs, its stack counted from 1, or 0 if this layer leaves it out. */
static void write_run_stacks(const struct picture *picture, const struct prefix_tree *tree)
{
    fputs("<runStacks>", picture->stream);
    array_each(run, picture->runs) {
        size_t sample = run->run.sample;
        const struct prefix_stack *stack = picture->view->profile->samples[sample].weight > 0
                                               ? prefix_tree_stack_of(tree, sample)
                                               : NULL;
        xml_write_cell(picture->stream, '\n', stack ? (double)(stack - tree->stacks + 1) : 0);
    }
    fputs("\n</runStacks>\n", picture->stream);
}

void layer_write(const struct picture *picture, struct stack_partition *partition, size_t budget)
{
    const struct view_options *options = &picture->view->options;
    SCOPED(prefix_tree_clear) struct prefix_tree tree = prefix_tree_build(partition, budget);
    SCOPED(frame_table_clear) struct frame_table table = frame_table_start(picture);
    fprintf(picture->stream, "<layer mode=\"%s\" frames=\"%s\">\n", view_mode_name(options->mode),
            language_choice_name(options->frames));
    write_groups(picture, tree.groups);
    write_nodes(&table, partition, tree.nodes);
    write_stacks(picture, tree.stacks);
    if (tree.is_cut) {
        SCOPED(function_totals_clear)
        struct function_totals totals =
            function_totals_build(partition, &tree, budget / TOTALS_PART);
        write_totals(&table, &totals);
    }
    if (picture->runs)
        write_run_stacks(picture, &tree);
    fputs("</layer>\n", picture->stream);
}
